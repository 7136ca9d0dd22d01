// Range, whose inputs decide its shape, so that its result is a constant, or one plus its start.
#include "ir/constant.h"
#include "onnx/checks.h"
#include "onnx/indices.h"
#include "onnx/offsets.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"

#include <math.h>

enum { START, LIMIT, DELTA, BOUND_COUNT };

// The elements are held in memory while the model is compiled.

static MlirValue refuse_zero_delta(OnnxNode *node) { return onnx_fail(node, "its delta is 0"); }

static MlirValue refuse_length(OnnxNode *node) {
  return onnx_fail(node, "it must have a finite length of at most %d elements", MAX_TABLE_LENGTH);
}

// `values` are 64-bit numbers of the type `wide`.
static MlirValue emit_list(OnnxNode *node, MlirType wide, int64_t length, const void *values) {
  MlirValue list = emit_constant(node, tensor_type((Shape){1, {length}}, wide), values);
  return emit_cast(node, list, value_element(onnx_input(node, START)));
}

static MlirValue range_of_numbers(OnnxNode *node, const int64_t *numbers) {
  if (!numbers[DELTA])
    return refuse_zero_delta(node);
  // Unsigned, since the distance between two int64 values need not be one.
  uint64_t start = (uint64_t)numbers[START], limit = (uint64_t)numbers[LIMIT];
  uint64_t delta = (uint64_t)numbers[DELTA], length = 0;
  if (numbers[DELTA] > 0 && numbers[START] < numbers[LIMIT])
    length = ((limit - start - 1) / delta) + 1;
  else if (numbers[DELTA] < 0 && numbers[START] > numbers[LIMIT])
    length = ((start - limit - 1) / -delta) + 1;
  if (length > MAX_TABLE_LENGTH)
    return refuse_length(node);
  uint64_t *values = ARENA_NEW(node->arena, uint64_t, length);
  for (uint64_t i = 0; i < length; i++)
    values[i] = start + (i * delta);
  return emit_list(node, mlirIntegerTypeGet(node->b.context, 64), (int64_t)length, values);
}

static MlirValue integer_range(OnnxNode *node, const MlirValue *bounds) {
  int64_t numbers[BOUND_COUNT];
  for (int i = 0; i < BOUND_COUNT; i++) {
    IntList number = constant_ints(node, bounds[i]);
    if (!number.count)
      return NO_VALUE;
    numbers[i] = number.items[0];
  }
  return range_of_numbers(node, numbers);
}

// For a limit that lies a known distance from a start that only a run knows.
static MlirValue moving_range(OnnxNode *node, int64_t distance) {
  MlirValue delta = onnx_input_constant(node, DELTA, "delta");
  IntList step = delta.ptr ? constant_ints(node, delta) : (IntList){0};
  if (!step.count)
    return NO_VALUE;
  MlirValue start = emit_reshape(node, onnx_input(node, START), (Shape){0});
  MlirValue limit = emit_reshape(node, onnx_input(node, LIMIT), (Shape){0});
  MlirValue is_in_order =
      emit_binary(node, distance < 0 ? "graph.greater" : "graph.less_or_equal", start, limit);
  emit_requirement(node, is_in_order, emit_as_int64(node, start),
                   "its start must be one whose limit does not overflow");
  return emit_add(node, start, range_of_numbers(node, (int64_t[]){0, distance, step.items[0]}));
}

// A constant of one element is never a resource.
static double float_of(MlirValue constant) {
  MlirAttribute element = mlirDenseElementsAttrGetSplatValue(constant_of(constant));
  return mlirFloatAttrGetValueDouble(element);
}

static MlirValue float_range(OnnxNode *node, const MlirValue *bounds) {
  double start = float_of(bounds[START]), delta = float_of(bounds[DELTA]);
  if (delta == 0)
    return refuse_zero_delta(node);
  double length = ceil((float_of(bounds[LIMIT]) - start) / delta);
  if (isnan(length) || length > MAX_TABLE_LENGTH)
    return refuse_length(node);
  int64_t count = length > 0 ? (int64_t)length : 0;
  double *values = ARENA_NEW(node->arena, double, count);
  for (int64_t i = 0; i < count; i++)
    values[i] = start + ((double)i * delta);
  return emit_list(node, mlirF64TypeGet(node->b.context), count, values);
}

static MlirValue import_range(OnnxNode *node) {
  static const char *const roles[] = {"start", "limit", "delta"};
  MlirType element = value_element(onnx_input(node, START));
  if (type_is_unsigned(element) || element_bytes(element) == 1)
    return onnx_fail(node, "its inputs must be floats, or signed integers of 16 bits or more");
  for (int i = 0; i < BOUND_COUNT; i++) {
    MlirValue input = onnx_input(node, i);
    if (shape_elements(value_shape(input)) != 1 || !mlirTypeEqual(value_element(input), element))
      return onnx_fail(node, "its inputs must be scalars of one type, and its %s is %s", roles[i],
                       onnx_type_text(node->arena, value_type(input)));
  }
  int64_t distance;
  if (!mlirTypeIsAFloat(element) &&
      offset_distance(offset_value(node, onnx_input(node, START), 0),
                      offset_value(node, onnx_input(node, LIMIT), 0), &distance))
    return moving_range(node, distance);
  MlirValue bounds[BOUND_COUNT];
  for (int i = 0; i < BOUND_COUNT; i++)
    bounds[i] = onnx_input_constant(node, i, roles[i]);
  if (node->failed)
    return NO_VALUE;
  return mlirTypeIsAFloat(element) ? float_range(node, bounds) : integer_range(node, bounds);
}

const OnnxOperator onnx_range_operators[] = {
    {"Range", 3, 3, .import = import_range, .since = 11},
    {0},
};
