#include "ir/arith.h"

#include <math.h>
#include <string.h>

MlirType lane_type(MlirType type) { return mlirTypeIsAVector(type) ? element_of(type) : type; }

MlirType type_shaped_like(MlirType lane, MlirType like) {
  if (!mlirTypeIsAVector(like))
    return lane;
  Shape shape = shape_of(like);
  return mlirVectorTypeGet(shape.rank, shape.dims, lane);
}

bool value_is_float(MlirValue value) { return mlirTypeIsAFloat(lane_type(value_type(value))); }

static bool is_supported_scalar(MlirValue value) {
  MlirType type = value_type(value);
  return mlirTypeIsAIndex(type) || (element_code(type) && mlirTypeEqual(type, scalar_type(type)));
}

bool op_is_scalar_arithmetic(MlirOperation op) {
  if (op_is(op, "affine.apply"))
    return affine_map_is_linear(mlirAffineMapAttrGetValue(op_attribute(op, "map")));
  if (!op_is(op, "arith.constant") && !op_is(op, "te.requantize") && !bridge_op_is_elementwise(op))
    return false;
  for (int i = 0; i < op_operand_count(op); i++)
    if (!is_supported_scalar(op_operand(op, i)))
      return false;
  for (int i = 0; i < op_result_count(op); i++)
    if (!is_supported_scalar(op_result(op, i)))
      return false;
  return true;
}

static MlirValue splat(Builder *b, MlirType type, MlirAttribute lane) {
  MlirAttribute value = mlirTypeIsAVector(type) ? mlirDenseElementsAttrSplatGet(type, lane) : lane;
  return IR_VALUE(b, "arith.constant", RESULT(type), ATTRIBUTES({"value", value}));
}

MlirValue ir_constant(Builder *b, MlirType type, double value) {
  if (!mlirTypeIsAFloat(lane_type(type)))
    return ir_integer(b, type, (int64_t)value);
  return splat(b, type, mlirFloatAttrDoubleGet(b->context, lane_type(type), value));
}

MlirValue ir_integer(Builder *b, MlirType type, int64_t value) {
  return splat(b, type, mlirIntegerAttrGet(lane_type(type), value));
}

MlirValue ir_constant_like(Builder *b, MlirValue like, double value) {
  return ir_constant(b, value_type(like), value);
}

MlirValue ir_index(Builder *b, int64_t value) {
  return ir_integer(b, mlirIndexTypeGet(b->context), value);
}

MlirValue ir_convert(Builder *b, const char *name, MlirValue x, MlirType type) {
  return IR_VALUE(b, name, OPERANDS(x), RESULT(type));
}

uint64_t float_attribute_bits(MlirAttribute number) {
  MlirType type = mlirAttributeGetType(number);
  MlirAttribute stored = mlirDenseElementsAttrSplatGet(tensor_type((Shape){0}, type), number);
  uint64_t bits = 0;
  memcpy(&bits, mlirDenseElementsAttrGetRawData(stored), (size_t)element_bytes(type));
  return bits;
}

MlirValue ir_half_bits(Builder *b, MlirValue x) {
  MlirType type = type_shaped_like(mlirIntegerTypeGet(b->context, 16), value_type(x));
  MlirOperation definition = value_definition(x);
  if (op_is(definition, "arith.bitcast") && !value_is_float(op_operand(definition, 0)))
    return op_operand(definition, 0);
  if (op_is(definition, "arith.constant") && !mlirTypeIsAVector(type))
    return ir_integer(b, type, (int16_t)float_attribute_bits(op_attribute(definition, "value")));
  return ir_convert(b, "arith.bitcast", x, type);
}

MlirValue ir_unary(Builder *b, const char *name, MlirValue x) {
  return ir_convert(b, name, x, value_type(x));
}

MlirValue ir_binary(Builder *b, const char *name, MlirValue x, MlirValue y) {
  return IR_VALUE(b, name, OPERANDS(x, y), RESULT(value_type(x)));
}

MlirValue ir_add(Builder *b, MlirValue x, MlirValue y) {
  return ir_binary(b, value_is_float(x) ? "arith.addf" : "arith.addi", x, y);
}

MlirValue ir_sub(Builder *b, MlirValue x, MlirValue y) {
  return ir_binary(b, value_is_float(x) ? "arith.subf" : "arith.subi", x, y);
}

MlirValue ir_mul(Builder *b, MlirValue x, MlirValue y) {
  return ir_binary(b, value_is_float(x) ? "arith.mulf" : "arith.muli", x, y);
}

MlirValue ir_select(Builder *b, MlirValue condition, MlirValue if_true, MlirValue if_false) {
  return IR_VALUE(b, "arith.select", OPERANDS(condition, if_true, if_false),
                  RESULT(value_type(if_true)));
}

MlirValue ir_compare(Builder *b, Comparison comparison, MlirValue x, MlirValue y,
                     bool is_unsigned) {
  // The values of arith's CmpFPredicate and CmpIPredicate.
  static const struct {
    int64_t floats, signed_integers, unsigned_integers;
  } predicates[] = {[COMPARE_EQ] = {1, 0, 0}, [COMPARE_NE] = {13, 1, 1}, [COMPARE_LT] = {4, 2, 6},
                    [COMPARE_LE] = {5, 3, 7}, [COMPARE_GT] = {2, 4, 8},  [COMPARE_GE] = {3, 5, 9}};
  int64_t predicate = is_unsigned ? predicates[comparison].unsigned_integers
                                  : predicates[comparison].signed_integers;
  if (value_is_float(x))
    predicate = predicates[comparison].floats;
  return IR_VALUE(b, value_is_float(x) ? "arith.cmpf" : "arith.cmpi", OPERANDS(x, y),
                  RESULT(type_shaped_like(mlirIntegerTypeGet(b->context, 1), value_type(x))),
                  ATTRIBUTES({"predicate", int_attribute(b->context, predicate)}));
}

static bool is_constant_number(MlirValue value) {
  MlirOperation definition = value_definition(value);
  if (!op_is(definition, "arith.constant"))
    return false;
  MlirAttribute constant = op_attribute(definition, "value");
  return mlirAttributeIsAFloat(constant) && !isnan(mlirFloatAttrGetValueDouble(constant));
}

// arith.maximumf also orders the two zeros, at several times the cost. This form is one
// instruction on x86 when `y` is a constant, as in ReLU.
static MlirValue float_extreme(Builder *b, Comparison beats, MlirValue x, MlirValue y) {
  MlirValue extreme = ir_select(b, ir_compare(b, beats, y, x, false), y, x);
  if (is_constant_number(y))
    return extreme;
  // LLVM would merge two choices of `y` into one, and make that a branch on the data.
  MlirValue is_nan = ir_compare(b, COMPARE_NE, y, y, false);
  return ir_select(b, is_nan, ir_constant_like(b, y, NAN), extreme);
}

MlirValue ir_max(Builder *b, MlirValue x, MlirValue y, bool is_unsigned) {
  if (value_is_float(x))
    return float_extreme(b, COMPARE_GT, x, y);
  return ir_binary(b, is_unsigned ? "arith.maxui" : "arith.maxsi", x, y);
}

MlirValue ir_min(Builder *b, MlirValue x, MlirValue y, bool is_unsigned) {
  if (value_is_float(x))
    return float_extreme(b, COMPARE_LT, x, y);
  return ir_binary(b, is_unsigned ? "arith.minui" : "arith.minsi", x, y);
}

MlirValue ir_index_value(Builder *b, Index index) {
  if (index_is_constant(index))
    return ir_index(b, index.constant);
  Term first = index.terms[0];
  if (index.count == 1 && !index.constant && first.coefficient == 1 &&
      first.atom->kind == ATOM_VARIABLE)
    return first.atom->variable;
  AtomList variables = {0};
  index_variables(b->arena, index, &variables);
  ValueList operands = {0};
  for (int i = 0; i < variables.count; i++)
    VEC_PUSH(b->arena, &operands, variables.items[i]->variable);
  IndexList one = {.items = &index, .count = 1};
  MlirAffineMap map = indices_to_map(b->context, b->arena, one, variables);
  return IR_VALUE(b, "affine.apply", OPERAND_LIST(operands), RESULT(mlirIndexTypeGet(b->context)),
                  ATTRIBUTES({"map", mlirAffineMapAttrGet(map)}));
}

MlirValue ir_conditions(Builder *b, IndexList conditions) {
  MlirValue all = NO_VALUE;
  for (int i = 0; i < conditions.count; i++) {
    MlirValue value = ir_index_value(b, conditions.items[i]);
    MlirValue holds = ir_compare(b, COMPARE_GE, value, ir_index(b, 0), false);
    all = all.ptr ? ir_binary(b, "arith.andi", all, holds) : holds;
  }
  return all.ptr ? all : ir_integer(b, mlirIntegerTypeGet(b->context, 1), 1);
}
