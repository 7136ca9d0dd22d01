// Operators whose results do not depend on any tensor's elements at run time.
#include "ir/constant.h"
#include "onnx/bounded.h"
#include "onnx/indices.h"
#include "onnx/narrow.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"
#include "support/integer.h"

static MlirValue tensor_attribute(OnnxNode *node, const char *name) {
  MlirAttribute elements;
  const char *problem = onnx_tensor_constant(&node->importer->files, node->b.context,
                                             onnx_attribute(node, name)->t, node->label, &elements);
  return problem ? onnx_fail(node, "%s", problem) : ir_tensor_constant(&node->b, elements);
}

static MlirValue float32_constant(OnnxNode *node, Shape shape, const float *values) {
  return emit_constant(node, tensor_type(shape, mlirF32TypeGet(node->b.context)), values);
}

static MlirValue import_constant(OnnxNode *node) {
  if (node->proto->n_attribute != 1)
    return onnx_fail(node, "it needs exactly one value, and has %zu", node->proto->n_attribute);
  const AttributeProto *value = node->proto->attribute[0];
  switch (value->type) {
  case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT:
    return float32_constant(node, (Shape){0}, &value->f);
  case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS:
    return float32_constant(node, (Shape){1, {(int64_t)value->n_floats}}, value->floats);
  case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT:
    return emit_int_table(node, (Shape){0}, &value->i);
  case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS:
    return emit_int_table(node, (Shape){1, {(int64_t)value->n_ints}}, value->ints);
  default:
    return with_narrow_type(node->importer, &node->b, tensor_attribute(node, "value"),
                            narrow_type(value->t->data_type));
  }
}

static MlirValue import_constant_of_shape(OnnxNode *node) {
  MlirValue value = onnx_attribute(node, "value") ? tensor_attribute(node, "value")
                                                  : float32_constant(node, (Shape){0}, &(float){0});
  if (shape_elements(shape_or_scalar(value)) != 1)
    return onnx_fail(node, "its value must have one element");
  IntList dims = onnx_input_ints(node, 0, "shape");
  if (node->failed)
    return NO_VALUE;
  MlirType type;
  const char *problem =
      onnx_tensor_type(node->arena, dims.items, (size_t)dims.count, value_element(value), &type);
  if (problem)
    return onnx_fail(node, "%s", problem);
  if (!shape_elements(shape_of(type)))
    return emit_constant(node, type, NULL);
  MlirAttribute element = mlirDenseElementsAttrGetSplatValue(constant_of(value));
  const AttributeProto *given = onnx_attribute(node, "value");
  return with_narrow_type(
      node->importer, &node->b,
      ir_tensor_constant(&node->b, mlirDenseElementsAttrSplatGet(type, element)),
      given ? narrow_type(given->t->data_type) : NULL);
}

static int64_t clamped_axis(int64_t axis, int rank) {
  return min_i64(max_i64(axis < 0 ? axis + rank : axis, 0), rank);
}

static MlirValue import_shape(OnnxNode *node) {
  Shape shape = value_shape(onnx_input(node, 0));
  int64_t start = clamped_axis(onnx_int(node, "start", 0), shape.rank);
  int64_t end = clamped_axis(onnx_int(node, "end", shape.rank), shape.rank);
  return emit_size_list(node, onnx_input(node, 0), (int)start, (int)end);
}

static MlirValue import_size(OnnxNode *node) {
  Shape shape = value_shape(onnx_input(node, 0));
  Bounds bounds = bounds_of(node->importer, onnx_input(node, 0));
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = bounds.sizes[d] ? 1 : shape.dims[d];
  MlirValue count = emit_int_table(node, (Shape){0}, &(int64_t){shape_elements(shape)});
  for (int d = 0; d < shape.rank; d++)
    count = bounds.sizes[d] ? emit_mul(node, count, bounds.sizes[d]->count) : count;
  return count;
}

const OnnxOperator onnx_constant_operators[] = {
    {"Constant", 0, 0, .import = import_constant,
     ACCEPTS({"value", .kind = ONNX_TENSOR}, {"value_float", .kind = ONNX_FLOAT},
             {"value_floats", .kind = ONNX_FLOATS}, {"value_int", .kind = ONNX_INT},
             {"value_ints", .kind = ONNX_INTS})},
    {"ConstantOfShape", 1, 1, .import = import_constant_of_shape,
     ACCEPTS({"value", .kind = ONNX_TENSOR})},
    {"Shape", 1, 1, .import = import_shape,
     ACCEPTS({"start", .kind = ONNX_INT}, {"end", .kind = ONNX_INT})},
    {"Size", 1, 1, .import = import_size},
    {0},
};
