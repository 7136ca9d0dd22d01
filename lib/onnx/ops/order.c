// Operators that depend on the order of elements: extremes, sorting and prefixes.
#include "onnx/indices.h"
#include "onnx/operators.h"

#include <string.h>

static MlirValue import_arg_extreme(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x), dropped = {0};
  int axis = onnx_axis(node, onnx_int(node, "axis", 0), shape.rank);
  if (!shape.dims[axis])
    return onnx_fail(node, "dimension %d is empty, so it has no extreme", axis);
  MlirValue at = emit_arg_extreme(node, node->op->graph_op, x, axis,
                                  onnx_int(node, "select_last_index", 0) != 0);
  for (int d = 0; d < shape.rank; d++)
    if (d != axis)
      dropped.dims[dropped.rank++] = shape.dims[d];
  return onnx_int(node, "keepdims", 1) ? at : emit_reshape(node, at, dropped);
}

// Any order will do without `sorted`.
static MlirValue import_top_k(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  int axis = onnx_axis(node, onnx_int(node, "axis", -1), value_shape(x).rank);
  int64_t count = node->opset < 10 ? onnx_int(node, "k", 0) : onnx_input_size(node, 1, "K", 0);
  MlirValue at = emit_argsort(node, x, axis, onnx_int(node, "largest", 1) != 0, count);
  if (node->proto->n_output > 1)
    node->outputs[1] = at;
  return emit_take(node, x, at, axis);
}

static MlirValue accumulate_along(OnnxNode *node, int axis) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  bool is_sum = strcmp(node->op->op_type, "CumSum") == 0;
  bool is_reversed = onnx_int(node, "reverse", 0) != 0;
  if (is_reversed)
    x = emit_reversed(node, x, axis);
  if (onnx_int(node, "exclusive", 0) && shape.dims[axis]) {
    IntList pads = int_repeated(node->arena, 0, 2 * shape.rank);
    pads.items[axis] = 1;
    pads.items[shape.rank + axis] = -1;
    MlirValue identity = emit_number(node, x, !is_sum);
    x = EMIT(node, "graph.pad", OPERANDS(x, identity),
             ATTRIBUTES({"pads", required_ints(node, pads)}));
  }
  x = emit_cumulative(node, x, axis, is_sum ? "add" : "mul");
  return is_reversed ? emit_reversed(node, x, axis) : x;
}

static MlirValue import_accumulation(OnnxNode *node) {
  return emit_for_axis_input(node, 1, value_shape(onnx_input(node, 0)).rank, accumulate_along);
}

static MlirValue import_log_cum_sum_exp(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  return emit_cumulative(node, x, onnx_axis(node, onnx_int(node, "axis", 0), value_shape(x).rank),
                         "log_add_exp");
}

#define AXIS {"axis", .kind = ONNX_INT}
#define ARG_RULES                                                                                  \
  ACCEPTS(AXIS, {"keepdims", .kind = ONNX_INT}, {"select_last_index", .kind = ONNX_INT})
#define PREFIX_RULES ACCEPTS({"exclusive", .kind = ONNX_INT}, {"reverse", .kind = ONNX_INT})

const OnnxOperator onnx_order_operators[] = {
    {"ArgMax", 1, 1, .import = import_arg_extreme, .graph_op = "graph.reduce_max", ARG_RULES},
    {"ArgMin", 1, 1, .import = import_arg_extreme, .graph_op = "graph.reduce_min", ARG_RULES},
    {"CumProd", 2, 2, .import = import_accumulation, PREFIX_RULES},
    {"CumSum", 2, 2, .import = import_accumulation, PREFIX_RULES},
    {"LogCumSumExp", 1, 1, .import = import_log_cum_sum_exp, ACCEPTS(AXIS)},
    {"TopK", 1, 1, .import = import_top_k, .further_outputs = 1,
     ACCEPTS(AXIS, {"k", ONNX_INT, .required = true})},
    {"TopK", 2, 2, .import = import_top_k, .further_outputs = 1, .since = 10,
     ACCEPTS(AXIS, {"largest", .kind = ONNX_INT}, {"sorted", .kind = ONNX_INT})},
    {0},
};
