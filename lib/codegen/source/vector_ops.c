// The ops that make vectors and rearrange their lanes. Few of them leave any code.
#include "codegen/source/translator.h"

#include <assert.h>
#include <string.h>

static Shape vector_shape(MlirValue value) {
  return mlirTypeIsAVector(value_type(value)) ? value_shape(value) : (Shape){0};
}

static int64_t digit_of(Shape shape, int lane, int dimension) {
  assert(dimension >= 0);
  return lane / shape_strides(shape).dims[dimension] % shape.dims[dimension];
}

// Of an array attribute of either kind.
static IntList numbers_of(const Translator *t, MlirOperation op, const char *name) {
  MlirAttribute array = op_attribute(op, name);
  if (!mlirAttributeIsADenseI64Array(array))
    return attribute_ints(t->code.arena, array);
  IntList numbers = {0};
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(array); i++)
    VEC_PUSH(t->code.arena, &numbers, mlirDenseI64ArrayGetElement(array, i));
  return numbers;
}

static NodeList joined_operands(const Translator *t, MlirOperation op) {
  NodeList all = {0};
  for (int i = 0; i < op_operand_count(op); i++) {
    NodeList lanes = lanes_of(t, op_operand(op, i));
    for (int k = 0; k < lanes.count; k++)
      VEC_PUSH(t->code.arena, &all, lanes.items[k]);
  }
  return all;
}

// The lanes keep their order, and are dealt out to the results.
static bool translate_regrouping(Translator *t, MlirOperation op) {
  Node **next = joined_operands(t, op).items;
  for (int i = 0; i < op_result_count(op); i++) {
    int count = lanes_in(value_type(op_result(op, i)));
    define_lanes(t, op_result(op, i), (NodeList){next, count, count});
    next += count;
  }
  return true;
}

// The lane of the joined operands that a lane of a result is. Negative when it may be anything.
static int64_t source_lane(const Translator *t, MlirOperation op, int result, int lane) {
  Shape from = vector_shape(op_operand(op, 0)), to = vector_shape(op_result(op, result));
  Shape strides = shape_strides(from);
  if (op_is(op, "vector.interleave"))
    return (lane / 2) + (lane % 2 * shape_elements(from));
  if (op_is(op, "vector.deinterleave"))
    return (2 * (int64_t)lane) + result;
  if (op_is(op, "vector.shuffle")) {
    int64_t row = from.rank ? strides.dims[0] : 1;
    return (numbers_of(t, op, "mask").items[lane / row] * row) + (lane % row);
  }
  IntList order = op_is(op, "vector.transpose") ? numbers_of(t, op, "permutation") : (IntList){0};
  IntList offsets =
      op_is(op, "vector.extract_strided_slice") ? numbers_of(t, op, "offsets") : (IntList){0};
  int64_t source = 0;
  for (int d = to.rank - from.rank; d < to.rank; d++) {
    int64_t own = order.count ? order.items[d] : d - (to.rank - from.rank);
    int64_t digit = digit_of(to, lane, d) + (d < offsets.count ? offsets.items[d] : 0);
    source += from.dims[own] > 1 ? digit * strides.dims[own] : 0;
  }
  return source;
}

static bool translate_rearrangement(Translator *t, MlirOperation op) {
  NodeList all = joined_operands(t, op);
  for (int result = 0; result < op_result_count(op); result++) {
    NodeList lanes = {0};
    for (int i = 0; i < lanes_in(value_type(op_result(op, result))); i++) {
      int64_t source = source_lane(t, op, result, i);
      VEC_PUSH(t->code.arena, &lanes, all.items[source < 0 ? 0 : source]);
    }
    define_lanes(t, op_result(op, result), lanes);
  }
  return true;
}

// The first lane that an extract or an insert names. Its operands from `next` on are positions.
static Node *named_lane(Translator *t, MlirOperation op, MlirValue vector, int next) {
  IntList position = numbers_of(t, op, "static_position");
  Shape strides = shape_strides(vector_shape(vector));
  Index lane = {0};
  for (int d = 0; d < position.count; d++) {
    Index digit = position.items[d] == OPEN_EXTENT ? index_from(t, op_operand(op, next++))
                                                   : index_constant(position.items[d]);
    lane = index_scale_add(&t->code.indices, digit, strides.dims[d], lane);
  }
  return c_index(&t->code, lane);
}

static Node *if_lane_is(Translator *t, MlirOperation op, Node *named, int lane, Node *x, Node *y) {
  Node *is_named = c_compare(&t->code, COMPARE_EQ, named, c_integer(&t->code, lane));
  return c_choose(&t->code, is_named, x, y, bits_in_lane(value_type(op_result(op, 0))));
}

static bool translate_extract(Translator *t, MlirOperation op) {
  NodeList from = lanes_of(t, op_operand(op, 0)), lanes = {0};
  Node *first = named_lane(t, op, op_operand(op, 0), 1);
  int count = lanes_in(value_type(op_result(op, 0)));
  for (int i = 0; i < count; i++) {
    Node *lane = from.items[i];
    for (int start = count; start < from.count; start += count)
      lane = if_lane_is(t, op, first, start, from.items[start + i], lane);
    VEC_PUSH(t->code.arena, &lanes, lane);
  }
  return define_lanes(t, op_result(op, 0), lanes);
}

static bool translate_insert(Translator *t, MlirOperation op) {
  NodeList part = lanes_of(t, op_operand(op, 0)), into = lanes_of(t, op_operand(op, 1)),
           lanes = {0};
  Node *first = named_lane(t, op, op_operand(op, 1), 2);
  for (int i = 0; i < into.count; i++)
    VEC_PUSH(
        t->code.arena, &lanes,
        if_lane_is(t, op, first, i - (i % part.count), part.items[i % part.count], into.items[i]));
  return define_lanes(t, op_result(op, 0), lanes);
}

static bool translate_insert_slice(Translator *t, MlirOperation op) {
  Shape part = vector_shape(op_operand(op, 0)), whole = vector_shape(op_operand(op, 1));
  IntList offsets = numbers_of(t, op, "offsets");
  NodeList all = joined_operands(t, op);
  assert(all.items);
  int count = (int)shape_elements(part), missing = whole.rank - part.rank;
  for (int i = 0; i < count; i++) {
    int64_t lane = 0;
    for (int d = 0; d < whole.rank; d++)
      lane = (lane * whole.dims[d]) + offsets.items[d] +
             (d < missing ? 0 : digit_of(part, i, d - missing));
    all.items[count + lane] = all.items[i];
  }
  return define_lanes(t, op_result(op, 0),
                      (NodeList){.items = all.items + count, .count = all.count - count});
}

static bool translate_step(Translator *t, MlirOperation op) {
  NodeList lanes = {0};
  for (int i = 0; i < lanes_in(value_type(op_result(op, 0))); i++)
    VEC_PUSH(t->code.arena, &lanes, c_integer(&t->code, i));
  return define_lanes(t, op_result(op, 0), lanes);
}

static bool translate_mask(Translator *t, MlirOperation op) {
  Shape shape = vector_shape(op_result(op, 0));
  if (!shape.rank)
    shape = (Shape){1, {1}};
  IntList sizes = op_operand_count(op) ? (IntList){0} : numbers_of(t, op, "mask_dim_sizes");
  NodeList lanes = {0};
  for (int i = 0; i < shape_elements(shape); i++) {
    IndexList conditions = {0};
    for (int d = 0; d < shape.rank; d++) {
      Index size = sizes.count ? index_constant(sizes.items[d]) : index_from(t, op_operand(op, d));
      VEC_PUSH(t->code.arena, &conditions,
               index_at_least(&t->code.indices, size, digit_of(shape, i, d) + 1));
    }
    VEC_PUSH(t->code.arena, &lanes, c_conditions(&t->code, conditions));
  }
  return define_lanes(t, op_result(op, 0), lanes);
}

// In order, starting with the accumulator if there is one.
static bool translate_reduction(Translator *t, MlirOperation op) {
  Arena *arena = t->code.arena;
  MlirType type = value_type(op_result(op, 0));
  const char *kind = strchr(printed_attribute(t, op, "kind"), '<') + 1;
  int length = (int)strcspn(kind, ">");
  const char *suffix = length > (int)strlen("add") ? "" : mlirTypeIsAFloat(type) ? "f" : "i";
  const char *name = arena_printf(arena, "arith.%.*s%s", length, kind, suffix);
  NodeList lanes = lanes_of(t, op_operand(op, 0));
  bool has_start = op_operand_count(op) > 1;
  Node *total = has_start ? scalar_of(t, op_operand(op, 1)) : lanes.items[0];
  for (int i = !has_start; total && i < lanes.count; i++)
    total = combine_lanes(t, name, type, total, lanes.items[i]);
  if (!total || type_is_half(type))
    return refuse_to_write(
        t, op, arena_printf(arena, "it needs '%s' of %s", name, type_text(arena, type)));
  return define_scalar(t, op_result(op, 0), total);
}

// The first lane holds the lowest bits.
static bool translate_bitcast(Translator *t, MlirOperation op) {
  Code *code = &t->code;
  MlirType type = value_type(op_result(op, 0));
  int from = bits_in_lane(value_type(op_operand(op, 0))), to = bits_in_lane(type);
  NodeList sources = lanes_of(t, op_operand(op, 0)), lanes = {0};
  for (int i = 0; i < lanes_in(type); i++) {
    Node *bits = c_integer(code, 0);
    for (int at = i * to; at < (i + 1) * to; at += from) {
      Node *part = c_unsigned(code, c_to_bits(code, sources.items[at / from]), from);
      part = c_shift_right(code, part, c_integer(code, at % from), from);
      part = c_shift_left(code, part, c_integer(code, at % to), to);
      bits = at % to ? c_bitwise(code, '|', bits, part, to) : part;
    }
    VEC_PUSH(code->arena, &lanes, c_from_bits(code, bits, c_type_of(type)));
  }
  return define_lanes(t, op_result(op, 0), lanes);
}

const Translation vector_translations[] = {
    {"vector.broadcast", translate_rearrangement},
    {"vector.shuffle", translate_rearrangement},
    {"vector.transpose", translate_rearrangement},
    {"vector.interleave", translate_rearrangement},
    {"vector.deinterleave", translate_rearrangement},
    {"vector.extract_strided_slice", translate_rearrangement},
    {"vector.shape_cast", translate_regrouping},
    {"vector.from_elements", translate_regrouping},
    {"vector.to_elements", translate_regrouping},
    {"vector.extract", translate_extract},
    {"vector.insert", translate_insert},
    {"vector.insert_strided_slice", translate_insert_slice},
    {"vector.step", translate_step},
    {"vector.create_mask", translate_mask},
    {"vector.constant_mask", translate_mask},
    {"vector.reduction", translate_reduction},
    {"vector.bitcast", translate_bitcast},
    {0},
};
