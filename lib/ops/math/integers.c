// Gives a result to the integer ops that LLVM leaves undefined for some operands, and spells out
// te.requantize.
#include "dialects/te/requantize.h"
#include "ops/math/expansion.h"

#include <math.h>

static int bits_of(MlirValue value) {
  MlirType lane = lane_type(value_type(value));
  return mlirTypeIsAIndex(lane) ? 64 : (int)mlirIntegerTypeGetWidth(lane);
}

static bool is_constant(MlirValue value, int64_t *constant) {
  MlirAttribute lane;
  if (!constant_lane_of(value, &lane))
    return false;
  *constant = mlirIntegerAttrGetValueInt(lane);
  return true;
}

static bool is_safe_divisor(MlirValue y, bool is_signed) {
  int64_t divisor;
  return bits_of(y) > 1 && is_constant(y, &divisor) && divisor != 0 &&
         (!is_signed || divisor != -1);
}

// One in place of a divisor that could trap.
static MlirValue safe_divisor(Builder *b, MlirValue y, bool is_signed) {
  if (is_safe_divisor(y, is_signed))
    return y;
  MlirValue traps = is(b, y, COMPARE_EQ, 0);
  if (is_signed)
    traps = either(b, traps, is(b, y, COMPARE_EQ, -1));
  return except(b, y, traps, 1);
}

static MlirValue quotient(Builder *b, MlirValue x, MlirValue y, bool is_signed) {
  // A single bit has no safe signed divisor: its one is minus one.
  if (bits_of(x) == 1)
    return both(b, x, y);
  MlirValue result =
      ir_binary(b, is_signed ? "arith.divsi" : "arith.divui", x, safe_divisor(b, y, is_signed));
  if (is_safe_divisor(y, is_signed))
    return result;
  if (is_signed) {
    MlirValue negated = ir_sub(b, ir_constant_like(b, x, 0), x);
    result = ir_select(b, is(b, y, COMPARE_EQ, -1), negated, result);
  }
  return except(b, result, is(b, y, COMPARE_EQ, 0), 0);
}

static MlirValue rest(Builder *b, MlirValue x, MlirValue y, bool is_signed) {
  if (bits_of(x) == 1)
    return ir_constant_like(b, x, 0);
  return ir_binary(b, is_signed ? "arith.remsi" : "arith.remui", x, safe_divisor(b, y, is_signed));
}

static MlirValue divsi(Builder *b, MlirValue x, MlirValue y) {
  return is_safe_divisor(y, true) ? NO_VALUE : quotient(b, x, y, true);
}

static MlirValue divui(Builder *b, MlirValue x, MlirValue y) {
  return is_safe_divisor(y, false) ? NO_VALUE : quotient(b, x, y, false);
}

static MlirValue remsi(Builder *b, MlirValue x, MlirValue y) {
  return is_safe_divisor(y, true) ? NO_VALUE : rest(b, x, y, true);
}

static MlirValue remui(Builder *b, MlirValue x, MlirValue y) {
  return is_safe_divisor(y, false) ? NO_VALUE : rest(b, x, y, false);
}

// The quotient, rounded in the direction of `step`, which is 1 or -1.
static MlirValue rounded_quotient(Builder *b, MlirValue x, MlirValue y, bool is_signed, int step) {
  MlirValue truncated = quotient(b, x, y, is_signed);
  MlirValue moves = is(b, rest(b, x, y, is_signed), COMPARE_NE, 0);
  if (is_signed) {
    MlirValue sign = ir_binary(b, "arith.xori", x, y);
    moves = both(b, moves, is(b, sign, step < 0 ? COMPARE_LT : COMPARE_GE, 0));
  }
  return ir_select(b, moves, plus(b, truncated, step), truncated);
}

static MlirValue floordivsi(Builder *b, MlirValue x, MlirValue y) {
  return rounded_quotient(b, x, y, true, -1);
}

static MlirValue ceildivsi(Builder *b, MlirValue x, MlirValue y) {
  return rounded_quotient(b, x, y, true, 1);
}

static MlirValue ceildivui(Builder *b, MlirValue x, MlirValue y) {
  return rounded_quotient(b, x, y, false, 1);
}

static MlirValue shift(Builder *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0), amount = op_operand(op, 1);
  int64_t constant;
  if (is_constant(amount, &constant) && constant >= 0 && constant < bits_of(x))
    return NO_VALUE;
  MlirValue limited = with_integer(b, "arith.minui", amount, bits_of(x) - 1);
  MlirValue shifted = ir_binary(b, op_name(op), x, limited);
  if (op_is(op, "arith.shrsi"))
    return shifted;
  return except(b, shifted, ir_compare(b, COMPARE_NE, amount, limited, false), 0);
}

static MlirValue saturate(Builder *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType type = value_type(op_result(op, 0));
  bool is_signed = op_is(op, "arith.fptosi");
  int bits = bits_of(op_result(op, 0));
  // The ends of the open interval in which a conversion is defined. Both are exact as floats.
  double high = ldexp(1, bits - is_signed), low = is_signed ? -high : 0;
  int64_t largest = is_signed ? INT64_MAX >> (64 - bits) : -1;

  MlirValue below_high = is(b, x, COMPARE_LT, high);
  MlirValue fits = both(b, below_high, is(b, x, COMPARE_GT, low));
  MlirValue safe = ir_select(b, fits, x, ir_constant_like(b, x, 0));
  MlirValue result = ir_convert(b, op_name(op), safe, type);
  MlirValue too_high = is(b, x, COMPARE_GE, high);
  result = ir_select(b, too_high, ir_integer(b, type, largest), result);
  return is_signed ? except(b, result, is(b, x, COMPARE_LE, low), low) : result;
}

// By squaring. A negative exponent gives 0, unless the base is 1 or -1.
static MlirValue power(Builder *b, MlirValue x, MlirValue n) {
  MlirValue result = ir_constant_like(b, x, 1), square = x;
  for (int bit = 0; bit < bits_of(n); bit++) {
    MlirValue takes = with_integer(b, "arith.andi", with_integer(b, "arith.shrui", n, bit), 1);
    takes = is(b, takes, COMPARE_NE, 0);
    result = ir_select(b, takes, ir_mul(b, result, square), result);
    square = ir_mul(b, square, square);
  }
  MlirValue vanishes = is(b, n, COMPARE_LT, 0);
  vanishes = both(b, vanishes, is(b, x, COMPARE_NE, 1));
  return except(b, result, both(b, vanishes, is(b, x, COMPARE_NE, -1)), 0);
}

static MlirValue clamped(Builder *b, MlirValue x, int64_t low, int64_t high) {
  return with_integer(b, "arith.minsi", with_integer(b, "arith.maxsi", x, low), high);
}

static MlirValue requantize(Builder *b, MlirOperation op) {
  MlirType wide = mlirIntegerTypeGet(b->context, 64);
  OutputRange range = output_range_of(op);
  MlirValue sum =
      ir_convert(b, "arith.extsi", ir_add(b, op_operand(op, 0), op_operand(op, 1)), wide);
  MlirValue product = ir_mul(b, sum, ir_convert(b, "arith.extsi", op_operand(op, 2), wide));
  MlirValue amount =
      ir_convert(b, "arith.extui", clamped(b, op_operand(op, 3), 0, REQUANTIZE_MAX_SHIFT), wide);
  MlirValue unit = ir_binary(b, "arith.shli", ir_integer(b, wide, 1), amount);
  MlirValue raised = ir_add(b, product, with_integer(b, "arith.shrui", unit, 1));
  MlirValue y = plus(b, ir_binary(b, "arith.shrsi", raised, amount), (double)range.zero_point);
  return ir_convert(b, "arith.trunci", clamped(b, y, range.min, range.max),
                    value_type(op_result(op, 0)));
}

const Expansion integer_expansions[] = {
    {"math.ipowi", .binary = power},
    {"arith.divsi", .binary = divsi},
    {"arith.divui", .binary = divui},
    {"arith.remsi", .binary = remsi},
    {"arith.remui", .binary = remui},
    {"arith.floordivsi", .binary = floordivsi},
    {"arith.ceildivsi", .binary = ceildivsi},
    {"arith.ceildivui", .binary = ceildivui},
    {"arith.shli", .rewrite = shift},
    {"arith.shrui", .rewrite = shift},
    {"arith.shrsi", .rewrite = shift},
    {"arith.fptosi", .rewrite = saturate},
    {"arith.fptoui", .rewrite = saturate},
    {"te.requantize", .rewrite = requantize},
    {0},
};
