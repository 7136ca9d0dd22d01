#include "passes/frontend/raiser.h"

#include "interp/graph_chain.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static MlirType i64_type(const Raiser *r) { return mlirIntegerTypeGet(r->b.context, 64); }

static MlirValue splat(Raiser *r, Shape shape, MlirAttribute value) {
  MlirType type = tensor_type(shape, mlirAttributeGetType(value));
  return ir_tensor_constant(&r->b, mlirDenseElementsAttrSplatGet(type, value));
}

static MlirValue meaningless(Raiser *r) { return raise_number(r, i64_type(r), 0); }

MlirValue raise_error(Raiser *r, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!r->failed)
    op_error(r->op, "%s", arena_vprintf(r->b.arena, format, arguments));
  va_end(arguments);
  r->failed = true;
  return meaningless(r);
}

MlirValue raised(Raiser *r, MlirValue value) {
  MlirValue tensor = value_map_get(&r->tensors, value);
  if (!mlirTypeIsAShaped(value_type(tensor)) && constant_of(tensor).ptr)
    return raise_constant(r, constant_of(tensor));
  MlirType type = value_type(tensor);
  const char *problem = mlirTypeIsAMemRef(type) || mlirTypeIsAUnrankedMemRef(type)
                            ? "is a buffer; hand npuc the module before it is bufferised"
                            : graph_type_problem(type);
  return problem ? raise_error(r, "uses a value of type %s, which %s", type_text(r->b.arena, type),
                               problem)
                 : tensor;
}

MlirType raised_element(Raiser *r, MlirType type) {
  MlirType element = mlirTypeIsATensor(type) ? element_of(type) : type;
  if (element_code(element))
    return element;
  if (!mlirTypeIsAIndex(element))
    raise_error(r, "works on %s; the element types are " ELEMENT_TYPE_NAMES,
                type_text(r->b.arena, element));
  return i64_type(r);
}

IntList raised_array(Raiser *r, const char *name) {
  MlirAttribute array = op_attribute(r->op, name);
  IntList items = {0};
  for (intptr_t i = 0; array.ptr && i < mlirDenseArrayGetNumElements(array); i++)
    VEC_PUSH(r->b.arena, &items,
             mlirAttributeIsADenseI32Array(array) ? mlirDenseI32ArrayGetElement(array, i)
                                                  : mlirDenseI64ArrayGetElement(array, i));
  return items;
}

MlirValue raise_operator(Raiser *r, OpSpec spec) {
  if (r->failed)
    return meaningless(r);
  const char *problem;
  MlirValue value = graph_build(&r->b, graph_op_named(spec.name), spec, &problem);
  return value.ptr ? value : raise_error(r, "becomes a '%s' that %s", spec.name, problem);
}

const RaiseRow *raise_row_find(const RaiseRow *rows, MlirOperation op) {
  for (; rows->name; rows++)
    if (op_is(op, rows->name))
      return rows;
  return NULL;
}

//===--- Constants ---===//

MlirValue raise_constant(Raiser *r, MlirAttribute value) {
  MlirType type = mlirAttributeGetType(value), element = raised_element(r, type);
  if (r->failed)
    return meaningless(r);
  if (mlirTypeIsAIndex(type))
    return splat(r, (Shape){0}, int_attribute(r->b.context, mlirIntegerAttrGetValueInt(value)));
  if (!mlirTypeIsAShaped(type))
    return splat(r, (Shape){0}, value);
  bool has_indices = mlirTypeIsAIndex(element_of(type)) && mlirAttributeIsADenseElements(value) &&
                     mlirShapedTypeGetRank(type) <= MAX_RANK;
  MlirType stored = has_indices ? tensor_type(shape_of(type), element) : type;
  if (graph_type_problem(stored))
    return raise_error(r, "gives %s, which %s", type_text(r->b.arena, type),
                       graph_type_problem(stored));
  if (has_indices) {
    int64_t count = constant_is_splat(value) ? 1 : shape_elements(shape_of(type));
    value = mlirDenseElementsAttrRawBufferGet(stored, (size_t)count * sizeof(int64_t),
                                              mlirDenseElementsAttrGetRawData(value));
  }
  return ir_tensor_constant(&r->b, value);
}

MlirValue raise_number(Raiser *r, MlirType element, double value) {
  return splat(r, (Shape){0},
               mlirTypeIsAFloat(element) ? mlirFloatAttrDoubleGet(r->b.context, element, value)
                                         : mlirIntegerAttrGet(element, (int64_t)value));
}

MlirValue raise_integers(Raiser *r, Shape shape, MlirType element, const int64_t *values) {
  size_t count = (size_t)shape_elements(shape), width = (size_t)element_bytes(element);
  char *bytes = arena_alloc(r->b.arena, count + 1, width);
  for (size_t i = 0; i < count; i++)
    memcpy(bytes + (i * width), &values[i], width);
  return ir_tensor_constant(
      &r->b, mlirDenseElementsAttrRawBufferGet(tensor_type(shape, element), count * width, bytes));
}

MlirValue raise_positions(Raiser *r, int64_t count, int64_t step) {
  enum { MOST_POSITIONS = 1 << 26 };
  if (count > MOST_POSITIONS)
    return raise_error(r, "indexes by data along a dimension of more than 2^26 elements");
  int64_t *positions = ARENA_NEW(r->b.arena, int64_t, count + 1);
  for (int64_t i = 0; i < count; i++)
    positions[i] = i * step;
  return raise_integers(r, (Shape){1, {count}}, i64_type(r), positions);
}

MlirAttribute uniform_value(MlirValue tensor) {
  MlirAttribute elements = constant_of(tensor);
  return elements.ptr && constant_is_splat(elements) && shape_elements(value_shape(tensor))
             ? mlirDenseElementsAttrGetSplatValue(elements)
             : NO_ATTRIBUTE;
}

bool uniform_number(MlirValue tensor, double *number) {
  MlirAttribute value = uniform_value(tensor);
  if (!value.ptr)
    return false;
  if (mlirAttributeIsAFloat(value))
    *number = mlirFloatAttrGetValueDouble(value);
  else if (type_is_unsigned(value_element(tensor)))
    *number = (double)mlirIntegerAttrGetValueUInt(value);
  else
    *number = (double)mlirIntegerAttrGetValueInt(value);
  return true;
}

static int by_position(const void *a, const void *b) {
  MlirOperation x = *(const MlirOperation *)a, y = *(const MlirOperation *)b;
  if (op_same(x, y))
    return 0;
  return mlirOperationIsBeforeInBlock(x, y) ? -1 : 1;
}

// The operators that a value stems from, in order; false unless they start from constants.
static bool constant_chain(Arena *arena, MlirValue value, OpList *chain) {
  ValueList pending = {0};
  Map seen = {0};
  VEC_PUSH(arena, &pending, value);
  while (pending.count) {
    MlirValue next = pending.items[--pending.count];
    MlirOperation op = value_definition(next);
    if (constant_of(next).ptr || map_get(&seen, next.ptr))
      continue;
    if (!graph_op(op) || type_has_layout(value_type(next)))
      return false;
    map_put(arena, &seen, next.ptr, chain);
    VEC_PUSH(arena, chain, op);
    for (int i = 0; i < op_operand_count(op); i++)
      VEC_PUSH(arena, &pending, op_operand(op, i));
  }
  if (chain->count)
    qsort(chain->items, (size_t)chain->count, sizeof *chain->items, by_position);
  return true;
}

static IntList decode(Arena *arena, InterpTensor tensor) {
  MlirType element = element_of(tensor.type);
  int64_t width = element_bytes(element);
  uint64_t sign = type_is_unsigned(element) ? 0 : (uint64_t)1 << ((8 * width) - 1);
  IntList values = {0};
  for (int64_t i = 0; i < shape_elements(shape_of(tensor.type)); i++) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)tensor.data + (tensor.is_splat ? 0 : i * width), (size_t)width);
    VEC_PUSH(arena, &values, (int64_t)((bits ^ sign) - sign));
  }
  return values;
}

bool raised_known(Raiser *r, MlirValue tensor, IntList *values) {
  enum { MOST_ELEMENTS = 1 << 20 };
  Arena *arena = r->b.arena;
  OpList chain = {0};
  if (r->failed || mlirTypeIsAFloat(value_element(tensor)) ||
      shape_elements(value_shape(tensor)) > MOST_ELEMENTS || !constant_chain(arena, tensor, &chain))
    return false;
  InterpTensor result = {.type = value_type(tensor)};
  if (chain.count) {
    r->failed = !interp_graph_chain(chain, (ValueList){.items = &tensor, .count = 1}, &result);
  } else {
    MlirStringRef bytes = {0};
    r->failed = !constant_bytes(arena, constant_of(tensor), r->b.location, &bytes);
    result.data = bytes.data;
    result.is_splat = constant_is_splat(constant_of(tensor));
  }
  if (r->failed)
    return false;
  *values = decode(arena, result);
  if (chain.count)
    interp_free(result);
  return true;
}

IntList raised_sizes(Raiser *r, MlirValue value, int count) {
  IntList sizes = {0};
  if (raised_known(r, raised(r, value), &sizes) && sizes.count == count)
    return sizes;
  raise_error(r, "has a size or an offset that depends on data; shapes must be static");
  return (IntList){.items = ARENA_NEW(r->b.arena, int64_t, count + 1), .count = count};
}

//===--- Operators ---===//

static bool is_legal_shape(Raiser *r, Shape shape) {
  for (int d = 0; d < shape.rank; d++)
    if (shape.dims[d] < 0)
      raise_error(r, "has the negative size %" PRId64, shape.dims[d]);
  const char *problem = r->failed ? NULL : shaped_type_problem(tensor_type(shape, i64_type(r)));
  if (problem)
    raise_error(r, "needs a tensor of %s, which %s", shape_text(r->b.arena, shape), problem);
  return !r->failed;
}

static MlirAttribute shape_attribute(const Raiser *r, Shape shape) {
  return ints_attribute(r->b.context, shape.dims, shape.rank);
}

MlirValue raise_reshape(Raiser *r, MlirValue x, Shape shape) {
  if (op_is(value_definition(x), "graph.reshape") && !shape_equal(value_shape(x), shape))
    x = op_operand(value_definition(x), 0);
  if (shape_equal(value_shape(x), shape) || !is_legal_shape(r, shape))
    return x;
  if (uniform_value(x).ptr && shape_elements(shape) == shape_elements(value_shape(x)))
    return splat(r, shape, uniform_value(x));
  return RAISE(r, "graph.reshape", OPERANDS(x), ATTRIBUTES({"shape", shape_attribute(r, shape)}));
}

MlirValue raise_transpose(Raiser *r, MlirValue x, IntList order) {
  if (r->failed)
    return x;
  MlirOperation inner = value_definition(x);
  IntList before = {0}, whole = {0};
  if (op_is(inner, "graph.transpose"))
    before = attribute_ints(r->b.arena, op_attribute(inner, "perm"));
  if (before.count)
    x = op_operand(inner, 0);
  bool moves = false;
  Shape shape = {.rank = order.count};
  for (int d = 0; d < order.count; d++) {
    int64_t source = before.count ? before.items[order.items[d]] : order.items[d];
    source += source < 0 ? order.count : 0;
    VEC_PUSH(r->b.arena, &whole, source);
    moves |= source != d;
    shape.dims[d] = value_shape(x).dims[source];
  }
  if (!moves || uniform_value(x).ptr)
    return raise_reshape(r, x, shape);
  return RAISE(r, "graph.transpose", OPERANDS(x), ATTRIBUTES({"perm", raise_list(r, whole)}));
}

MlirValue raise_broadcast(Raiser *r, MlirValue x, Shape shape) {
  if (shape_equal(value_shape(x), shape) || !is_legal_shape(r, shape))
    return x;
  if (uniform_value(x).ptr)
    return splat(r, shape, uniform_value(x));
  if (shape_elements(shape) && shape_elements(shape) == shape_elements(value_shape(x)))
    return raise_reshape(r, x, shape);
  return RAISE(r, "graph.broadcast", OPERANDS(x), ATTRIBUTES({"shape", shape_attribute(r, shape)}));
}

MlirValue raise_unbroadcast(Raiser *r, MlirValue x) {
  if (op_is(value_definition(x), "graph.broadcast"))
    x = op_operand(value_definition(x), 0);
  return uniform_value(x).ptr && value_shape(x).rank ? splat(r, (Shape){0}, uniform_value(x)) : x;
}

static bool are_integers_of_one_width(MlirType a, MlirType b) {
  return mlirTypeIsAInteger(a) && mlirTypeEqual(scalar_type(a), scalar_type(b));
}

MlirValue raise_cast(Raiser *r, MlirValue x, MlirType element) {
  MlirOperation inner = value_definition(x);
  if (op_is(inner, "graph.cast") && are_integers_of_one_width(value_element(x), element) &&
      are_integers_of_one_width(value_element(op_operand(inner, 0)), element))
    x = op_operand(inner, 0);
  if (mlirTypeEqual(value_element(x), element))
    return x;
  return RAISE(r, "graph.cast", OPERANDS(x), ATTRIBUTES({"to", mlirTypeAttrGet(element)}));
}

MlirValue raise_unsigned(Raiser *r, MlirValue x) {
  MlirType element = value_element(x);
  if (!mlirTypeIsAInteger(element) || type_is_unsigned(element))
    return x;
  return raise_cast(r, x,
                    mlirIntegerTypeUnsignedGet(r->b.context, mlirIntegerTypeGetWidth(element)));
}

MlirValue raise_slice(Raiser *r, MlirValue x, const int64_t *starts, Shape sizes,
                      const int64_t *steps) {
  Shape whole = value_shape(x);
  if (!is_legal_shape(r, sizes))
    return x;
  if (!shape_elements(sizes))
    return raise_broadcast(r, raise_number(r, value_element(x), 0), sizes);
  IntList axes = {0}, firsts = {0}, ends = {0}, strides = {0};
  for (int d = 0; d < whole.rank; d++) {
    int64_t step = steps && sizes.dims[d] > 1 ? steps[d] : 1;
    __int128 last = starts[d] + ((__int128)(sizes.dims[d] - 1) * step);
    if (!step || starts[d] < 0 || starts[d] >= whole.dims[d] || last < 0 || last >= whole.dims[d])
      return raise_error(r, "has a slice that leaves dimension %d of %s", d,
                         shape_text(r->b.arena, whole));
    if (sizes.dims[d] == whole.dims[d] && step == 1)
      continue;
    int64_t end = (int64_t)last + (step > 0 ? 1 : -1);
    VEC_PUSH(r->b.arena, &axes, d);
    VEC_PUSH(r->b.arena, &firsts, starts[d]);
    VEC_PUSH(r->b.arena, &ends, end < 0 ? -whole.dims[d] - 1 : end);
    VEC_PUSH(r->b.arena, &strides, step);
  }
  if (!axes.count)
    return x;
  if (uniform_value(x).ptr)
    return splat(r, sizes, uniform_value(x));
  return RAISE(r, "graph.slice", OPERANDS(x),
               ATTRIBUTES({"starts", raise_list(r, firsts)}, {"ends", raise_list(r, ends)},
                          {"axes", raise_list(r, axes)}, {"steps", raise_list(r, strides)}));
}

MlirValue raise_pad(Raiser *r, MlirValue x, IntList pads, MlirValue value) {
  for (int i = 0; i < pads.count; i++)
    if (pads.items[i])
      return RAISE(r, "graph.pad", OPERANDS(x, raise_reshape(r, value, (Shape){0})),
                   ATTRIBUTES({"pads", raise_list(r, pads)}));
  return x;
}
