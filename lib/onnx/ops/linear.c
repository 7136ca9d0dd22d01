// Matrix products.
#include "onnx/compose.h"
#include "onnx/operators.h"

static MlirValue import_gemm(OnnxNode *node) {
  MlirValue a = onnx_input(node, 0), b = onnx_input(node, 1), c = onnx_input(node, 2);
  // From opset 29, A may have any rank.
  if (value_shape(b).rank != 2 || (node->opset < 29 && value_shape(a).rank != 2))
    return onnx_fail(node, "it multiplies matrices, not %s by %s",
                     shape_text(node->arena, value_shape(a)),
                     shape_text(node->arena, value_shape(b)));
  if (onnx_int(node, "transA", 0))
    a = emit_swapped(node, a);
  if (onnx_int(node, "transB", 0))
    b = emit_swapped(node, b);
  MlirValue y = emit_binary(node, "graph.matmul", a, b);
  y = emit_scale(node, y, onnx_float(node, "alpha", 1));
  double beta = onnx_float(node, "beta", 1);
  if (!c.ptr || beta == 0)
    return y;
  require_broadcasts_to(node, c, y, "bias C");
  return emit_binary(node, "graph.add", y, emit_scale(node, c, beta));
}

const OnnxOperator onnx_linear_operators[] = {
    {"Gemm", 2, 3, .import = import_gemm, .accumulates = true,
     ACCEPTS({"alpha", .kind = ONNX_FLOAT}, {"beta", .kind = ONNX_FLOAT},
             {"transA", .kind = ONNX_INT}, {"transB", .kind = ONNX_INT})},
    {0},
};
