#include "codegen/source/translator.h"

#include "ir/access.h"

#include <assert.h>
#include <string.h>

void translator_close(Translator *t) {
  for (int i = 0; i < t->copies.count; i++)
    mlirOperationDestroy(t->copies.items[i]);
}

CType c_type_of(MlirType type) {
  MlirType lane = mlirTypeIsAShaped(type) ? element_of(type) : type;
  if (mlirTypeIsAF32(lane) || mlirTypeIsAF64(lane))
    return mlirTypeIsAF32(lane) ? C_F32 : C_F64;
  int bits = bits_in_lane(lane);
  if (bits == 1)
    return mlirTypeIsAMemRef(type) ? C_U8 : C_BOOL;
  CType with_sign = bits == 8 ? C_I8 : bits == 16 ? C_I16 : bits == 32 ? C_I32 : C_I64;
  bool is_unsigned = type_is_half(lane) || (mlirTypeIsAInteger(lane) && type_is_unsigned(lane));
  return is_unsigned ? (CType)(with_sign + 1) : with_sign;
}

int bits_in_lane(MlirType type) {
  MlirType lane = lane_type(type);
  if (mlirTypeIsAIndex(lane))
    return 64;
  return (int)(mlirTypeIsAInteger(lane) ? mlirIntegerTypeGetWidth(lane)
                                        : mlirFloatTypeGetWidth(lane));
}

int lanes_in(MlirType type) {
  return mlirTypeIsAVector(type) ? (int)shape_elements(shape_of(type)) : 1;
}

const char *printed_attribute(const Translator *t, MlirOperation op, const char *name) {
  Text text = {.arena = t->code.arena};
  if (op_attribute(op, name).ptr)
    mlirAttributePrint(op_attribute(op, name), text_append_piece, &text);
  return text_string(&text);
}

NodeList lanes_of(const Translator *t, MlirValue value) {
  return *(const NodeList *)map_get(&t->values, value.ptr);
}

bool define_lanes(Translator *t, MlirValue value, NodeList lanes) {
  // An i1 is always a bool.
  for (int i = 0; bits_in_lane(value_type(value)) == 1 && i < lanes.count; i++)
    lanes.items[i] = c_convert(&t->code, lanes.items[i], C_BOOL);
  map_put(t->code.arena, &t->values, value.ptr, arena_copy(t->code.arena, &lanes, 1, sizeof lanes));
  return true;
}

NodeList repeated_lane(Translator *t, Node *lane, int count) {
  NodeList lanes = {0};
  for (int i = 0; i < count; i++)
    VEC_PUSH(t->code.arena, &lanes, lane);
  return lanes;
}

bool define_scalar(Translator *t, MlirValue value, Node *node) {
  return define_lanes(t, value, repeated_lane(t, node, 1));
}

Node *zero_of(Translator *t, MlirType type) {
  return c_is_float(c_type_of(type)) ? c_float(&t->code, c_type_of(type), 0)
                                     : c_integer(&t->code, 0);
}

void define_memory(Translator *t, MlirValue buffer, Array memory) {
  map_put(t->code.arena, &t->memories, buffer.ptr,
          arena_copy(t->code.arena, &memory, 1, sizeof memory));
}

Index index_from(Translator *t, MlirValue value) {
  const Index *applied = map_get(&t->applications, value.ptr);
  return applied ? *applied : c_index_of(&t->code, c_signed(&t->code, scalar_of(t, value), 64));
}

IndexList mapped_indices(Translator *t, MlirOperation op, const char *map, int first) {
  if (!op_attribute(op, map).ptr)
    return (IndexList){0};
  Index *inputs = ARENA_NEW(t->code.arena, Index, op_operand_count(op) - first);
  for (int i = first; i < op_operand_count(op); i++)
    inputs[i - first] = index_from(t, op_operand(op, i));
  return indices_from_map(&t->code.indices, mlirAffineMapAttrGetValue(op_attribute(op, map)),
                          inputs);
}

bool refuse_to_write(const Translator *t, MlirOperation op, const char *why) {
  return op_error(op, "cannot be written in %s%s%s", t->code.language->name, *why ? ": " : "", why);
}

bool check_type(Translator *t, MlirOperation op, MlirType type) {
  enum { MOST_LANES_OF_ANY_VALUE = 1 << 16 };
  bool is_vector = mlirTypeIsAVector(type);
  MlirType lane = is_vector || mlirTypeIsAMemRef(type) ? element_of(type) : type;
  if ((!mlirTypeIsAIndex(lane) && !element_code(lane)) ||
      (is_vector && (mlirVectorTypeIsScalable(type) || mlirShapedTypeGetRank(type) > MAX_RANK ||
                     shape_elements(shape_of(type)) > MOST_LANES_OF_ANY_VALUE)))
    return refuse_to_write(
        t, op, arena_printf(t->code.arena, "it works on %s", type_text(t->code.arena, type)));
  t->uses_f64 |= mlirTypeIsAF64(lane);
  return t->has_f64 || !t->uses_f64 ||
         op_error(op, "works on f64, but target '%s' lacks the feature 'f64'; use f32",
                  t->target->name);
}

static Node *constant_lane(Translator *t, MlirAttribute number) {
  MlirType type = mlirAttributeGetType(number);
  if (!mlirAttributeIsAFloat(number))
    return c_integer(&t->code, mlirIntegerAttrGetValueInt(number));
  uint64_t bits = float_attribute_bits(number);
  return type_is_half(type) ? c_integer(&t->code, (int64_t)bits)
                            : c_float(&t->code, c_type_of(type), bits);
}

static bool translate_constant(Translator *t, MlirOperation op) {
  MlirAttribute value = op_attribute(op, "value");
  MlirType type = value_type(op_result(op, 0));
  if (!mlirTypeIsAShaped(type))
    return define_scalar(t, op_result(op, 0), constant_lane(t, value));
  if (!mlirTypeIsAVector(type) || !mlirAttributeIsADenseElements(value))
    return refuse_to_write(t, op, "it is neither a number nor a dense vector");
  Shape shape = shape_of(type), strides = shape_strides(shape);
  NodeList lanes = {0};
  for (int i = 0; i < lanes_in(type); i++) {
    uint64_t position[MAX_RANK] = {0};
    for (int d = 0; d < shape.rank; d++)
      position[d] = (uint64_t)(i / strides.dims[d] % shape.dims[d]);
    VEC_PUSH(t->code.arena, &lanes,
             constant_lane(t, mlirElementsAttrGetValue(value, shape.rank, position)));
  }
  return define_lanes(t, op_result(op, 0), lanes);
}

static bool translate_poison(Translator *t, MlirOperation op) {
  MlirType type = value_type(op_result(op, 0));
  return mlirTypeIsAMemRef(type) ? refuse_to_write(t, op, "it is memory")
                                 : define_lanes(t, op_result(op, 0),
                                                repeated_lane(t, zero_of(t, type), lanes_in(type)));
}

static bool translate_application(Translator *t, MlirOperation op) {
  if (!op_is_scalar_arithmetic(op))
    return refuse_to_write(t, op, "its map is not linear");
  Index *index = mapped_indices(t, op, "map", 0).items;
  assert(index);
  map_put(t->code.arena, &t->applications, op_result(op, 0).ptr, index);
  return define_scalar(t, op_result(op, 0), c_index(&t->code, *index));
}

static const Translation value_translations[] = {{"arith.constant", translate_constant},
                                                 {"ub.poison", translate_poison},
                                                 {"affine.apply", translate_application},
                                                 {0}};

static bool check_types(Translator *t, MlirOperation op) {
  int operands = op_operand_count(op);
  for (int i = 0; i < operands + op_result_count(op); i++) {
    MlirValue value = i < operands ? op_operand(op, i) : op_result(op, i - operands);
    // Each of its uses is a better place for an error.
    if (!op_is(op, "loop.view") && !op_is(op, "loop.alloc") &&
        !check_type(t, op, value_type(value)))
      return false;
    if (i < operands && !map_get(&t->values, value.ptr) && !memory_of(t, value))
      return refuse_to_write(t, op, "it uses a value that has no form there");
  }
  return true;
}

static bool translate_op(Translator *t, MlirOperation op) {
  if (is_wide_arithmetic(op))
    return translate_wide_arithmetic(t, op);
  if (is_elementwise(op))
    return check_types(t, op) && translate_elementwise(t, op);
  const Translation *tables[] = {value_translations, memory_translations, control_translations,
                                 vector_translations};
  const char *name = op_name(op);
  for (int i = 0; i < COUNT_OF(tables); i++)
    for (const Translation *row = tables[i]; row->op; row++)
      if (strcmp(row->op, name) == 0)
        return check_types(t, op) && row->translate(t, op);
  bool is_math = strncmp(name, "math.", strlen("math.")) == 0 || op_is(op, "te.requantize");
  return refuse_to_write(t, op, is_math ? "run --npuc-expand-math first" : "");
}

bool translate_block(Translator *t, MlirBlock block) {
  Scratch outer = t->scratch;
  FOR_EACH_OP (op, block) {
    if (!translate_op(t, op))
      return false;
    if (t->code.indices.overflowed)
      return op_error(op, "its indices overflow");
  }
  memcpy(t->scratch.used, outer.used, sizeof outer.used);
  return true;
}
