// Matrix products.
#include "onnx/checks.h"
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

// With transBatch, the rows are the first dimension.
static MlirValue fused_operand(OnnxNode *node, int position, const char *batch, const char *swap) {
  MlirValue x = onnx_input(node, position);
  if (onnx_int(node, batch, 0) && value_shape(x).rank > 2)
    x = emit_moved_axis(node, x, 0, value_shape(x).rank - 2);
  return onnx_int(node, swap, 0) ? emit_swapped(node, x) : x;
}

static MlirValue import_fused_matmul(OnnxNode *node) {
  MlirValue a = fused_operand(node, 0, "transBatchA", "transA");
  MlirValue y =
      emit_binary(node, "graph.matmul", a, fused_operand(node, 1, "transBatchB", "transB"));
  return emit_scale(node, y, onnx_float(node, "alpha", 1));
}

// For a few rows, their weights are picked. Otherwise each group multiplies all rows, which reads
// the weights once, and the results are picked.
static MlirValue import_grouped_matmul(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), weights = onnx_input(node, 1), groups = onnx_input(node, 2);
  require_rank(node, x, 2, "input");
  require_rank(node, weights, 3, "weights");
  require_integers(node, groups, "group_indices");
  if (onnx_int(node, "transB", 0))
    weights = emit_swapped(node, weights);
  Shape w = shape_or_scalar(weights);
  int64_t rows = value_shape(x).dims[0], picks = value_shape(groups).dims[1];
  require_sizes(node, groups, SIZES(rows, picks), "group_indices");
  require_sizes(node, onnx_input(node, 3), SIZES(w.dims[0], w.dims[2]), "bias");
  emit_check(node, groups, 0, w.dims[0] - 1, "group index");
  if (node->failed)
    return NO_VALUE;
  MlirValue y;
  if (rows * picks <= w.dims[0]) {
    x = emit_reshape(node, x, SIZES(rows, 1, 1, value_shape(x).dims[1]));
    y = emit_binary(node, "graph.matmul", x, emit_binary(node, "graph.gather", weights, groups));
    y = emit_reshape(node, y, SIZES(rows, picks, w.dims[2]));
  } else {
    MlirValue all = emit_binary(node, "graph.matmul", x, weights);
    all = emit_reshape(node, all, flattened_shape(shape_or_scalar(all), 2));
    MlirValue row = emit_with_axis(node, emit_positions(node, rows), 1);
    row = emit_add(node, emit_scale(node, emit_as_int64(node, groups), (double)rows), row);
    y = emit_binary(node, "graph.gather", all, row);
  }
  MlirValue bias = onnx_input(node, 3);
  return bias.ptr ? emit_add(node, y, emit_binary(node, "graph.gather", bias, groups)) : y;
}

const OnnxOperator onnx_linear_operators[] = {
    {"Gemm", 2, 3, .import = import_gemm, .accumulates = true,
     ACCEPTS({"alpha", .kind = ONNX_FLOAT}, {"beta", .kind = ONNX_FLOAT},
             {"transA", .kind = ONNX_INT}, {"transB", .kind = ONNX_INT})},
    {"GroupedMatMul", 3, 4, .import = import_grouped_matmul, .accumulates = true,
     ACCEPTS({"transB", .kind = ONNX_INT})},
    {"FusedMatMul", 2, 2, .import = import_fused_matmul, .accumulates = true,
     .domain = "com.microsoft",
     ACCEPTS({"alpha", .kind = ONNX_FLOAT}, {"transA", .kind = ONNX_INT},
             {"transB", .kind = ONNX_INT}, {"transBatchA", .kind = ONNX_INT},
             {"transBatchB", .kind = ONNX_INT})},
    {0},
};
