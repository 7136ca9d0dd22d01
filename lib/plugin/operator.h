// What the nodes of npuc/plugin.h are.
#pragma once

#include "ops/formula.h"
#include "plugin/registry.h"

struct NpucNode {
  const Node *node;
};

// The `lower` of a PluginOperator.
void lower_plugin_operator(Formula *f);
