// The exact remainder of floats, in a fixed number of steps.
#include "ops/math/floats.h"

// Long division. A digit of the quotient times the 24 bits of the divisor is exact in f64, and the
// digits together span the 277 binades of f32.
static MlirValue narrow_remainder(Builder *b, MlirValue x, MlirValue y) {
  enum { DIGIT_BITS = 28, DIGITS = 10 };
  MlirValue dividend = magnitude(b, x), divisor = magnitude(b, y);
  MlirValue rest = widen(b, dividend), wide_divisor = widen(b, divisor);
  for (int place = DIGITS - 1; place >= 0; place--) {
    MlirValue unit = times(b, wide_divisor, ldexp(1, place * DIGIT_BITS));
    MlirValue digit = ir_unary(b, "math.trunc", divide(b, rest, unit));
    rest = ir_sub(b, rest, ir_mul(b, digit, unit));
  }
  MlirValue result = with_sign_of(b, narrow(b, rest), x);
  return ir_select(b, ir_compare(b, COMPARE_LT, dividend, divisor, false), x, result);
}

// The number digits * 2^(exponent - 1075), both as i64.
typedef struct {
  MlirValue digits, exponent;
} Scaled;

static Scaled take_apart(Builder *b, MlirValue size) {
  MlirValue bits = to_bits(b, size);
  MlirValue exponent = with_integer(b, "arith.shrui", bits, fraction_bits(size));
  exponent = with_integer(b, "arith.maxsi", exponent, 1);
  MlirValue above = with_integer(b, "arith.shli", plus(b, exponent, -1), fraction_bits(size));
  return (Scaled){ir_sub(b, bits, above), exponent};
}

static MlirValue as_f64(Builder *b, MlirValue integer) {
  return convert(b, "arith.sitofp", integer, mlirF64TypeGet(b->context));
}

// x * y less a multiple of the modulus, in (0, 16 * modulus), for factors below a modulus of 53
// bits. Floats give the quotient to within 4, so the difference fits although the products wrap.
static MlirValue reduced_product(Builder *b, MlirValue x, MlirValue y, MlirValue modulus) {
  MlirValue estimate = as_f64(b, x);
  estimate = ir_mul(b, estimate, as_f64(b, y));
  estimate = divide(b, estimate, as_f64(b, modulus));
  MlirValue quotient = plus(b, to_integer(b, "arith.fptosi", estimate, 64), -8);
  MlirValue product = ir_mul(b, x, y);
  return ir_sub(b, product, ir_mul(b, quotient, modulus));
}

// Two to the difference of the exponents, modulo the divisor's digits, comes from squaring.
static MlirValue wide_remainder(Builder *b, MlirValue x, MlirValue y) {
  enum { EXPONENT_BITS = 11 };
  MlirValue dividend = magnitude(b, x), divisor = magnitude(b, y);
  Scaled top = take_apart(b, dividend), bottom = take_apart(b, divisor);
  MlirValue modulus = with_integer(b, "arith.maxsi", bottom.digits, 1);
  MlirValue distance = ir_sub(b, top.exponent, bottom.exponent);
  MlirValue power = ir_constant_like(b, modulus, 1);
  for (int bit = EXPONENT_BITS - 1; bit >= 0; bit--) {
    MlirValue doubles =
        with_integer(b, "arith.andi", with_integer(b, "arith.shrui", distance, bit), 1);
    power = ir_binary(b, "arith.shli", reduced_product(b, power, power, modulus), doubles);
    power = ir_binary(b, "arith.remui", power, modulus);
  }
  MlirValue rest = ir_binary(b, "arith.remui", top.digits, modulus);
  rest = ir_binary(b, "arith.remui", reduced_product(b, rest, power, modulus), modulus);
  MlirValue unit = from_bits(b, with_integer(b, "arith.shli", bottom.exponent, fraction_bits(x)));
  MlirValue result = with_sign_of(b, ir_mul(b, times(b, as_f64(b, rest), DBL_EPSILON), unit), x);

  MlirValue is_defined = is(b, divisor, COMPARE_GT, 0);
  is_defined = both(b, is_defined, is(b, dividend, COMPARE_LT, INFINITY));
  result = ir_select(b, is_defined, result, ir_constant_like(b, x, NAN));
  return ir_select(b, ir_compare(b, COMPARE_LT, dividend, divisor, false), x, result);
}

static MlirValue expand_remainder(Builder *b, MlirValue x, MlirValue y) {
  return is_wide(x) ? wide_remainder(b, x, y) : narrow_remainder(b, x, y);
}

const Expansion remainder_expansions[] = {{"arith.remf", .binary = expand_remainder, WIDENS}, {0}};
