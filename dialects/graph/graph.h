// The graph dialect: operators on whole tensors. This is its machinery; the operators are rows in
// lib/ops, which assembles the dialect (see ops/ops.h).
#pragma once

#include "dialects/graph/layout.h"
#include "ir/dialect.h"

typedef struct GraphOp GraphOp;
typedef struct Formula Formula;

// One use of an operator, which need not be IR yet.
typedef struct {
  Arena *arena;
  MlirContext context;
  const GraphOp *op;
  TypeList operands;
  MlirAttribute attributes; // a dictionary
  const char *problem;      // the first broken rule, in words that follow the op's name
} Node;

typedef enum {
  FUSION_OPAQUE,      // a kernel of its own
  FUSION_ELEMENTWISE, // each element depends on the operands at its own, or a broadcast, position
  FUSION_INJECTIVE,   // each element is a copy of one from somewhere in the operands
  FUSION_REDUCTION,
  FUSION_COMPLEX, // reads its operands many times; elementwise work may follow it
} FusionClass;

typedef enum {
  ELEMENTS_ANY,
  ELEMENTS_NUMBERS, // not i1
  ELEMENTS_FLOATS,
  ELEMENTS_BOOLS,
  ELEMENTS_INTEGERS, // not i1
} ElementClass;

struct GraphOp {
  OpDef def;
  // The ONNX operator that has the same operands, attributes and defaults in current opsets. A
  // bool is an integer there.
  const char *onnx;
  const char *onnx_domain; // NULL for ONNX's own
  FusionClass fusion;
  ElementClass elements; // of the first operand
  // Where an operand has the result's rank, their dimensions mean the same. The operator then works
  // as well in one layout as in another.
  bool keeps_dimensions;
  // The result's type without a layout. The operands' count and types and the attributes' kinds
  // have been checked. What it returns after node_refuse is not used.
  MlirType (*infer)(Node *node);
  // Builds the te stages; see ops/formula.h.
  void (*lower)(Formula *formula);
  // For rows that share `lower`: what tells them apart.
  const void *variant;
};

// The `def` field of a GraphOp: its name without the dialect, and more fields of an OpDef.
#define OPERATOR(kind, ...)                                                                        \
  .def = {.name = "graph." kind, .results = "result", .traits = BRIDGE_PURE, __VA_ARGS__}

// The row of an operator; NULL for a null op and any other, such as graph.fused.
const GraphOp *graph_op(MlirOperation op);
// The name without "graph.".
static inline const char *graph_op_kind(const GraphOp *op) {
  return op->def.name + sizeof "graph." - 1;
}

//===--- Nodes (node.c) ---===//

Node node_of(Arena *arena, MlirOperation op);
// Checks everything. Returns the result's type without a layout, or null with `problem` set.
MlirType node_infer(Node *node);
// Records a problem unless there is one already, and returns a null type.
MlirType node_refuse(Node *node, const char *format, ...) PRINTF_LIKE(2);

static inline Shape node_shape(const Node *node, int operand) {
  return shape_of(node->operands.items[operand]);
}
static inline MlirType node_element(const Node *node, int operand) {
  return element_of(node->operands.items[operand]);
}
// Null when it is absent.
MlirAttribute node_attribute(const Node *node, const char *name);
int64_t node_int(const Node *node, const char *name, int64_t absent);
double node_float(const Node *node, const char *name, double absent);
bool node_flag(const Node *node, const char *name, bool absent);
// Empty when it is absent.
IntList node_ints(const Node *node, const char *name);
// Refuses unless the operands from `first` on have one element type.
void node_require_same_elements(Node *node, int first);

// Builds an operator and infers its type; `spec` gives the operands and attributes. When they break
// a rule, nothing is built: the result is null, and `*problem` has words to follow the op's name.
MlirValue graph_build(Builder *b, const GraphOp *op, OpSpec spec, const char **problem);

//===--- For the DialectDef (syntax.c) ---===//

bool verify_graph_op(MlirOperation op, Arena *arena);
void parse_graph_op(Parser *parser);
void print_graph_op(Printer *printer, MlirOperation op);
// `%value, ... : type, ...`
void parse_graph_terminator(Parser *parser);
void print_graph_terminator(Printer *printer, MlirOperation yield);
// Checks that the op stands in a function's first block, in a group or in a scan.
bool verify_graph_placement(MlirOperation op);

//===--- Groups (group.c) ---===//

extern const OpTable graph_group_ops;

static inline bool op_is_group(MlirOperation op) { return op_is(op, "graph.fused"); }
// The operators in a group; for an operator, itself; for any other op, none.
OpList group_members(Arena *arena, MlirOperation op);
// Makes a group of operators, each listed after those that it uses. Their results that are used
// elsewhere become its own.
MlirOperation group_build(Builder *b, OpList members);
// Puts the operators of a group in its place.
void group_dissolve(const Builder *builder, MlirOperation group);
// The locations of the ops, fused.
MlirLocation group_location(Arena *arena, OpList members);
// Erases an unused operator or group, and the constants that nothing else uses.
void erase_with_constants(Arena *arena, MlirOperation op);

//===--- Scans (scan.c) ---===//

extern const OpTable graph_scan_ops;

static inline bool op_is_graph_scan(MlirOperation op) { return op_is(op, "graph.scan"); }
// Its operands, its arguments and its results each begin with this many states.
static inline int graph_scan_states(MlirOperation scan) { return (int)op_int(scan, "states", 0); }
// Null when that is too large for a tensor.
MlirType scan_stacked_type(int64_t steps, MlirType slice);
// Without the first dimension.
MlirType scan_slice_type(MlirType sequence);
