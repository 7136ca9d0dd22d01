// Gemm and the normalisations that scale and shift each channel.
#include "onnx/emit.h"
#include "onnx/operators.h"

static MlirValue swap_last_axes(OnnxNode *node, MlirValue x) {
  int rank = value_shape(x).rank;
  if (rank < 2)
    return x;
  IntList order = int_range(node->arena, 0, rank - 2);
  VEC_PUSH(node->arena, &order, rank - 1);
  VEC_PUSH(node->arena, &order, rank - 2);
  return EMIT(node, "graph.transpose", OPERANDS(x),
              ATTRIBUTES({"perm", required_ints(node, order)}));
}

static MlirValue import_gemm(OnnxNode *node) {
  MlirValue a = onnx_input(node, 0), b = onnx_input(node, 1), c = onnx_input(node, 2);
  // From opset 29, A may have any rank.
  if (value_shape(b).rank != 2 || (node->opset < 29 && value_shape(a).rank != 2))
    return onnx_fail(node, "it multiplies matrices, not %s by %s",
                     shape_text(node->arena, value_shape(a)),
                     shape_text(node->arena, value_shape(b)));
  if (onnx_int(node, "transA", 0))
    a = swap_last_axes(node, a);
  if (onnx_int(node, "transB", 0))
    b = swap_last_axes(node, b);
  MlirValue y = emit_binary(node, "graph.matmul", a, b);
  y = emit_scale(node, y, onnx_float(node, "alpha", 1));
  double beta = onnx_float(node, "beta", 1);
  if (!c.ptr || beta == 0)
    return y;
  require_broadcasts_to(node, c, y, "bias C");
  return emit_binary(node, "graph.add", y, emit_scale(node, c, beta));
}

static MlirValue import_batch_normalization(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  // A vector is a batch with one channel, and the parameters may have other float types.
  MlirValue *operands = node->inputs.items;
  operands[0] = shape.rank == 1 ? emit_reshape(node, x, (Shape){2, {shape.dims[0], 1}}) : x;
  for (int i = 1; i < node->inputs.count; i++)
    if (mlirTypeIsAFloat(value_element(operands[i])))
      operands[i] = emit_cast(node, operands[i], value_element(x));
  return emit_reshape(node, import_directly(node), shape);
}

static MlirValue import_instance_normalization(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirValue scale = emit_per_channel(node, onnx_input(node, 1), x, "scale");
  MlirValue bias = emit_per_channel(node, onnx_input(node, 2), x, "bias");
  IntList axes = int_range(node->arena, 2, value_shape(x).rank);
  MlirValue mean = emit_reduce(node, "graph.reduce_mean", x, axes, true);
  MlirValue centred = emit_binary(node, "graph.sub", x, mean);
  MlirValue squares = emit_binary(node, "graph.mul", centred, centred);
  MlirValue variance = emit_reduce(node, "graph.reduce_mean", squares, axes, true);
  variance = emit_with_number(node, "graph.add", variance, onnx_float(node, "epsilon", 1e-5));
  scale = emit_binary(node, "graph.div", scale, emit_unary(node, "graph.sqrt", variance));
  return emit_binary(node, "graph.add", emit_binary(node, "graph.mul", centred, scale), bias);
}

const OnnxOperator onnx_linear_operators[] = {
    // `momentum` has a meaning only in training, which the further outputs ask for too.
    {"BatchNormalization", 5, 5, .import = import_batch_normalization, .accumulates = true,
     .graph_op = "graph.batch_norm",
     ACCEPTS({"epsilon", .kind = ONNX_FLOAT}, {"momentum", .kind = ONNX_FLOAT},
             {"spatial", ONNX_INT, .choices = "1"}, {"training_mode", ONNX_INT, .choices = "0"})},
    {"Gemm", 2, 3, .import = import_gemm, .accumulates = true,
     ACCEPTS({"alpha", .kind = ONNX_FLOAT}, {"beta", .kind = ONNX_FLOAT},
             {"transA", .kind = ONNX_INT}, {"transB", .kind = ONNX_INT})},
    {"InstanceNormalization", 3, 3, .import = import_instance_normalization, .accumulates = true,
     ACCEPTS({"epsilon", .kind = ONNX_FLOAT})},
    {0},
};
