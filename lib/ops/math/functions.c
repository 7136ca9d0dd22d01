// Float functions as arithmetic without branches. Each step is one IEEE operation and none is
// fused, so all targets and the constant folder give the same bits.
#include "ops/math/expansion.h"

#include <float.h>
#include <math.h>

// From scripts/fit_polynomials.py, lowest power first:
//   exp(r) = 1 + r + r^2 exp_terms(r)                 for |r| <= ln 2 / 2
//   2 atanh(s) = 2 s + s^3 log_terms(s^2)             for |s| <= 3 - 2 sqrt 2
//   tanh(x) = x + x^3 tanh_terms(x^2)                 for |x| <= 0.625
//   erf(x) = x + x erf_terms(x^2)                     for |x| <= 1
//   erf(x) = 1 - exp(erfc_terms(x - 1))               for 1 <= x <= 4
static const double exp_terms[] = {0.49999997, 0.166665465, 0.0416674353, 0.00836625881,
                                   0.00138706458};
static const double log_terms[] = {0.666667759, 0.399775833, 0.298708081};
static const double tanh_terms[] = {-0.333332837, 0.133314848, -0.0537429899, 0.0206490103,
                                    -0.00571535481};
static const double erf_terms[] = {0.128379166,   -0.376126289,    0.112836182,   -0.026855126,
                                   0.00519073382, -0.000803076138, 7.92036808e-05};
static const double erfc_terms[] = {-1.84960556,   -2.63896275,    -0.843172371,  -0.0412621647,
                                    0.00945243984, -0.00148067914, 8.99247971e-05};

// Taylor's series of the first two, with the precision that pow needs in f64.
static const double wide_exp_terms[] = {1.0 / 2,   1.0 / 6,    1.0 / 24,    1.0 / 120,
                                        1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880};
static const double wide_log_terms[] = {2.0 / 3,  2.0 / 5,  2.0 / 7, 2.0 / 9,
                                        2.0 / 11, 2.0 / 13, 2.0 / 15};

// ln 2 in two parts. The first is so short that its product with an exponent is exact.
#define LN2_HIGH 0x1.62e4p-1
#define LN2_LOW (M_LN2 - LN2_HIGH)

// Beyond these, exp in f32 is zero or infinite.
#define EXP_LOWEST (-104.0)
#define EXP_HIGHEST 89.0

static bool is_wide(MlirValue x) { return element_bytes(lane_type(value_type(x))) == 8; }
static int fraction_bits(MlirValue x) { return is_wide(x) ? DBL_MANT_DIG - 1 : FLT_MANT_DIG - 1; }
static int exponent_bias(MlirValue x) { return is_wide(x) ? DBL_MAX_EXP - 1 : FLT_MAX_EXP - 1; }

static MlirValue convert(Builder *b, const char *op, MlirValue x, MlirType lane) {
  return ir_convert(b, op, x, type_shaped_like(lane, value_type(x)));
}

static MlirValue to_bits(Builder *b, MlirValue x) {
  return convert(b, "arith.bitcast", x, mlirIntegerTypeGet(b->context, is_wide(x) ? 64 : 32));
}

static MlirValue from_bits(Builder *b, MlirValue bits) {
  return convert(b, "arith.bitcast", bits,
                 is_wide(bits) ? mlirF64TypeGet(b->context) : mlirF32TypeGet(b->context));
}

static MlirValue widen(Builder *b, MlirValue x) {
  return convert(b, "arith.extf", x, mlirF64TypeGet(b->context));
}

static MlirValue narrow(Builder *b, MlirValue x) {
  return convert(b, "arith.truncf", x, mlirF32TypeGet(b->context));
}

static MlirValue divide(Builder *b, MlirValue x, MlirValue y) {
  return ir_binary(b, "arith.divf", x, y);
}

static MlirValue magnitude(Builder *b, MlirValue x) { return ir_unary(b, "math.absf", x); }

static MlirValue with_sign_of(Builder *b, MlirValue x, MlirValue sign) {
  return ir_binary(b, "math.copysign", x, sign);
}

static MlirValue one_minus(Builder *b, MlirValue x) {
  return ir_sub(b, ir_constant_like(b, x, 1), x);
}

// These two keep a NaN.
static MlirValue at_most(Builder *b, MlirValue x, double limit) {
  return ir_min(b, x, ir_constant_like(b, x, limit), false);
}

static MlirValue clamp(Builder *b, MlirValue x, double low, double high) {
  return at_most(b, ir_max(b, x, ir_constant_like(b, x, low), false), high);
}

static MlirValue horner(Builder *b, MlirValue x, const double *terms, int count) {
  MlirValue sum = ir_constant_like(b, x, terms[count - 1]);
  for (int i = count - 2; i >= 0; i--)
    sum = plus(b, ir_mul(b, sum, x), terms[i]);
  return sum;
}

#define POLYNOMIAL(b, x, terms) horner(b, x, terms, COUNT_OF(terms))

//===--- Exponentials ---===//

// The number 2^exponent * (1 + excess). The exponent is an integer as wide as the float.
typedef struct {
  MlirValue exponent, excess;
} Power;

// Adding a large number drops the fraction, and leaves the integer in the sum's lowest bits.
static MlirValue nearest_integer(Builder *b, MlirValue x, MlirValue *integer) {
  MlirValue large = ir_constant_like(b, x, ldexp(1.5, fraction_bits(x)));
  MlirValue sum = ir_add(b, x, large), sum_bits = to_bits(b, sum);
  *integer = ir_sub(b, sum_bits, to_bits(b, large));
  return ir_sub(b, sum, large);
}

static MlirValue small_expm1(Builder *b, MlirValue r) {
  MlirValue terms = is_wide(r) ? POLYNOMIAL(b, r, wide_exp_terms) : POLYNOMIAL(b, r, exp_terms);
  return ir_add(b, r, ir_mul(b, ir_mul(b, r, r), terms));
}

// exp(x), for x between EXP_LOWEST and EXP_HIGHEST or NaN.
static Power split_exp(Builder *b, MlirValue x) {
  Power power;
  MlirValue n = nearest_integer(b, times(b, x, M_LOG2E), &power.exponent);
  MlirValue r = ir_sub(b, x, times(b, n, LN2_HIGH));
  power.excess = small_expm1(b, ir_sub(b, r, times(b, n, LN2_LOW)));
  return power;
}

// The result must be a normal number.
static MlirValue two_to_the(Builder *b, MlirValue exponent) {
  MlirValue biased = plus(b, exponent, exponent_bias(exponent));
  return from_bits(b, with_integer(b, "arith.shli", biased, fraction_bits(exponent)));
}

static MlirValue normal_value(Builder *b, Power power) {
  MlirValue scale = two_to_the(b, power.exponent);
  return ir_mul(b, plus(b, power.excess, 1), scale);
}

// Scaling in two steps reaches the denormals and infinity.
static MlirValue any_value(Builder *b, Power power) {
  MlirValue half = with_integer(b, "arith.shrsi", power.exponent, 1);
  MlirValue partial = normal_value(b, (Power){half, power.excess});
  return ir_mul(b, partial, two_to_the(b, ir_sub(b, power.exponent, half)));
}

static MlirValue expand_exp(Builder *b, MlirValue x) {
  return any_value(b, split_exp(b, clamp(b, x, EXP_LOWEST, EXP_HIGHEST)));
}

static MlirValue expand_exp2(Builder *b, MlirValue x) {
  x = clamp(b, x, EXP_LOWEST * M_LOG2E, EXP_HIGHEST * M_LOG2E);
  Power power;
  MlirValue n = nearest_integer(b, x, &power.exponent);
  power.excess = small_expm1(b, times(b, ir_sub(b, x, n), M_LN2));
  return any_value(b, power);
}

static MlirValue expand_expm1(Builder *b, MlirValue x) {
  // Further from zero, one of exp(x) and 1 vanishes beside the other.
  const double far = 20;
  Power power = split_exp(b, clamp(b, x, -far, EXP_HIGHEST));
  MlirValue scale = two_to_the(b, power.exponent), large = any_value(b, power);
  MlirValue scaled = ir_mul(b, scale, power.excess);
  MlirValue near = ir_add(b, scaled, plus(b, scale, -1));
  return with_sign_of(b, ir_select(b, is(b, x, COMPARE_GT, far), large, near), x);
}

//===--- Logarithms ---===//

// log(x) = exponent * ln 2 + fraction - correction, where 1 + fraction is within sqrt 2 of 1.
typedef struct {
  MlirValue exponent, fraction, correction;
} Logarithm;

// For a positive, finite x that an f32 can hold.
static Logarithm split_log(Builder *b, MlirValue x) {
  MlirValue shift = ir_constant_like(b, x, 0);
  if (!is_wide(x)) {
    MlirValue is_denormal = is(b, x, COMPARE_LT, FLT_MIN);
    x = ir_select(b, is_denormal, times(b, x, ldexp(1, FLT_MANT_DIG)), x);
    shift = except(b, shift, is_denormal, FLT_MANT_DIG);
  }
  MlirValue bits = to_bits(b, x);
  MlirValue above = ir_sub(b, bits, to_bits(b, ir_constant_like(b, x, M_SQRT1_2)));
  MlirValue exponent = with_integer(b, "arith.shrsi", above, fraction_bits(x));
  bits = ir_sub(b, bits, with_integer(b, "arith.shli", exponent, fraction_bits(x)));
  // Few processors convert vectors of i64.
  if (is_wide(x))
    exponent = convert(b, "arith.trunci", exponent, mlirIntegerTypeGet(b->context, 32));
  exponent = ir_sub(b, ir_convert(b, "arith.sitofp", exponent, value_type(x)), shift);

  // With s = f / (2 + f): log(1 + f) = 2 atanh(s), and 2 s = f - s f.
  MlirValue f = plus(b, from_bits(b, bits), -1);
  MlirValue s = divide(b, f, plus(b, f, 2)), z = ir_mul(b, s, s);
  MlirValue terms = is_wide(x) ? POLYNOMIAL(b, z, wide_log_terms) : POLYNOMIAL(b, z, log_terms);
  return (Logarithm){exponent, f, ir_mul(b, s, ir_sub(b, f, ir_mul(b, z, terms)))};
}

// `ordinary` where split_log applies to x, and the logarithm of the other values.
static MlirValue with_log_limits(Builder *b, MlirValue x, MlirValue ordinary) {
  MlirValue result = ir_select(b, is(b, x, COMPARE_LT, INFINITY), ordinary, x);
  result = except(b, result, is(b, x, COMPARE_EQ, 0), -INFINITY);
  return except(b, result, is(b, x, COMPARE_LT, 0), NAN);
}

static MlirValue natural_log(Builder *b, Logarithm parts) {
  MlirValue small = ir_sub(b, parts.correction, times(b, parts.exponent, LN2_LOW));
  MlirValue rest = ir_sub(b, parts.fraction, small);
  return ir_add(b, times(b, parts.exponent, LN2_HIGH), rest);
}

static MlirValue expand_log(Builder *b, MlirValue x) {
  return with_log_limits(b, x, natural_log(b, split_log(b, x)));
}

static MlirValue expand_log2(Builder *b, MlirValue x) {
  Logarithm parts = split_log(b, x);
  MlirValue rest = times(b, ir_sub(b, parts.fraction, parts.correction), M_LOG2E);
  return with_log_limits(b, x, ir_add(b, parts.exponent, rest));
}

static MlirValue expand_log1p(Builder *b, MlirValue x) {
  MlirValue sum = plus(b, x, 1);
  Logarithm parts = split_log(b, sum);
  // What rounding the sum lost, times the slope of the logarithm.
  MlirValue lost = divide(b, ir_sub(b, x, plus(b, sum, -1)), sum);
  parts.correction = ir_sub(b, parts.correction, lost);
  return with_sign_of(b, with_log_limits(b, sum, natural_log(b, parts)), x);
}

//===--- Powers and remainders, through f64 ---===//

static MlirValue is_whole(Builder *b, MlirValue x) {
  return ir_compare(b, COMPARE_EQ, ir_unary(b, "math.trunc", x), x, false);
}

static MlirValue expand_pow(Builder *b, MlirValue x, MlirValue y) {
  // Squares are common. They must not depend on whether the exponent is seen to be a constant.
  MlirValue square = ir_mul(b, x, x);
  MlirAttribute constant;
  if (constant_lane_of(y, &constant) && mlirFloatAttrGetValueDouble(constant) == 2)
    return square;

  MlirValue base = magnitude(b, x), logarithm = expand_log(b, widen(b, base));
  MlirValue exponent = clamp(b, ir_mul(b, widen(b, y), logarithm), EXP_LOWEST, EXP_HIGHEST);
  MlirValue result = narrow(b, normal_value(b, split_exp(b, exponent)));

  // The special cases of C's pow. An infinite exponent counts as whole and even.
  MlirValue whole = is_whole(b, y), even = is_whole(b, times(b, y, 0.5));
  MlirValue is_one = both(b, whole, is(b, base, COMPARE_EQ, 1));
  is_one = either(b, is_one, is(b, x, COMPARE_EQ, 1));
  result = except(b, result, either(b, is_one, is(b, y, COMPARE_EQ, 0)), 1);
  MlirValue of_whole = ir_select(b, even, result, with_sign_of(b, result, x));
  MlirValue negative = is(b, x, COMPARE_LT, 0);
  MlirValue of_fraction =
      except(b, result, both(b, negative, is(b, x, COMPARE_GT, -INFINITY)), NAN);
  result = ir_select(b, whole, of_whole, of_fraction);
  return ir_select(b, is(b, y, COMPARE_EQ, 2), square, result);
}

// Long division. A digit of the quotient times the 24 bits of the divisor is exact in f64, and the
// digits together span the 277 binades of f32.
static MlirValue expand_remainder(Builder *b, MlirValue x, MlirValue y) {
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

//===--- The rest ---===//

static MlirValue expand_tanh(Builder *b, MlirValue x) {
  MlirValue a = at_most(b, magnitude(b, x), 10), z = ir_mul(b, a, a);
  MlirValue near = ir_add(b, a, ir_mul(b, a, ir_mul(b, z, POLYNOMIAL(b, z, tanh_terms))));
  MlirValue sum = plus(b, normal_value(b, split_exp(b, ir_add(b, a, a))), 1);
  MlirValue far = one_minus(b, divide(b, ir_constant_like(b, x, 2), sum));
  return with_sign_of(b, ir_select(b, is(b, a, COMPARE_LT, 0.625), near, far), x);
}

static MlirValue expand_erf(Builder *b, MlirValue x) {
  MlirValue a = at_most(b, magnitude(b, x), 4), z = ir_mul(b, a, a);
  MlirValue near = ir_add(b, a, ir_mul(b, a, POLYNOMIAL(b, z, erf_terms)));
  MlirValue beyond = plus(b, a, -1);
  MlirValue far = one_minus(b, normal_value(b, split_exp(b, POLYNOMIAL(b, beyond, erfc_terms))));
  return with_sign_of(b, ir_select(b, is(b, a, COMPARE_LT, 1), near, far), x);
}

static MlirValue expand_rsqrt(Builder *b, MlirValue x) {
  MlirValue root = ir_unary(b, "math.sqrt", x);
  return divide(b, ir_constant_like(b, x, 1), root);
}

// Halves go away from zero.
static MlirValue expand_round(Builder *b, MlirValue x) {
  MlirValue a = magnitude(b, x), down = ir_unary(b, "math.trunc", a), up = plus(b, down, 1);
  return with_sign_of(b, ir_select(b, is(b, ir_sub(b, a, down), COMPARE_GE, 0.5), up, down), x);
}

static MlirValue expand_isnan(Builder *b, MlirValue x) {
  return ir_compare(b, COMPARE_NE, x, x, false);
}

static MlirValue expand_isinf(Builder *b, MlirValue x) {
  return is(b, magnitude(b, x), COMPARE_EQ, INFINITY);
}

static MlirValue expand_isfinite(Builder *b, MlirValue x) {
  return is(b, magnitude(b, x), COMPARE_LT, INFINITY);
}

// LLVM may give either of two zeros; this gives the first.
static MlirValue extreme_number(Builder *b, Comparison beats, MlirValue x, MlirValue y) {
  MlirValue is_missing = expand_isnan(b, x);
  return ir_select(b, either(b, is_missing, ir_compare(b, beats, y, x, false)), y, x);
}

static MlirValue expand_maxnum(Builder *b, MlirValue x, MlirValue y) {
  return extreme_number(b, COMPARE_GT, x, y);
}

static MlirValue expand_minnum(Builder *b, MlirValue x, MlirValue y) {
  return extreme_number(b, COMPARE_LT, x, y);
}

const Expansion function_expansions[] = {
    {"math.exp", .unary = expand_exp, .is_f32_only = true},
    {"math.exp2", .unary = expand_exp2, .is_f32_only = true},
    {"math.expm1", .unary = expand_expm1, .is_f32_only = true},
    {"math.log", .unary = expand_log, .is_f32_only = true},
    {"math.log2", .unary = expand_log2, .is_f32_only = true},
    {"math.log1p", .unary = expand_log1p, .is_f32_only = true},
    {"math.tanh", .unary = expand_tanh, .is_f32_only = true},
    {"math.erf", .unary = expand_erf, .is_f32_only = true},
    {"math.powf", .binary = expand_pow, .is_f32_only = true},
    {"arith.remf", .binary = expand_remainder, .is_f32_only = true},
    {"math.rsqrt", .unary = expand_rsqrt},
    {"math.round", .unary = expand_round},
    {"math.isnan", .unary = expand_isnan},
    {"math.isinf", .unary = expand_isinf},
    {"math.isfinite", .unary = expand_isfinite},
    {"arith.maxnumf", .binary = expand_maxnum},
    {"arith.minnumf", .binary = expand_minnum},
    {0},
};
