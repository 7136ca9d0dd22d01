// Det, by Gaussian elimination with partial pivoting: a scan over the columns.
#include "onnx/indices.h"
#include "onnx/operators.h"

enum { MATRICES, PRODUCTS };

// Clears the column below its diagonal, and multiplies the products by the pivots.
static ValueList eliminate(OnnxNode *node, const MlirValue *states, MlirValue column,
                           MlirValue rows) {
  MlirValue a = states[MATRICES];
  MlirValue sizes = emit_unary(node, "graph.abs", emit_take(node, a, column, 2));
  sizes = emit_or_else(node, emit_binary(node, "graph.greater_or_equal", rows, column), sizes, -1);
  MlirValue best = emit_arg_extreme(node, "graph.reduce_max", sizes, 1, false);
  MlirValue pivot_row = emit_take(node, a, best, 1);
  MlirValue pivot = emit_take(node, pivot_row, column, 2);
  // The rows down to the diagonal are not read again, so the exchange need only go one way.
  MlirValue displaced = emit_take(node, a, column, 1);
  a = emit_select(node, emit_binary(node, "graph.equal", rows, best), displaced, a);
  MlirValue is_singular = emit_with_number(node, "graph.equal", pivot, 0);
  MlirValue divisor = emit_select(node, is_singular, emit_number(node, pivot, 1), pivot);
  MlirValue factors = emit_div(node, emit_take(node, a, column, 2), divisor);
  MlirValue stays = emit_binary(node, "graph.equal", best, column);
  pivot = emit_select(node, stays, pivot, emit_unary(node, "graph.neg", pivot));
  ValueList next = {0};
  VEC_PUSH(node->arena, &next, emit_sub(node, a, emit_mul(node, factors, pivot_row)));
  VEC_PUSH(node->arena, &next, emit_mul(node, states[PRODUCTS], emit_as_f64(node, pivot)));
  return next;
}

static MlirValue import_det(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  require_floats(node, x, "input");
  if (shape.rank < 2 || shape.dims[shape.rank - 1] != shape.dims[shape.rank - 2])
    return onnx_fail(node, "its input, %s, holds no square matrices",
                     shape_text(node->arena, shape));
  shape.rank -= 2;
  int64_t size = shape.dims[shape.rank], count = shape_elements(shape);
  MlirValue rows = emit_iota(node, 3, 1, size);
  MlirValue one = emit_float_table(node, (Shape){0}, &(double){1});
  OpenScan scan = {.steps = size};
  VEC_PUSH(node->arena, &scan.initial, emit_reshape(node, x, SIZES(count, size, size)));
  VEC_PUSH(node->arena, &scan.initial, emit_filled(node, one, SIZES(count, 1, 1), 1));
  VEC_PUSH(node->arena, &scan.sequences, emit_iota(node, 4, 0, size));
  if (!size || node->failed)
    return emit_filled(node, x, shape, 1);
  scan_begin(node, &scan);
  ValueList last =
      scan_finish(node, &scan, eliminate(node, scan.states.items, scan.slices.items[0], rows));
  return emit_reshape(node, emit_as(node, last.items[PRODUCTS], x), shape);
}

const OnnxOperator onnx_determinant_operators[] = {
    {"Det", 1, 1, .import = import_det, .accumulates = true},
    {0},
};
