#include "ops/scalar.h"

#include <math.h>

// Any base but 0, 1 and -1 overflows 64 bits with a longer exponent.
enum { EXPONENT_BITS = 6 };

static MlirValue compare_with(Builder *b, Comparison comparison, MlirValue x, double bound) {
  return ir_compare(b, comparison, x, ir_constant_like(b, x, bound), false);
}

MlirValue scalar_divide(Builder *b, MlirType element, MlirValue x, MlirValue y) {
  if (mlirTypeIsAFloat(element))
    return ir_binary(b, "arith.divf", x, y);
  return ir_binary(b, type_is_unsigned(element) ? "arith.divui" : "arith.divsi", x, y);
}

MlirValue scalar_remainder(Builder *b, MlirType element, MlirValue x, MlirValue y, bool truncated) {
  if (mlirTypeIsAFloat(element))
    return ir_binary(b, "arith.remf", x, y);
  if (type_is_unsigned(element))
    return ir_binary(b, "arith.remui", x, y);
  MlirValue rest = ir_binary(b, "arith.remsi", x, y);
  if (truncated)
    return rest;
  MlirValue signs_differ = compare_with(b, COMPARE_LT, ir_binary(b, "arith.xori", rest, y), 0);
  MlirValue wraps = ir_binary(b, "arith.andi", signs_differ, compare_with(b, COMPARE_NE, rest, 0));
  return ir_select(b, wraps, ir_add(b, rest, y), rest);
}

static MlirValue has_bits(Builder *b, MlirValue x, int64_t mask) {
  MlirValue bits = ir_binary(b, "arith.andi", x, ir_integer(b, value_type(x), mask));
  return compare_with(b, COMPARE_NE, bits, 0);
}

// By squaring, which is exact where a float's power is not.
static MlirValue integer_power(Builder *b, MlirType element, MlirValue base,
                               MlirType exponent_element, MlirValue exponent) {
  MlirValue is_long = has_bits(b, exponent, -((int64_t)1 << EXPONENT_BITS));
  MlirValue power = ir_constant_like(b, base, 1), square = base;
  for (int bit = 0; bit < EXPONENT_BITS; bit++) {
    MlirValue takes = has_bits(b, exponent, (int64_t)1 << bit);
    if (bit) {
      square = ir_mul(b, square, square);
      takes = ir_binary(b, "arith.ori", takes, is_long);
    }
    power = ir_select(b, takes, ir_mul(b, power, square), power);
  }
  if (type_is_unsigned(exponent_element))
    return power;
  MlirValue is_negative = compare_with(b, COMPARE_LT, exponent, 0);
  MlirValue not_unit = compare_with(b, COMPARE_NE, base, 1);
  if (!type_is_unsigned(element))
    not_unit = ir_binary(b, "arith.andi", not_unit, compare_with(b, COMPARE_NE, base, -1));
  MlirValue is_fraction = ir_binary(b, "arith.andi", is_negative, not_unit);
  return ir_select(b, is_fraction, ir_constant_like(b, base, 0), power);
}

static bool is_constant(MlirValue x, int number) {
  MlirOperation definition = value_definition(x);
  if (!op_is(definition, "arith.constant"))
    return false;
  return value_is_float(x)
             ? mlirFloatAttrGetValueDouble(op_attribute(definition, "value")) == number
             : op_int(definition, "value", 0) == number;
}

MlirValue scalar_power(Builder *b, MlirType element, MlirValue base, MlirType exponent_element,
                       MlirValue exponent) {
  if (is_constant(exponent, 2))
    return ir_mul(b, base, base);
  if (is_constant(exponent, 3))
    return ir_mul(b, ir_mul(b, base, base), base);
  if (mlirTypeIsAFloat(element))
    return ir_binary(b, "math.powf", base, scalar_cast(b, exponent, exponent_element, element));
  if (!mlirTypeIsAFloat(exponent_element))
    return integer_power(b, element, base, exponent_element, exponent);
  MlirType i64 = mlirIntegerTypeGet(b->context, 64);
  MlirValue whole = scalar_cast(b, exponent, exponent_element, i64);
  MlirValue exact = integer_power(b, element, base, i64, whole);
  MlirValue real =
      ir_binary(b, "math.powf", scalar_cast(b, base, element, exponent_element), exponent);
  MlirValue is_whole =
      ir_compare(b, COMPARE_EQ, scalar_cast(b, whole, i64, exponent_element), exponent, false);
  return ir_select(b, is_whole, exact, scalar_cast(b, real, exponent_element, element));
}

// arith leaves the result open beyond the integer's range, and it must not depend on the machine.
static MlirValue float_to_integer(Builder *b, MlirValue x, MlirType to) {
  MlirType scalar = scalar_type(to);
  bool is_unsigned = type_is_unsigned(to);
  int bits = (int)mlirIntegerTypeGetWidth(to);
  double end = ldexp(1, is_unsigned ? bits : bits - 1), start = is_unsigned ? 0 : -end;
  MlirValue is_number = ir_compare(b, COMPARE_EQ, x, x, false);
  MlirValue number = ir_select(b, is_number, x, ir_constant_like(b, x, 0));
  MlirValue raised = ir_max(b, number, ir_constant_like(b, x, start), false);
  MlirValue fits = compare_with(b, COMPARE_LT, raised, end);
  MlirValue safe = ir_select(b, fits, raised, ir_constant_like(b, x, 0));
  MlirValue converted = ir_convert(b, is_unsigned ? "arith.fptoui" : "arith.fptosi", safe, scalar);
  return ir_select(b, fits, converted,
                   ir_integer(b, scalar, is_unsigned ? -1 : INT64_MAX >> (64 - bits)));
}

MlirValue scalar_cast(Builder *b, MlirValue x, MlirType from, MlirType to) {
  MlirType scalar = scalar_type(to);
  if (mlirTypeEqual(value_type(x), scalar))
    return x;
  if (type_is_half(from))
    return scalar_cast(b, ir_convert(b, "arith.extf", x, type_widened(from)), type_widened(from),
                       to);
  if (type_is_bool(to))
    return compare_with(b, COMPARE_NE, x, 0);
  bool widens = type_is_bool(from) || element_bytes(to) > element_bytes(from);
  if (mlirTypeIsAFloat(from))
    return mlirTypeIsAFloat(to) ? ir_convert(b, widens ? "arith.extf" : "arith.truncf", x, scalar)
                                : float_to_integer(b, x, to);
  if (mlirTypeIsAFloat(to))
    return ir_convert(b, type_is_unsigned(from) ? "arith.uitofp" : "arith.sitofp", x, scalar);
  if (!widens)
    return ir_convert(b, "arith.trunci", x, scalar);
  return ir_convert(b, type_is_unsigned(from) ? "arith.extui" : "arith.extsi", x, scalar);
}
