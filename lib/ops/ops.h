// The graph dialect with its operators, and their lowering to te.
//
// Each family's file has the rows that say what operands and attributes an operator takes.
#pragma once

#include "dialects/graph/graph.h"

extern const DialectDef graph_dialect;

// The tables of GraphOp rows, one for each family.
extern const OpTable elementwise_ops, convolution_ops, matmul_ops, pool_ops, reduction_ops,
    shape_ops, indexing_ops, quantized_ops, generic_ops, scattered_ops, ordering_ops;

extern const OpTable check_ops, winograd_ops, widening_ops;

// Of graph.batch_norm.
#define DEFAULT_EPSILON 1e-5F

// A built-in operator by its name, such as "graph.conv". NULL when there is none.
const GraphOp *graph_op_named(const char *name);
// These two also find the operators of the context's plugins.
const GraphOp *graph_op_in(MlirContext context, const char *name);
// The one whose `onnx` field is `op_type`, or NULL. ONNX's own domain is empty.
const GraphOp *graph_op_for_onnx(MlirContext context, const char *domain, const char *op_type);

// graph_build for the operator that `spec` names, where the caller knows that no rule is broken.
MlirValue graph_value(Builder *b, OpSpec spec);
// GRAPH_VALUE(b, "graph.add", OPERANDS(x, y))
#define GRAPH_VALUE(b, op_name, ...) graph_value(b, (OpSpec){.name = (op_name), __VA_ARGS__})
// `x` itself if it has that shape.
MlirValue graph_reshape(Builder *b, MlirValue x, Shape shape);

// The te code of one kernel. Start with `Lowering lowering = {.b = b}`.
typedef struct {
  Builder *b;
  Map storage; // from each graph value to the te tensor that stores it; see value_map_put
  Map stage_names;
} Lowering;

// Whether the operand is a constant of one value, which the formula holds as a scalar.
bool operand_is_inlined(MlirOperation op, int operand);
// Builds the te.compute stages of an operator. It reads the operands that are not inlined from
// `storage` (one without an entry stands for itself), and enters its result there. Returns that
// result, or null after it has reported an error.
MlirValue lower_graph_op(Lowering *lowering, MlirOperation op);
// Likewise, but a graph.scan is lowered too. It has a result in `storage` for each of its own.
bool lower_operator_or_scan(Lowering *lowering, MlirOperation op);
