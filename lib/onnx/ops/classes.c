// Operators on the scores of classes: the softmax family, and the losses.
#include "onnx/checks.h"
#include "onnx/indices.h"
#include "onnx/operators.h"

// Before opset 13, the classes are all of the dimensions from `axis` on.
static MlirValue along_classes(OnnxNode *node, MlirValue (*apply)(OnnxNode *, MlirValue, int)) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  bool is_old = node->opset < 13;
  int axis = onnx_axis(node, onnx_int(node, "axis", is_old ? 1 : -1), shape.rank);
  require_floats(node, x, "input");
  if (is_old && axis + 1 < shape.rank) {
    x = emit_reshape(node, x, flattened_shape(shape, axis));
    axis = 1;
  }
  return node->failed ? NO_VALUE : emit_reshape(node, apply(node, x, axis), shape);
}

static MlirValue over_axis(OnnxNode *node, const char *name, MlirValue x, int axis) {
  return emit_reduce(node, name, x, int_range(node->arena, axis, axis + 1), true);
}

static MlirValue softmax_along(OnnxNode *node, MlirValue x, int axis) {
  return EMIT(node, "graph.softmax", OPERANDS(x),
              ATTRIBUTES({"axis", int_attribute(node->b.context, axis)}));
}

// Not the logarithm of softmax, whose small results round to zero. The sum of the exponentials is
// 1 + rest, and `rest` is summed apart, since the largest class has -log(1 + rest).
static MlirValue log_softmax_along(OnnxNode *node, MlirValue x, int axis) {
  x = emit_sub(node, x, over_axis(node, "graph.reduce_max", x, axis));
  MlirValue is_peak = emit_with_number(node, "graph.equal", x, 0), zero = emit_number(node, x, 0);
  MlirValue lower = emit_select(node, is_peak, zero, emit_unary(node, "graph.exp", x));
  lower = over_axis(node, "graph.reduce_sum", lower, axis);
  MlirValue peaks = emit_select(node, is_peak, emit_number(node, x, 1), zero);
  peaks = over_axis(node, "graph.reduce_sum", peaks, axis);
  MlirValue rest = emit_add(node, lower, emit_with_number(node, "graph.sub", peaks, 1));
  return emit_sub(node, x, emit_unary(node, "graph.log1p", rest));
}

// The first of the largest wins, and NaN counts as that.
static MlirValue hardmax_along(OnnxNode *node, MlirValue x, int axis) {
  Shape shape = value_shape(x);
  if (!shape_elements(shape))
    return x;
  MlirValue numbers = emit_iota(node, shape.rank, axis, shape.dims[axis]);
  MlirValue first = emit_arg_extreme(node, "graph.reduce_max", x, axis, false);
  return emit_cast(node, emit_binary(node, "graph.equal", numbers, first), value_element(x));
}

static MlirValue import_softmax(OnnxNode *node) { return along_classes(node, softmax_along); }
static MlirValue import_log_softmax(OnnxNode *node) {
  return along_classes(node, log_softmax_along);
}
static MlirValue import_hardmax(OnnxNode *node) { return along_classes(node, hardmax_along); }

//===--- Losses ---===//

static void check_loss_inputs(OnnxNode *node) {
  Shape scores = value_shape(onnx_input(node, 0)), targets = {0};
  if (scores.rank < 2)
    onnx_fail(node, "its input needs a batch and classes, but is %s",
              shape_text(node->arena, scores));
  for (int d = 0; d < scores.rank; d++)
    if (d != 1)
      targets.dims[targets.rank++] = scores.dims[d];
  require_floats(node, onnx_input(node, 0), "input");
  require_integers(node, onnx_input(node, 1), "target");
  require_sizes(node, onnx_input(node, 1), targets, "target");
  require_sizes(node, onnx_input(node, 2), SIZES(scores.dims[1]), "weight");
}

static MlirValue likelihood_loss(OnnxNode *node, MlirValue logs) {
  if (node->failed)
    return NO_VALUE;
  MlirValue target = emit_as_int64(node, onnx_input(node, 1)), zero = emit_number(node, logs, 0);
  MlirValue is_ignored = NO_VALUE;
  Shape shape = shape_or_scalar(target);
  if (onnx_attribute(node, "ignore_index")) {
    MlirValue ignored = emit_constant(node, tensor_type((Shape){0}, value_element(target)),
                                      &onnx_attribute(node, "ignore_index")->i);
    is_ignored = emit_binary(node, "graph.equal", target, ignored);
    target = emit_select(node, is_ignored, emit_number(node, target, 0), target);
  }
  emit_check(node, target, 0, value_shape(logs).dims[1] - 1, "target");
  MlirValue loss = emit_take(node, logs, emit_with_axis(node, target, 1), 1);
  MlirValue weight = onnx_input(node, 2).ptr
                         ? emit_binary(node, "graph.gather", onnx_input(node, 2), target)
                         : emit_filled(node, logs, shape, 1);
  loss = emit_mul(node, emit_unary(node, "graph.neg", emit_reshape(node, loss, shape)), weight);
  if (is_ignored.ptr) {
    loss = emit_select(node, is_ignored, zero, loss);
    weight = emit_select(node, is_ignored, zero, weight);
  }
  if (onnx_string_is(node, "reduction", "none"))
    return loss;
  IntList all = int_range(node->arena, 0, shape.rank);
  loss = emit_reduce(node, "graph.reduce_sum", loss, all, false);
  return onnx_string_is(node, "reduction", "sum")
             ? loss
             : emit_div(node, loss, emit_reduce(node, "graph.reduce_sum", weight, all, false));
}

static MlirValue import_likelihood_loss(OnnxNode *node) {
  check_loss_inputs(node);
  return likelihood_loss(node, onnx_input(node, 0));
}

static MlirValue import_cross_entropy_loss(OnnxNode *node) {
  check_loss_inputs(node);
  MlirValue logs = log_softmax_along(node, onnx_input(node, 0), 1);
  onnx_set_output(node, 1, logs);
  return likelihood_loss(node, logs);
}

#define AXIS {"axis", .kind = ONNX_INT}
#define LOSS_RULES                                                                                 \
  {"ignore_index", .kind = ONNX_INT}, {"reduction", ONNX_STRING, .choices = "none,sum,mean"}

const OnnxOperator onnx_class_operators[] = {
    {"Hardmax", 1, 1, .import = import_hardmax, ACCEPTS(AXIS)},
    {"LogSoftmax", 1, 1, .import = import_log_softmax, .accumulates = true, ACCEPTS(AXIS)},
    {"NegativeLogLikelihoodLoss", 2, 3, .import = import_likelihood_loss, .accumulates = true,
     ACCEPTS(LOSS_RULES)},
    {"Softmax", 1, 1, .import = import_softmax, ACCEPTS(AXIS)},
    {"SoftmaxCrossEntropyLoss", 2, 3, .import = import_cross_entropy_loss, .accumulates = true,
     .further_outputs = 1, ACCEPTS(LOSS_RULES)},
    {0},
};
