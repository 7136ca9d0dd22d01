// Operators that choose each element by its position, and those that look at an element's bits.
#include "onnx/indices.h"
#include "onnx/operators.h"

#include <math.h>

// Each element's column less its row.
static MlirValue diagonals(OnnxNode *node, Shape shape) {
  if (shape.rank < 2)
    return onnx_fail(node, "its input must have rows and columns");
  MlirValue columns = emit_iota(node, 2, 1, shape.dims[shape.rank - 1]);
  return emit_sub(node, columns, emit_iota(node, 2, 0, shape.dims[shape.rank - 2]));
}

static MlirValue import_trilu(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), diagonal = diagonals(node, value_shape(x));
  MlirValue k = onnx_input(node, 1).ptr ? onnx_input_of_integers(node, 1, "k")
                                        : emit_number(node, diagonal, 0);
  if (shape_elements(shape_or_scalar(k)) != 1)
    return onnx_fail(node, "its k must be one integer");
  const char *keeps = onnx_int(node, "upper", 1) ? "graph.greater_or_equal" : "graph.less_or_equal";
  return emit_or_else(node, emit_binary(node, keeps, diagonal, emit_reshape(node, k, (Shape){0})),
                      x, 0);
}

static MlirValue import_eye_like(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirValue diagonal = diagonals(node, shape_or_scalar(onnx_input_of_rank(node, 0, "input", 2)));
  int64_t k = onnx_int(node, "k", 0);
  MlirValue is_one =
      emit_binary(node, "graph.equal", diagonal, emit_int_table(node, (Shape){0}, &k));
  int64_t type = onnx_int(node, "dtype", element_code(value_element(x)));
  return emit_cast(node, is_one, element_from_code(node->b.context, (NpucElementType)type));
}

// An index out of range gives no `on` value, as the specification says.
static MlirValue import_one_hot(OnnxNode *node) {
  MlirValue indices = emit_as_int64(node, onnx_input(node, 0)), values = onnx_input(node, 2);
  Shape given = value_shape(onnx_input(node, 0));
  node->inputs.items[1] = emit_as_int64(node, onnx_input(node, 1));
  int64_t depth = onnx_input_size(node, 1, "depth", 1);
  require_sizes(node, values, SIZES(2), "values");
  Shape shape = onnx_shape(node, int_repeated(node->arena, 1, given.rank + 1));
  int axis = onnx_axis(node, onnx_int(node, "axis", -1), shape.rank);
  for (int d = 0; d < given.rank && !node->failed; d++)
    shape.dims[d + (d >= axis)] = given.dims[d];
  indices = emit_reshape(node, indices, shape);
  if (node->opset >= 11) {
    MlirValue is_negative = emit_with_number(node, "graph.less", indices, 0);
    indices = emit_select(node, is_negative, emit_affine(node, indices, 1, (double)depth), indices);
  }
  MlirValue is_on =
      emit_binary(node, "graph.equal", indices, emit_iota(node, shape.rank, axis, depth));
  MlirValue off = emit_part(node, values, 0, 0, 1);
  return emit_select(node, is_on, emit_part(node, values, 0, 1, 1), off);
}

static MlirValue import_center_crop_pad(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  IntList sizes = onnx_input_ints(node, 1, "shape"), axes = int_range(node->arena, 0, shape.rank);
  if (onnx_attribute(node, "axes"))
    axes = onnx_axes(node, onnx_ints(node, "axes"), shape.rank);
  if (sizes.count != axes.count)
    return onnx_fail(node, "there are %d sizes for %d axes", sizes.count, axes.count);
  IntList pads = int_repeated(node->arena, 0, 2 * shape.rank);
  for (int i = 0; i < axes.count && !node->failed; i++) {
    if (sizes.items[i] < 0)
      return onnx_fail(node, "its shape %s has a negative size", int_list_text(node->arena, sizes));
    int64_t axis = axes.items[i], growth = sizes.items[i] - shape.dims[axis];
    pads.items[axis] = growth / 2;
    pads.items[shape.rank + axis] = growth - (growth / 2);
  }
  return EMIT(node, "graph.pad", OPERANDS(x), ATTRIBUTES({"pads", required_ints(node, pads)}));
}

// NaN equals nothing, so it stands in for an infinity that is not looked for.
static MlirValue import_is_inf(OnnxNode *node) {
  MlirValue x = onnx_input_of_floats(node, 0, "input");
  MlirValue is_positive = emit_with_number(node, "graph.equal", x,
                                           onnx_int(node, "detect_positive", 1) ? INFINITY : NAN);
  return emit_binary(node, "graph.or", is_positive,
                     emit_with_number(node, "graph.equal", x,
                                      onnx_int(node, "detect_negative", 1) ? -INFINITY : NAN));
}

static MlirValue import_bit_shift(OnnxNode *node) {
  bool is_left = onnx_string_is(node, "direction", "LEFT");
  return emit_binary(node, is_left ? "graph.shift_left" : "graph.shift_right", onnx_input(node, 0),
                     onnx_input(node, 1));
}

// A bool is a byte that holds 0 or 1.
static MlirValue import_bit_cast(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirType to = element_from_code(node->b.context, (NpucElementType)onnx_int(node, "to", 0));
  if (element_bytes(to) == 1 && element_bytes(value_element(x)) == 1)
    return emit_cast(node, x, to);
  return EMIT(node, "graph.bitcast", OPERANDS(x), ATTRIBUTES({"to", mlirTypeAttrGet(to)}));
}

const OnnxOperator onnx_mask_operators[] = {
    {"BitCast", 1, 1, .import = import_bit_cast,
     ACCEPTS({"to", ONNX_ELEMENT_TYPE, .required = true})},
    {"BitShift", 2, 2, .import = import_bit_shift,
     ACCEPTS({"direction", ONNX_STRING, .required = true, .choices = "LEFT,RIGHT"})},
    {"CenterCropPad", 2, 2, .import = import_center_crop_pad, ACCEPTS({"axes", .kind = ONNX_INTS})},
    {"EyeLike", 1, 1, .import = import_eye_like,
     ACCEPTS({"dtype", .kind = ONNX_ELEMENT_TYPE}, {"k", .kind = ONNX_INT})},
    {"IsInf", 1, 1, .import = import_is_inf,
     ACCEPTS({"detect_negative", .kind = ONNX_INT}, {"detect_positive", .kind = ONNX_INT})},
    {"OneHot", 3, 3, .import = import_one_hot, ACCEPTS({"axis", .kind = ONNX_INT})},
    {"Trilu", 1, 2, .import = import_trilu, ACCEPTS({"upper", .kind = ONNX_INT})},
    {0},
};
