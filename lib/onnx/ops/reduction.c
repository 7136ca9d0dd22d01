// Reductions.
#include "onnx/emit.h"
#include "onnx/operators.h"

#include <math.h>

static IntList reduced_axes(OnnxNode *node) {
  int rank = value_shape(onnx_input(node, 0)).rank;
  IntList axes = onnx_axes(node, onnx_ints_or_input(node, "axes", 1), rank);
  return axes.count || onnx_int(node, "noop_with_empty_axes", 0) ? axes
                                                                 : int_range(node->arena, 0, rank);
}

static MlirValue reduce(OnnxNode *node, const char *name, MlirValue x) {
  return emit_reduce(node, name, x, reduced_axes(node), onnx_int(node, "keepdims", 1) != 0);
}

static MlirValue import_reduce(OnnxNode *node) {
  return reduce(node, node->op->graph_op, onnx_input(node, 0));
}

// The first input, in float64 if it has integers. `in_input_type` undoes that.
static MlirValue input_in_floats(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  return mlirTypeIsAFloat(value_element(x)) ? x
                                            : emit_cast(node, x, mlirF64TypeGet(node->b.context));
}

static MlirValue in_input_type(OnnxNode *node, MlirValue y) {
  return emit_cast(node, y, value_element(onnx_input(node, 0)));
}

static MlirValue sum_of_squares(OnnxNode *node, MlirValue x) {
  return reduce(node, "graph.reduce_sum", emit_binary(node, "graph.mul", x, x));
}

static MlirValue import_sum_square(OnnxNode *node) {
  return sum_of_squares(node, onnx_input(node, 0));
}

static MlirValue import_l1(OnnxNode *node) {
  return reduce(node, "graph.reduce_sum", emit_unary(node, "graph.abs", onnx_input(node, 0)));
}

static MlirValue import_l2(OnnxNode *node) {
  MlirValue sum = sum_of_squares(node, input_in_floats(node));
  return in_input_type(node, emit_unary(node, "graph.sqrt", sum));
}

static MlirValue import_log_sum(OnnxNode *node) {
  MlirValue sum = reduce(node, "graph.reduce_sum", input_in_floats(node));
  return in_input_type(node, emit_unary(node, "graph.log", sum));
}

// The largest element is taken out so that no exponential overflows, unless it is infinite.
static MlirValue import_log_sum_exp(OnnxNode *node) {
  MlirValue x = input_in_floats(node);
  MlirValue peak = emit_reduce(node, "graph.reduce_max", x, reduced_axes(node), true);
  MlirValue is_finite =
      emit_with_number(node, "graph.less", emit_unary(node, "graph.abs", peak), INFINITY);
  MlirValue zero = emit_number(node, x, 0);
  peak = EMIT(node, "graph.where", OPERANDS(is_finite, peak, zero));
  MlirValue terms = emit_unary(node, "graph.exp", emit_binary(node, "graph.sub", x, peak));
  MlirValue rest = emit_unary(node, "graph.log", reduce(node, "graph.reduce_sum", terms));
  peak = emit_reshape(node, peak, shape_or_scalar(rest));
  return in_input_type(node, emit_binary(node, "graph.add", rest, peak));
}

// Two rows: `axes` is an attribute before the opset `first_with_input`.
#define REDUCTION(op_type, first_with_input, ...)                                                  \
  {op_type, 1, 1, __VA_ARGS__,                                                                     \
   ACCEPTS({"axes", .kind = ONNX_INTS}, {"keepdims", .kind = ONNX_INT})},                          \
  {                                                                                                \
    op_type, 1, 2, __VA_ARGS__, .since = (first_with_input),                                       \
        ACCEPTS({"keepdims", .kind = ONNX_INT}, {"noop_with_empty_axes", .kind = ONNX_INT})        \
  }

const OnnxOperator onnx_reduction_operators[] = {
    REDUCTION("ReduceL1", 18, .import = import_l1),
    REDUCTION("ReduceL2", 18, .import = import_l2, .accumulates = true),
    REDUCTION("ReduceLogSum", 18, .import = import_log_sum, .accumulates = true),
    REDUCTION("ReduceLogSumExp", 18, .import = import_log_sum_exp, .accumulates = true),
    REDUCTION("ReduceMax", 18, .import = import_reduce, .graph_op = "graph.reduce_max"),
    REDUCTION("ReduceMean", 18, .import = import_reduce, .graph_op = "graph.reduce_mean"),
    REDUCTION("ReduceMin", 18, .import = import_reduce, .graph_op = "graph.reduce_min"),
    REDUCTION("ReduceProd", 18, .import = import_reduce, .graph_op = "graph.reduce_prod"),
    REDUCTION("ReduceSum", 13, .import = import_reduce, .graph_op = "graph.reduce_sum"),
    REDUCTION("ReduceSumSquare", 18, .import = import_sum_square, .accumulates = true),
    {0},
};
