#include "onnx/indices.h"

#include "ir/constant.h"
#include "onnx/checks.h"
#include "onnx/tensor_data.h"

#include <inttypes.h>
#include <string.h>

int64_t onnx_input_size(OnnxNode *node, int position, const char *role, int64_t least) {
  IntList values = onnx_input_ints(node, position, role);
  if (values.count != 1)
    onnx_fail(node, "its %s must be one integer", role);
  else if (values.items[0] < least || values.items[0] > MAX_ELEMENTS)
    onnx_fail(node, "its %s must be from %" PRId64 " to 2^40, but is %" PRId64, role, least,
              values.items[0]);
  return node->failed ? least : values.items[0];
}

NumberList constant_numbers(OnnxNode *node, MlirValue constant) {
  NumberList numbers = {0};
  if (!constant.ptr || node->failed)
    return numbers;
  MlirAttribute elements = constant_of(constant);
  MlirType element = value_element(constant);
  int64_t count = shape_elements(value_shape(constant));
  MlirStringRef bytes;
  if ((!mlirTypeIsAF32(element) && !mlirTypeIsAF64(element)) || count > MAX_TABLE_LENGTH ||
      !constant_bytes(node->arena, elements, node->b.location, &bytes)) {
    onnx_fail(node, "it needs a list of float32 or float64, not %s",
              onnx_type_text(node->arena, value_type(constant)));
    return numbers;
  }
  size_t width = (size_t)element_bytes(element), stride = constant_is_splat(elements) ? 0 : width;
  for (int64_t i = 0; i < count; i++) {
    union {
      float narrow;
      double wide;
    } number = {0};
    memcpy(&number, bytes.data + ((size_t)i * stride), width);
    VEC_PUSH(node->arena, &numbers, mlirTypeIsAF32(element) ? number.narrow : number.wide);
  }
  return numbers;
}

NumberList onnx_input_numbers(OnnxNode *node, int position, const char *role) {
  MlirValue given = onnx_input(node, position);
  if (!given.ptr || !shape_elements(value_shape(given)) || node->failed)
    return (NumberList){0};
  node->inputs.items[position] = emit_as_f64(node, given);
  return constant_numbers(node, onnx_input_constant(node, position, role));
}

MlirValue onnx_input_of_integers(OnnxNode *node, int position, const char *role) {
  MlirValue x = onnx_input(node, position);
  if (mlirTypeIsAFloat(value_element(x)) || type_is_unsigned(value_element(x)))
    return onnx_fail(node, "its %s must hold signed integers, but is %s", role,
                     onnx_type_text(node->arena, value_type(x)));
  return emit_as_int64(node, x);
}

Shape shape_along(int rank, int axis, int64_t length) {
  Shape shape = {.rank = rank};
  for (int d = 0; d < rank; d++)
    shape.dims[d] = d == axis ? length : 1;
  return shape;
}

int64_t shape_span(Shape shape, int first, int end) {
  Shape part = {0};
  for (int d = first; d < end; d++)
    part.dims[part.rank++] = shape.dims[d];
  return shape_elements(part);
}

MlirValue emit_iota(OnnxNode *node, int rank, int axis, int64_t length) {
  if (rank > MAX_RANK)
    return onnx_fail(node, "it needs more than %d dimensions", MAX_RANK);
  return emit_reshape(node, emit_positions(node, length), shape_along(rank, axis, length));
}

MlirValue emit_int_table(OnnxNode *node, Shape shape, const int64_t *values) {
  return emit_constant(node, tensor_type(shape, mlirIntegerTypeGet(node->b.context, 64)), values);
}

MlirValue emit_float_table(OnnxNode *node, Shape shape, const double *values) {
  return emit_constant(node, tensor_type(shape, mlirF64TypeGet(node->b.context)), values);
}

MlirValue emit_as_f64(OnnxNode *node, MlirValue x) {
  return emit_cast(node, x, mlirF64TypeGet(node->b.context));
}

MlirValue emit_as(OnnxNode *node, MlirValue x, MlirValue like) {
  return node->failed ? NO_VALUE : emit_cast(node, x, value_element(like));
}

MlirValue emit_affine(OnnxNode *node, MlirValue x, double factor, double offset) {
  x = emit_scale(node, x, factor);
  return offset == 0 ? x : emit_with_number(node, "graph.add", x, offset);
}

MlirValue emit_clamp(OnnxNode *node, MlirValue x, double low, double high) {
  return emit_with_number(node, "graph.min", emit_with_number(node, "graph.max", x, low), high);
}

MlirValue emit_is_within(OnnxNode *node, MlirValue x, double low, double high) {
  MlirValue is_above = emit_with_number(node, "graph.greater_or_equal", x, low);
  return emit_binary(node, "graph.and", is_above,
                     emit_with_number(node, "graph.less_or_equal", x, high));
}

MlirValue emit_or_else(OnnxNode *node, MlirValue condition, MlirValue x, double number) {
  return emit_select(node, condition, x, emit_number(node, x, number));
}

MlirValue emit_checked_positions(OnnxNode *node, MlirValue indices, int64_t size) {
  emit_index_check(node, indices, size);
  MlirValue is_negative = emit_with_number(node, "graph.less", indices, 0);
  return emit_select(node, is_negative, emit_affine(node, indices, 1, (double)size), indices);
}

MlirValue emit_take(OnnxNode *node, MlirValue data, MlirValue positions, int axis) {
  return EMIT(node, "graph.gather_elements", OPERANDS(data, positions),
              ATTRIBUTES({"axis", int_attribute(node->b.context, axis)}));
}

MlirValue emit_scatter(OnnxNode *node, MlirValue data, MlirValue positions, MlirValue updates,
                       const char *reduction) {
  MlirAttribute how = reduction ? string_attribute(node->b.context, reduction) : NO_ATTRIBUTE;
  return EMIT(node, "graph.scatter", OPERANDS(data, positions, updates),
              ATTRIBUTES({"reduction", how}));
}

MlirValue emit_argsort(OnnxNode *node, MlirValue x, int axis, bool descending, int64_t count) {
  return EMIT(node, "graph.argsort", OPERANDS(x),
              ATTRIBUTES({"axis", int_attribute(node->b.context, axis)},
                         {"descending", optional_flag(node, descending)},
                         {"count", int_attribute(node->b.context, count)}));
}

MlirValue emit_cumulative(OnnxNode *node, MlirValue x, int axis, const char *reduction) {
  return EMIT(node, "graph.cumulative", OPERANDS(x),
              ATTRIBUTES({"axis", int_attribute(node->b.context, axis)},
                         {"reduction", string_attribute(node->b.context, reduction)}));
}

MlirValue emit_arg_extreme(OnnxNode *node, const char *extreme, MlirValue x, int axis, bool last) {
  Shape shape = shape_or_scalar(x);
  IntList axes = int_repeated(node->arena, axis, 1);
  MlirValue is_best =
      emit_binary(node, "graph.equal", x, emit_reduce(node, extreme, x, axes, true));
  MlirValue is_nan = emit_unary(node, "graph.not", emit_binary(node, "graph.equal", x, x));
  is_best = emit_binary(node, "graph.or", is_best, is_nan);
  // A vector holds twice as many of these as of i64, and more processors can compare them.
  MlirValue positions = emit_cast(node, emit_iota(node, shape.rank, axis, shape.dims[axis]),
                                  mlirIntegerTypeGet(node->b.context, 32));
  positions = emit_or_else(node, is_best, positions, last ? 0 : MAX_TABLE_LENGTH);
  return emit_as_int64(node, emit_reduce(node, last ? "graph.reduce_max" : "graph.reduce_min",
                                         positions, axes, true));
}

MlirValue emit_for_axis_input(OnnxNode *node, int position, int count,
                              MlirValue (*emit_along)(OnnxNode *node, int axis)) {
  int rank = value_shape(onnx_input(node, 0)).rank;
  MlirValue given = onnx_input(node, position);
  MlirValue axis = onnx_input_of_integers(node, position, "axis");
  if (node->failed || shape_elements(value_shape(given)) != 1 || count < 1)
    return onnx_fail(node, "its axis must be one integer, and its input must have that axis");
  if (constant_of(given).ptr) {
    IntList values = constant_ints(node, given);
    int known = values.count ? onnx_axis(node, values.items[0], rank) : 0;
    return known < count ? emit_along(node, known)
                         : onnx_fail(node, "it cannot work along axis %d", known);
  }
  axis = emit_reshape(node, axis, (Shape){0});
  MlirValue is_negative = emit_with_number(node, "graph.less", axis, 0);
  emit_check(node, axis, -rank, rank - 1, "axis");
  axis = emit_select(node, is_negative, emit_affine(node, axis, 1, rank), axis);
  if (count < rank)
    emit_check(node, axis, 0, count - 1, "axis");
  MlirValue result = emit_along(node, 0);
  for (int d = 1; d < count; d++) {
    MlirValue is_chosen = emit_with_number(node, "graph.equal", axis, d);
    result = emit_select(node, is_chosen, emit_along(node, d), result);
  }
  return result;
}
