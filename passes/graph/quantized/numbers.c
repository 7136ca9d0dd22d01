#include "passes/graph/quantized/numbers.h"

#include "dialects/graph/graph.h"
#include "interp/graph_chain.h"
#include "ir/constant.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Numbers numbers_new(Arena *arena, Shape shape) {
  return (Numbers){shape, ARENA_NEW(arena, double, shape_elements(shape))};
}

Numbers numbers_scalar(Arena *arena, double value) {
  return (Numbers){.values = arena_copy(arena, &value, 1, sizeof value)};
}

//===--- Reading constants ---===//

// The operators behind a constant expression, each after its operands. False when something in it
// has a layout or is in a group.
static bool collect_chain(Arena *arena, MlirValue root, OpList *chain) {
  typedef struct {
    MlirOperation op;
    int next_operand;
  } Visit;
  VEC(Visit) path = {0};
  Map seen = {0};
  VEC_PUSH(arena, &path, (Visit){.op = value_definition(root)});
  while (path.count) {
    Visit *visit = &path.items[path.count - 1];
    if (!graph_op(visit->op) || type_has_layout(value_type(op_result(visit->op, 0))))
      return false;
    if (visit->next_operand == op_operand_count(visit->op)) {
      VEC_PUSH(arena, chain, visit->op);
      path.count--;
      continue;
    }
    MlirValue operand = op_operand(visit->op, visit->next_operand++);
    if (constant_of(operand).ptr || map_get(&seen, operand.ptr))
      continue;
    value_map_put(arena, &seen, operand, operand);
    VEC_PUSH(arena, &path, (Visit){.op = value_definition(operand)});
  }
  return true;
}

// The data is NULL when it cannot be had. It lasts as long as the arena.
static InterpTensor evaluate(Arena *arena, MlirValue value) {
  InterpTensor tensor = {.type = value_type(value)}, result;
  MlirAttribute elements = constant_of(value);
  MlirStringRef bytes;
  OpList chain = {0};
  if (!shape_elements(value_shape(value)))
    return tensor;
  if (elements.ptr) {
    tensor.is_splat = constant_is_splat(elements);
    if (constant_bytes(arena, elements, mlirValueGetLocation(value), &bytes))
      tensor.data = bytes.data;
  } else if (collect_chain(arena, value, &chain) &&
             interp_graph_chain(chain, (ValueList){.items = &value, .count = 1}, &result)) {
    tensor.data = arena_copy(arena, result.data, (size_t)shaped_type_bytes(tensor.type), 1);
    interp_free(result);
  }
  return tensor;
}

#define READ_AS(type)                                                                              \
  {                                                                                                \
    type element;                                                                                  \
    memcpy(&element, (const char *)data + ((size_t)position * sizeof element), sizeof element);    \
    return (double)element;                                                                        \
  }

static double element_at(NpucElementType code, const void *data, int64_t position) {
  switch (code) {
  case NPUC_FLOAT32:
    READ_AS(float)
  case NPUC_FLOAT64:
    READ_AS(double)
  case NPUC_INT8:
    READ_AS(int8_t)
  case NPUC_INT16:
    READ_AS(int16_t)
  case NPUC_UINT16:
    READ_AS(uint16_t)
  case NPUC_INT32:
    READ_AS(int32_t)
  case NPUC_INT64:
    READ_AS(int64_t)
  case NPUC_UINT32:
    READ_AS(uint32_t)
  default:
    READ_AS(uint8_t)
  }
}

Numbers numbers_of(Arena *arena, MlirValue constant) {
  MlirType element = element_of(value_type(constant));
  if (type_is_half(element) || (type_is_unsigned(element) && element_bytes(element) == 8))
    return (Numbers){0};
  InterpTensor tensor = evaluate(arena, constant);
  if (!tensor.data)
    return (Numbers){0};
  Numbers x = numbers_new(arena, tensor.is_splat ? (Shape){0} : value_shape(constant));
  NpucElementType code = element_code(element);
  for (int64_t i = 0, count = numbers_count(x); i < count; i++)
    x.values[i] = element_at(code, tensor.data, i);
  return numbers_compact(arena, x);
}

Numbers numbers_sum_distances(Arena *arena, MlirValue constant, int axis, Numbers zero_point) {
  Arena scratch = {0};
  InterpTensor tensor = evaluate(&scratch, constant);
  Shape shape = value_shape(constant), along = {shape.rank - axis, {shape.dims[axis]}};
  for (int d = 1; d < along.rank; d++)
    along.dims[d] = 1;
  Numbers sums = tensor.data ? numbers_new(arena, along) : (Numbers){0};
  NpucElementType code = element_code(element_of(tensor.type));
  int64_t run = shape_strides(shape).dims[axis], count = tensor.data ? shape_elements(shape) : 0;
  for (int64_t start = 0; start < count; start += run) {
    double zero = numbers_at(zero_point, shape, start);
    for (int64_t i = start; i < start + run; i++)
      sums.values[start / run % shape.dims[axis]] +=
          fabs(element_at(code, tensor.data, tensor.is_splat ? 0 : i) - zero);
  }
  arena_free(&scratch);
  return sums;
}

//===--- Arithmetic ---===//

Shape joint_shape(Shape a, Shape b) {
  if (a.rank < b.rank)
    return joint_shape(b, a);
  for (int d = 0; d < b.rank; d++)
    if (b.dims[d] != 1)
      a.dims[d + a.rank - b.rank] = b.dims[d];
  return a;
}

double numbers_at(Numbers x, Shape shape, int64_t position) {
  int64_t offset = 0, stride = 1;
  for (int d = x.shape.rank - 1, outer = shape.rank - 1; d >= 0 && outer >= 0; d--, outer--) {
    int64_t size = shape.dims[outer];
    offset += x.shape.dims[d] == 1 ? 0 : position % size * stride;
    stride *= x.shape.dims[d];
    position /= size;
  }
  return x.values[offset];
}

Numbers numbers_compact(Arena *arena, Numbers x) {
  for (int d = 0; d < x.shape.rank; d++) {
    int64_t size = x.shape.dims[d], run = shape_strides(x.shape).dims[d], count = numbers_count(x);
    bool changes = false;
    for (int64_t i = 0; i < count && !changes; i++)
      changes = i / run % size && x.values[i] != x.values[i - run];
    if (changes || size == 1)
      continue;
    const double *values = x.values;
    x.shape.dims[d] = 1;
    x = numbers_new(arena, x.shape);
    for (int64_t i = 0; i < count / size; i++)
      x.values[i] = values[(i / run * run * size) + (i % run)];
  }
  while (x.shape.rank && x.shape.dims[0] == 1)
    memmove(x.shape.dims, x.shape.dims + 1, (size_t)--x.shape.rank * sizeof *x.shape.dims);
  return x;
}

static Numbers combine(Arena *arena, Numbers a, Numbers b, bool multiplies) {
  Numbers y = numbers_new(arena, joint_shape(a.shape, b.shape));
  for (int64_t i = 0, count = numbers_count(y); i < count; i++) {
    double left = numbers_at(a, y.shape, i), right = numbers_at(b, y.shape, i);
    y.values[i] = multiplies ? left * right : left + right;
  }
  return y;
}

Numbers numbers_add(Arena *arena, Numbers a, Numbers b) { return combine(arena, a, b, false); }
Numbers numbers_mul(Arena *arena, Numbers a, Numbers b) { return combine(arena, a, b, true); }

Numbers numbers_scaled(Arena *arena, Numbers x, double factor) {
  return numbers_mul(arena, x, numbers_scalar(arena, factor));
}

double numbers_largest_magnitude(Numbers x) {
  double largest = 0;
  for (int64_t i = 0, count = numbers_count(x); i < count; i++)
    largest = isnan(x.values[i]) ? INFINITY : fmax(largest, fabs(x.values[i]));
  return largest;
}

bool numbers_all_equal(Numbers x, double value) {
  for (int64_t i = 0, count = numbers_count(x); i < count; i++)
    if (x.values[i] != value)
      return false;
  return true;
}

MlirValue numbers_constant(Builder *b, Numbers x, MlirType element) {
  size_t width = (size_t)element_bytes(element), count = (size_t)numbers_count(x);
  char *data = malloc(count * width);
  if (!data)
    abort();
  for (size_t i = 0; i < count; i++)
    memcpy(data + (i * width), &(int64_t){(int64_t)x.values[i]}, width);
  return ir_tensor_constant(
      b, constant_attribute(tensor_type(x.shape, element), "quantized", data, free, data));
}
