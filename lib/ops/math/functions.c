// Float functions as arithmetic without branches. Each step is one IEEE operation and none is
// fused, so all targets and the constant folder give the same bits.
#include "ops/math/floats.h"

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

// For f64: Taylor's series of the first two, and with t = (x - 2) / (x + 2),
//   erf(x) = 1 - exp(-x^2) wide_erfc_terms(t)         for 1 <= x <= 6
static const double wide_exp_terms[] = {
    1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,       1.0 / 5040,
    1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
static const double wide_log_terms[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11, 2.0 / 13,
                                        2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25};
static const double wide_erf_terms[] = {
    0.1283791670955126,      -0.3761263890318375,     0.11283791670954879,
    -0.026866170645076792,   0.0052239776248180145,   -0.000854832698083379,
    0.0001205533111164271,   -1.4925595266831182e-05, 1.6461000484121368e-06,
    -1.6350312701054695e-07, 1.4659775274047436e-08,  -1.1372848856791674e-09,
    5.957176147748911e-11};
static const double wide_erfc_terms[] = {
    0.25539567631050575,     -0.4271858474139585,    0.24165819424246585,
    -0.07897858101570611,    0.0037328924043978336,  0.006997461736971578,
    -0.00084714325299195,    -0.0009819769411038642, 4.355558686575482e-05,
    0.00017435947400205157,  2.7527175557227246e-05, -2.7562209161129353e-05,
    -1.3998283772784976e-05, 1.3058577122278019e-06, 4.011749647325067e-06,
    1.2725676618402277e-06,  -1.1352571477273625e-06};

// ln 2 in two parts. The first is so short that its product with an exponent is exact.
#define LN2_HIGH 0x1.62e4p-1
#define LN2_LOW 0x1.7f7d1cf79abcap-20

// Beyond these, exp in the type of x is zero or infinite, and so is half of it.
static double exp_lowest(MlirValue x) { return is_wide(x) ? -746 : -104; }
static double exp_highest(MlirValue x) { return is_wide(x) ? 711 : 90; }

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

// exp(x), for x between exp_lowest and exp_highest or NaN.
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
  return any_value(b, split_exp(b, clamp(b, x, exp_lowest(x), exp_highest(x))));
}

static MlirValue expand_exp2(Builder *b, MlirValue x) {
  x = clamp(b, x, exp_lowest(x) * M_LOG2E, exp_highest(x) * M_LOG2E);
  Power power;
  MlirValue n = nearest_integer(b, x, &power.exponent);
  power.excess = small_expm1(b, times(b, ir_sub(b, x, n), M_LN2));
  return any_value(b, power);
}

static MlirValue expand_expm1(Builder *b, MlirValue x) {
  // Further from zero, one of exp(x) and 1 vanishes beside the other.
  const double far = is_wide(x) ? 40 : 20;
  Power power = split_exp(b, clamp(b, x, -far, exp_highest(x)));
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

// For a positive, finite x.
static Logarithm split_log(Builder *b, MlirValue x) {
  int digits = fraction_bits(x) + 1;
  MlirValue is_denormal = is(b, x, COMPARE_LT, is_wide(x) ? DBL_MIN : FLT_MIN);
  x = ir_select(b, is_denormal, times(b, x, ldexp(1, digits)), x);
  MlirValue shift = except(b, ir_constant_like(b, x, 0), is_denormal, digits);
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

// To about 64 bits, for a positive, finite f64. The series is that of split_log.
static Pair precise_log(Builder *b, MlirValue x) {
  Logarithm parts = split_log(b, x);
  Pair divisor = exact_sum(b, ir_constant_like(b, x, 2), parts.fraction);
  Pair s = {divide(b, parts.fraction, divisor.high), ir_constant_like(b, x, 0)};
  Pair back = pair_product(b, s, divisor);
  s.low = divide(b, ir_sub(b, ir_sub(b, parts.fraction, back.high), back.low), divisor.high);

  Pair z = pair_product(b, s, s);
  MlirValue tail = horner(b, z.high, wide_log_terms + 1, COUNT_OF(wide_log_terms) - 1);
  Pair terms = pair_plus(b, pair_constant(b, x, 2.0 / 3, 0x1p-53 / 3), ir_mul(b, z.high, tail));
  terms = pair_product(b, z, terms);
  Pair sum = pair_product(b, s, pair_plus(b, terms, ir_constant_like(b, x, 2)));
  sum = pair_plus(b, sum, times(b, parts.exponent, LN2_LOW));
  sum = pair_plus(b, sum, times(b, parts.exponent, LN2_HIGH));
  return exact_sum(b, sum.high, sum.low);
}

static MlirValue expand_log10(Builder *b, MlirValue x) {
  if (!is_wide(x))
    return narrow(b, times(b, expand_log(b, widen(b, x)), M_LOG10E));
  Pair logarithm = precise_log(b, x);
  Pair scaled = pair_product(b, logarithm, pair_constant(b, x, M_LOG10E, 1.098319650216765e-17));
  return with_log_limits(b, x, ir_add(b, scaled.high, scaled.low));
}

//===--- Powers ---===//

static MlirValue is_whole(Builder *b, MlirValue x) {
  return ir_compare(b, COMPARE_EQ, ir_unary(b, "math.trunc", x), x, false);
}

// For a base without a sign. The exponential magnifies the logarithm's error, so that needs more
// bits than the result has.
static MlirValue positive_power(Builder *b, MlirValue x, MlirValue y) {
  if (!is_wide(x)) {
    MlirValue logarithm = expand_log(b, widen(b, x));
    MlirValue exponent = clamp(b, ir_mul(b, widen(b, y), logarithm), exp_lowest(x), exp_highest(x));
    return narrow(b, normal_value(b, split_exp(b, exponent)));
  }
  Pair logarithm = precise_log(b, x);
  Pair exponent = exact_product(b, y, with_log_limits(b, x, logarithm.high));
  MlirValue low = ir_add(b, exponent.low, ir_mul(b, y, logarithm.low));
  low = except(b, low, is(b, magnitude(b, exponent.high), COMPARE_GT, -exp_lowest(x)), 0);
  Power power = split_exp(b, clamp(b, exponent.high, exp_lowest(x), exp_highest(x)));
  power.excess = ir_add(b, power.excess, ir_mul(b, low, plus(b, power.excess, 1)));
  return any_value(b, power);
}

static MlirValue expand_pow(Builder *b, MlirValue x, MlirValue y) {
  // Squares are common. They must not depend on whether the exponent is seen to be a constant.
  MlirValue square = ir_mul(b, x, x);
  MlirAttribute constant;
  if (constant_lane_of(y, &constant) && mlirFloatAttrGetValueDouble(constant) == 2)
    return square;

  MlirValue base = magnitude(b, x), result = positive_power(b, base, y);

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

// A long exponent may lose its last bit as a float, so the sign comes from the integer.
static MlirValue expand_fpowi(Builder *b, MlirValue x, MlirValue n) {
  MlirValue wide = widen(b, x), y = ir_convert(b, "arith.sitofp", n, value_type(wide));
  MlirValue size = narrow_like(b, expand_pow(b, magnitude(b, wide), y), x);
  MlirValue is_odd = is(b, with_integer(b, "arith.andi", n, 1), COMPARE_NE, 0);
  return ir_select(b, is_odd, with_sign_of(b, size, x), size);
}

static MlirValue narrow_pow(Builder *b, MlirOperation op) {
  MlirAttribute constant;
  bool is_square =
      constant_lane_of(op_operand(op, 1), &constant) && mlirFloatAttrGetValueDouble(constant) == 2;
  return is_square ? ir_mul(b, op_operand(op, 0), op_operand(op, 0)) : NO_VALUE;
}

static MlirValue narrow_fpowi(Builder *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0), n = op_operand(op, 1), base = magnitude(b, x);
  MlirValue size = ir_binary(b, "math.powf", base, ir_convert(b, "arith.sitofp", n, value_type(x)));
  MlirValue is_odd = is(b, with_integer(b, "arith.andi", n, 1), COMPARE_NE, 0);
  return ir_select(b, is_odd, with_sign_of(b, size, x), size);
}

// One step of Newton's method mends the estimate.
static MlirValue wide_cbrt(Builder *b, MlirValue x) {
  MlirValue a = magnitude(b, x);
  MlirValue y = normal_value(b, split_exp(b, times(b, natural_log(b, split_log(b, a)), 1.0 / 3)));
  y = ir_sub(b, y, times(b, ir_sub(b, y, divide(b, a, ir_mul(b, y, y))), 1.0 / 3));
  MlirValue is_finite = is(b, a, COMPARE_LT, INFINITY);
  MlirValue is_ordinary = both(b, is_finite, is(b, a, COMPARE_GT, 0));
  return ir_select(b, is_ordinary, with_sign_of(b, y, x), x);
}

// Not every library has it, and Newton's step leaves little error in f32 too.
static MlirValue narrow_cbrt(Builder *b, MlirOperation op) {
  return wide_cbrt(b, op_operand(op, 0));
}

//===--- Hyperbolic functions, in f64 ---===//

// Beyond this, 1 vanishes beside a square.
#define HUGE_ROOT 0x1p28

static MlirValue half_exp(Builder *b, MlirValue a) {
  Power power = split_exp(b, at_most(b, a, exp_highest(a)));
  power.exponent = plus(b, power.exponent, -1);
  return any_value(b, power);
}

static MlirValue wide_sinh(Builder *b, MlirValue x) {
  MlirValue a = magnitude(b, x), e = expand_expm1(b, a), far = half_exp(b, a);
  MlirValue near = times(b, ir_add(b, e, divide(b, e, plus(b, e, 1))), 0.5);
  return with_sign_of(b, ir_select(b, is(b, e, COMPARE_GT, HUGE_ROOT), far, near), x);
}

static MlirValue wide_cosh(Builder *b, MlirValue x) {
  MlirValue half = half_exp(b, magnitude(b, x));
  return ir_add(b, half, times(b, reciprocal(b, half), 0.25));
}

static MlirValue wide_tanh(Builder *b, MlirValue x) {
  MlirValue e = expand_expm1(b, times(b, at_most(b, magnitude(b, x), 20), 2));
  return with_sign_of(b, divide(b, e, plus(b, e, 2)), x);
}

// log(1 + a + rest), where `rest` may have overflowed once `a` is too large for 1 to count.
static MlirValue log1p_of_sum(Builder *b, MlirValue a, MlirValue rest) {
  MlirValue is_huge = is(b, a, COMPARE_GT, 0x1p60);
  MlirValue result = expand_log1p(b, ir_select(b, is_huge, a, ir_add(b, a, rest)));
  return ir_select(b, is_huge, plus(b, result, M_LN2), result);
}

static MlirValue wide_asinh(Builder *b, MlirValue x) {
  MlirValue a = magnitude(b, x), z = ir_mul(b, a, a);
  MlirValue rest = divide(b, z, plus(b, ir_unary(b, "math.sqrt", plus(b, z, 1)), 1));
  return with_sign_of(b, log1p_of_sum(b, a, rest), x);
}

static MlirValue wide_acosh(Builder *b, MlirValue x) {
  MlirValue a = plus(b, x, -1), root = ir_unary(b, "math.sqrt", ir_mul(b, a, plus(b, x, 1)));
  MlirValue result = log1p_of_sum(b, a, root);
  return except(b, result, is(b, x, COMPARE_LT, 1), NAN);
}

static MlirValue wide_atanh(Builder *b, MlirValue x) {
  MlirValue a = magnitude(b, x), ratio = divide(b, a, subtracted_from(b, a, 1));
  return with_sign_of(b, times(b, expand_log1p(b, times(b, ratio, 2)), 0.5), x);
}

//===--- The rest ---===//

static MlirValue expand_tanh(Builder *b, MlirValue x) {
  if (is_wide(x))
    return wide_tanh(b, x);
  MlirValue a = at_most(b, magnitude(b, x), 10), z = ir_mul(b, a, a);
  MlirValue near = ir_add(b, a, ir_mul(b, a, ir_mul(b, z, POLYNOMIAL(b, z, tanh_terms))));
  MlirValue sum = plus(b, normal_value(b, split_exp(b, ir_add(b, a, a))), 1);
  MlirValue far = subtracted_from(b, divide(b, ir_constant_like(b, x, 2), sum), 1);
  return with_sign_of(b, ir_select(b, is(b, a, COMPARE_LT, 0.625), near, far), x);
}

static MlirValue complement_of_erf(Builder *b, MlirValue a) {
  if (!is_wide(a)) {
    MlirValue beyond = plus(b, a, -1);
    return normal_value(b, split_exp(b, POLYNOMIAL(b, beyond, erfc_terms)));
  }
  MlirValue above = plus(b, a, 2), t = divide(b, plus(b, a, -2), above);
  MlirValue bell = normal_value(b, split_exp(b, negated(b, ir_mul(b, a, a))));
  return ir_mul(b, bell, POLYNOMIAL(b, t, wide_erfc_terms));
}

static MlirValue expand_erf(Builder *b, MlirValue x) {
  MlirValue a = at_most(b, magnitude(b, x), is_wide(x) ? 6 : 4), z = ir_mul(b, a, a);
  MlirValue terms = is_wide(x) ? POLYNOMIAL(b, z, wide_erf_terms) : POLYNOMIAL(b, z, erf_terms);
  MlirValue near = ir_add(b, a, ir_mul(b, a, terms));
  MlirValue far = subtracted_from(b, complement_of_erf(b, a), 1);
  return with_sign_of(b, ir_select(b, is(b, a, COMPARE_LT, 1), near, far), x);
}

static MlirValue expand_rsqrt(Builder *b, MlirValue x) {
  return reciprocal(b, ir_unary(b, "math.sqrt", x));
}

// Halves go away from zero.
static MlirValue expand_round(Builder *b, MlirValue x) {
  MlirValue a = magnitude(b, x), down = ir_unary(b, "math.trunc", a), up = plus(b, down, 1);
  return with_sign_of(b, ir_select(b, is(b, ir_sub(b, a, down), COMPARE_GE, 0.5), up, down), x);
}

static MlirValue expand_isinf(Builder *b, MlirValue x) {
  return is(b, magnitude(b, x), COMPARE_EQ, INFINITY);
}

static MlirValue expand_isfinite(Builder *b, MlirValue x) {
  return is(b, magnitude(b, x), COMPARE_LT, INFINITY);
}

// LLVM may give either of two zeros; this gives the first.
static MlirValue extreme_number(Builder *b, Comparison beats, MlirValue x, MlirValue y) {
  MlirValue is_missing = is_nan(b, x);
  return ir_select(b, either(b, is_missing, ir_compare(b, beats, y, x, false)), y, x);
}

static MlirValue expand_maxnum(Builder *b, MlirValue x, MlirValue y) {
  return extreme_number(b, COMPARE_GT, x, y);
}

static MlirValue expand_minnum(Builder *b, MlirValue x, MlirValue y) {
  return extreme_number(b, COMPARE_LT, x, y);
}

const Expansion function_expansions[] = {
    {"math.exp", .unary = expand_exp},
    {"math.exp2", .unary = expand_exp2},
    {"math.expm1", .unary = expand_expm1},
    {"math.log", .unary = expand_log},
    {"math.log2", .unary = expand_log2},
    {"math.log1p", .unary = expand_log1p},
    {"math.tanh", .unary = expand_tanh},
    {"math.erf", .unary = expand_erf},
    {"math.powf", .binary = expand_pow, .without_f64 = narrow_pow},
    {"math.fpowi", .binary = expand_fpowi, .without_f64 = narrow_fpowi},
    {"math.log10", .unary = expand_log10, WIDENS},
    {"math.cbrt", .in_f64 = wide_cbrt, .without_f64 = narrow_cbrt},
    {"math.sinh", .in_f64 = wide_sinh},
    {"math.cosh", .in_f64 = wide_cosh},
    {"math.asinh", .in_f64 = wide_asinh},
    {"math.acosh", .in_f64 = wide_acosh},
    {"math.atanh", .in_f64 = wide_atanh},
    {"math.rsqrt", .unary = expand_rsqrt},
    {"math.round", .unary = expand_round},
    {"math.isnan", .unary = is_nan},
    {"math.isinf", .unary = expand_isinf},
    {"math.isfinite", .unary = expand_isfinite},
    {"arith.maxnumf", .binary = expand_maxnum},
    {"arith.minnumf", .binary = expand_minnum},
    {0},
};
