#include "onnx/emit.h"

#include "ir/constant.h"
#include "onnx/tensor_data.h"
#include "ops/ops.h"

#include <inttypes.h>
#include <math.h>

MlirValue emit(OnnxNode *node, OpSpec spec) {
  if (node->failed)
    return NO_VALUE;
  const char *problem;
  MlirValue value = graph_build(&node->b, graph_op_in(node->b.context, spec.name), spec, &problem);
  return problem ? onnx_fail(node, "%s %s", spec.name, problem) : value;
}

MlirAttribute optional_ints(const OnnxNode *node, IntList values) {
  return values.count ? required_ints(node, values) : NO_ATTRIBUTE;
}

MlirAttribute required_ints(const OnnxNode *node, IntList values) {
  return ints_attribute(node->b.context, values.items, values.count);
}

MlirAttribute optional_flag(const OnnxNode *node, bool value) {
  return value ? mlirBoolAttrGet(node->b.context, true) : NO_ATTRIBUTE;
}

MlirAttribute float32_attribute(const OnnxNode *node, double value) {
  return mlirFloatAttrDoubleGet(node->b.context, mlirF32TypeGet(node->b.context), value);
}

MlirValue emit_constant(OnnxNode *node, MlirType type, const void *data) {
  if (node->failed)
    return NO_VALUE;
  Importer *importer = node->importer;
  if (!effort_admit_table(&importer->effort, type)) {
    importer->excess = arena_printf(
        node->arena, "node '%s' needs one table too many: " EFFORT_EXCESS, node->label);
    return onnx_fail(node, "%s", importer->excess);
  }
  MlirAttribute elements;
  const char *problem = onnx_copied_constant(node->arena, type, data, node->label, &elements);
  if (problem)
    return onnx_fail(node, "%s", problem);
  effort_note_result(&importer->effort, elements);
  return ir_tensor_constant(&node->b, elements);
}

static bool integer_holds(MlirType element, double value) {
  int bits = (int)mlirIntegerTypeGetWidth(element);
  double lowest = type_is_unsigned(element) ? 0 : -ldexp(1, bits - 1);
  return value == trunc(value) && value >= lowest && value < lowest + ldexp(1, bits) &&
         value < 0x1p63;
}

MlirValue emit_number(OnnxNode *node, MlirValue like, double value) {
  if (node->failed)
    return NO_VALUE;
  MlirType element = value_element(like), type = tensor_type((Shape){0}, element);
  bool is_float = mlirTypeIsAFloat(element);
  if (!is_float && !integer_holds(element, value))
    return onnx_fail(node, "it needs the number %g, which %s cannot hold", value,
                     onnx_type_text(node->arena, value_type(like)));
  MlirAttribute number = is_float ? mlirFloatAttrDoubleGet(node->b.context, element, value)
                                  : mlirIntegerAttrGet(element, (int64_t)value);
  return ir_tensor_constant(&node->b, mlirDenseElementsAttrSplatGet(type, number));
}

MlirValue emit_unary(OnnxNode *node, const char *name, MlirValue x) {
  return EMIT(node, name, OPERANDS(x));
}

MlirValue emit_binary(OnnxNode *node, const char *name, MlirValue x, MlirValue y) {
  return EMIT(node, name, OPERANDS(x, y));
}

MlirValue emit_with_number(OnnxNode *node, const char *name, MlirValue x, double number) {
  return emit_binary(node, name, x, emit_number(node, x, number));
}

MlirValue emit_scale(OnnxNode *node, MlirValue x, double factor) {
  return factor == 1 ? x : emit_with_number(node, "graph.mul", x, factor);
}

MlirValue emit_cast(OnnxNode *node, MlirValue x, MlirType element) {
  if (node->failed || mlirTypeEqual(value_element(x), element))
    return x;
  return EMIT(node, "graph.cast", OPERANDS(x), ATTRIBUTES({"to", mlirTypeAttrGet(element)}));
}

MlirValue emit_reshape(OnnxNode *node, MlirValue x, Shape shape) {
  if (shape_equal(shape_or_scalar(x), shape))
    return x;
  return EMIT(node, "graph.reshape", OPERANDS(x),
              ATTRIBUTES({"shape", required_ints(node, shape_list(&shape))}));
}

MlirValue emit_broadcast(OnnxNode *node, MlirValue x, IntList dims) {
  MlirValue y =
      EMIT(node, "graph.broadcast", OPERANDS(x), ATTRIBUTES({"shape", required_ints(node, dims)}));
  return y.ptr && mlirTypeEqual(value_type(x), value_type(y)) ? x : y;
}

MlirValue emit_reduce(OnnxNode *node, const char *name, MlirValue x, IntList axes, bool keepdims) {
  if (!axes.count)
    return x;
  MlirAttribute drops = mlirBoolAttrGet(node->b.context, false);
  return EMIT(node, name, OPERANDS(x),
              ATTRIBUTES({"axes", required_ints(node, axes)},
                         {"keepdims", keepdims ? NO_ATTRIBUTE : drops}));
}

Shape flattened_shape(Shape shape, int axis) {
  Shape matrix = {2, {1, 1}};
  for (int i = 0; i < shape.rank; i++)
    matrix.dims[i >= axis] *= shape.dims[i];
  return matrix;
}

MlirValue emit_per_channel(OnnxNode *node, MlirValue vector, MlirValue like, const char *role) {
  if (node->failed)
    return NO_VALUE;
  Shape shape = value_shape(like);
  if (shape.rank < 2)
    return onnx_fail(node, "the input %s has no channels", shape_text(node->arena, shape));
  if (!shape_equal(value_shape(vector), (Shape){1, {shape.dims[1]}}))
    return onnx_fail(node, "there are %" PRId64 " channels, but the %s has the shape %s",
                     shape.dims[1], role, shape_text(node->arena, value_shape(vector)));
  for (int i = 0; i < shape.rank; i++)
    if (i != 1)
      shape.dims[i] = 1;
  return emit_reshape(node, vector, shape);
}

void require_broadcasts_to(OnnxNode *node, MlirValue x, MlirValue like, const char *role) {
  Shape from = shape_or_scalar(x), to = shape_or_scalar(like);
  bool fits = from.rank <= to.rank;
  for (int i = 0; fits && i < from.rank; i++)
    fits = from.dims[i] == 1 || from.dims[i] == to.dims[to.rank - from.rank + i];
  if (!fits)
    onnx_fail(node, "the %s, %s, does not broadcast to %s", role, shape_text(node->arena, from),
              shape_text(node->arena, to));
}
