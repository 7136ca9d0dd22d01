// Which operators may share a kernel, for each kind of target.
#pragma once

#include "ir/ir.h"

// `members` are connected operators, each after those that it uses.
typedef bool (*FusionRule)(OpList members);

// NULL for a kind of target on which nothing is fused.
FusionRule fusion_rule_for(const char *target_kind);
