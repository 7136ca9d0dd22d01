// Evaluates graph operators by their te formulas, so that a value that is worked out at compile
// time is the one that a kernel would give.
#pragma once

#include "interp/interp.h"

// interp_chain for graph operators without layouts. There is at least one. It refuses more work
// than effort.h allows.
bool interp_graph_chain(OpList ops, ValueList wanted, InterpTensor *results);
