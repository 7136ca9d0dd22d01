// Where operators run, as the IR records it. See docs/npu/placement.md.
#pragma once

#include "ir/function.h"
#include "passes/graph/constant_set.h"

// On the module: the user's wishes. A list of "NODE=host" and "NODE=npu", and a flag.
#define PLACE_ATTRIBUTE "npuc.place"
#define NO_FALLBACK_ATTRIBUTE "npuc.no_fallback"
enum { MAX_VIRTUAL_THREADS = 8 };
// On the module: it is a piece cut from a model, so only the pins to the host still bind.
#define EXCERPT_ATTRIBUTE "npuc.excerpt"

// On the module: what --graph-partition decided.
#define PLACEMENT_ATTRIBUTE "npuc.placement"

// On a quantize: why the operators before it have no integer form.
#define STAYS_FLOAT_ATTRIBUTE "npuc.stays_float"
#define PINNED_REASON "is placed on the host by --place"

// The operators that lead from a dequantize of run-time data to a quantize, with both ends, in
// order.
OpList floats_between_integers(Arena *arena, MlirOperation function, const ConstantSet *constants);

bool op_is_on_npu(MlirOperation op);
void op_place_on_npu(MlirOperation op);

// No string is NULL.
typedef struct {
  const char *nodes; // as location_names gives them
  const char *kind;  // of the first operator that stems from them, such as "conv_integer"
  bool is_on_npu;
  const char *reason; // why it runs on the host, in words that follow its name
  bool is_fallback;   // it is quantised work that the NPU could not take
  int64_t macs;
} NodePlacement;

typedef VEC(NodePlacement) NodePlacementList;

// In the model's order; empty for a module that has not been partitioned.
NodePlacementList module_placement(Arena *arena, MlirOperation module);
void module_set_placement(Arena *arena, MlirOperation module, NodePlacementList placement);
// Such as "the op 'not' within node 'argmax'": a node of the model may have become several ops.
const char *node_placement_title(Arena *arena, const NodePlacement *node);
