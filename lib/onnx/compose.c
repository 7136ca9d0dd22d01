#include "onnx/compose.h"

#include "onnx/tensor_data.h"
#include "support/integer.h"

#include <inttypes.h>

enum { MOST_POSITIONS = 1 << 26 };

MlirValue emit_both(OnnxNode *node, MlirValue x, MlirValue y) {
  if (x.ptr && y.ptr)
    return emit_binary(node, "graph.and", x, y);
  return x.ptr ? x : y;
}

MlirValue emit_permuted(OnnxNode *node, MlirValue x, Shape order) {
  for (int i = 0; i < order.rank; i++)
    if (order.dims[i] != i)
      return EMIT(node, "graph.transpose", OPERANDS(x),
                  ATTRIBUTES({"perm", required_ints(node, shape_list(&order))}));
  return x;
}

MlirValue emit_moved_axis(OnnxNode *node, MlirValue x, int from, int to) {
  Shape order = {.rank = shape_or_scalar(x).rank};
  for (int i = 0, other = 0; i < order.rank; i++) {
    other += i != to && other == from;
    order.dims[i] = i == to ? from : other++;
  }
  return emit_permuted(node, x, order);
}

MlirValue emit_swapped(OnnxNode *node, MlirValue x) {
  int rank = shape_or_scalar(x).rank;
  return rank < 2 ? x : emit_moved_axis(node, x, rank - 1, rank - 2);
}

MlirValue emit_strided(OnnxNode *node, MlirValue x, int axis, int64_t start, int64_t end,
                       int64_t step) {
  MlirContext context = node->b.context;
  return EMIT(node, "graph.slice", OPERANDS(x),
              ATTRIBUTES({"starts", ints_attribute(context, &start, 1)},
                         {"ends", ints_attribute(context, &end, 1)},
                         {"axes", ints_attribute(context, &(int64_t){axis}, 1)},
                         {"steps", step == 1 ? NO_ATTRIBUTE : ints_attribute(context, &step, 1)}));
}

MlirValue emit_part(OnnxNode *node, MlirValue x, int axis, int64_t start, int64_t size) {
  return !start && size == shape_or_scalar(x).dims[axis]
             ? x
             : emit_strided(node, x, axis, start, start + size, 1);
}

MlirValue emit_row(OnnxNode *node, MlirValue x, int64_t row) {
  Shape shape = shape_or_scalar(x), rest = {0};
  for (int i = 1; i < shape.rank; i++)
    rest.dims[rest.rank++] = shape.dims[i];
  return emit_reshape(node, emit_part(node, x, 0, row, 1), rest);
}

MlirValue emit_reversed(OnnxNode *node, MlirValue x, int axis) {
  int64_t size = shape_or_scalar(x).dims[axis];
  return size < 2 ? x : emit_strided(node, x, axis, -1, -size - 1, -1);
}

MlirValue emit_joined(OnnxNode *node, MlirValue x, MlirValue y, int axis) {
  return x.ptr ? EMIT(node, "graph.concat", OPERANDS(x, y),
                      ATTRIBUTES({"axis", int_attribute(node->b.context, axis)}))
               : y;
}

MlirValue emit_with_axis(OnnxNode *node, MlirValue x, int axis) {
  Shape shape = shape_or_scalar(x);
  IntList dims = {0};
  for (int i = 0; i <= shape.rank; i++) {
    if (i == axis)
      VEC_PUSH(node->arena, &dims, 1);
    if (i < shape.rank)
      VEC_PUSH(node->arena, &dims, shape.dims[i]);
  }
  return emit_reshape(node, x, onnx_shape(node, dims));
}

MlirValue emit_filled(OnnxNode *node, MlirValue like, Shape shape, double value) {
  return emit_broadcast(node, emit_number(node, like, value), shape_list(&shape));
}

static MlirValue multiples(OnnxNode *node, Shape shape, int64_t step) {
  Arena scratch = {0};
  int64_t count = shape_elements(shape), *values = ARENA_NEW(&scratch, int64_t, count + 1);
  for (int64_t i = 0; i < count; i++)
    values[i] = i * step;
  MlirValue table =
      emit_constant(node, tensor_type(shape, mlirIntegerTypeGet(node->b.context, 64)), values);
  arena_free(&scratch);
  return table;
}

MlirValue emit_positions(OnnxNode *node, int64_t count) {
  enum { LONGEST_TABLE = 1 << 20, ROW = 1 << 12 };
  if (count > MOST_POSITIONS)
    return onnx_fail(node, "it would count to %" PRId64 ", and the most is 2^26", count);
  if (count <= LONGEST_TABLE)
    return multiples(node, SIZES(count), 1);
  // An operator may need several, and as tables they would use up the limit for constants.
  int64_t rows = ceil_div(count, ROW);
  MlirValue starts = multiples(node, SIZES(rows, 1), ROW), offsets = multiples(node, SIZES(ROW), 1);
  MlirValue all =
      emit_reshape(node, emit_binary(node, "graph.add", starts, offsets), SIZES(rows * ROW));
  return emit_part(node, all, 0, 0, count);
}

MlirValue emit_as_int64(OnnxNode *node, MlirValue x) {
  return emit_cast(node, x, mlirIntegerTypeGet(node->b.context, 64));
}

void require_rank(OnnxNode *node, MlirValue x, int rank, const char *role) {
  if (x.ptr && value_shape(x).rank != rank)
    onnx_fail(node, "its %s must have %d dimensions, but is %s", role, rank,
              shape_text(node->arena, value_shape(x)));
}

void require_sizes(OnnxNode *node, MlirValue x, Shape shape, const char *role) {
  if (x.ptr && !shape_equal(value_shape(x), shape))
    onnx_fail(node, "its %s must have the shape %s, not %s", role, shape_text(node->arena, shape),
              shape_text(node->arena, value_shape(x)));
}

void require_one_bool(OnnxNode *node, MlirValue x, const char *role) {
  if (x.ptr && (!type_is_bool(value_element(x)) || shape_elements(value_shape(x)) != 1))
    onnx_fail(node, "its %s must be one bool, not %s", role,
              onnx_type_text(node->arena, value_type(x)));
}

void require_floats(OnnxNode *node, MlirValue x, const char *role) {
  if (x.ptr && !mlirTypeIsAFloat(value_element(x)))
    onnx_fail(node, "its %s must hold floats, but is %s", role,
              onnx_type_text(node->arena, value_type(x)));
}

void require_integers(OnnxNode *node, MlirValue x, const char *role) {
  if (x.ptr && (mlirTypeIsAFloat(value_element(x)) || type_is_bool(value_element(x))))
    onnx_fail(node, "its %s must hold integers, but is %s", role,
              onnx_type_text(node->arena, value_type(x)));
}
