// The circular functions and their inverses. All work in f64, without branches or tables in memory.
#include "ops/math/floats.h"

// Taylor's series: sin(r) = r + r^3 sin_terms(r^2) and cos(r) = 1 - r^2 / 2 + r^4 cos_terms(r^2).
static const double sin_terms[] = {
    -1.0 / 6,        1.0 / 120,        -1.0 / 5040,          1.0 / 362880,
    -1.0 / 39916800, 1.0 / 6227020800, -1.0 / 1307674368000, 1.0 / 355687428096000};
static const double cos_terms[] = {
    1.0 / 24,        -1.0 / 720,         1.0 / 40320,          -1.0 / 3628800,
    1.0 / 479001600, -1.0 / 87178291200, 1.0 / 20922789888000, -1.0 / 6402373705728000};

// From scripts/fit_polynomials.py: atan(u) = u + u^3 atan_terms(u^2) for |u| <= 7 / 16, and the
// binary fraction of 2 / pi in chunks.
static const double atan_terms[] = {
    -0.3333333333333333,  0.1999999999999941,  -0.14285714285566806,  0.11111111096645038,
    -0.09090908355602592, 0.07692285554889286, -0.06666241923359964,  0.05876946456755061,
    -0.05216679739313656, 0.04492259293193656, -0.033128134256069586, 0.014773184616983806};
static const int32_t two_over_pi[] = {
    0x28be60d, 0x2e4e441, 0x14a7f09, 0x357d1f5, 0xd37703,  0x1b62959, 0x24f10e4, 0x41fe51,
    0x18eaf7a, 0x3bc561b, 0x1c91b8e, 0x2424dd2, 0x3801924, 0x2eea09d, 0x64873f,  0x21deb1c,
    0x2c4a69c, 0x3ee8823, 0x17d4bae, 0x34484e9, 0x271c09a, 0x345f7e4, 0x4e6475,  0x2398353,
    0xe7d272,  0x45f8bb,  0x37e4a0e, 0x31ff897, 0x3ff7816, 0x180fef2, 0x3c462d6, 0x20a6d1f,
    0x1b4d9fb, 0xf27cb0,  0x26dd3d1, 0x23f669e, 0x17fa8b5, 0x3527bac, 0x1faf97c, 0x17b3d07,
    0xe7de29,  0x1292ea6, 0x2fed7ec, 0x11f8d5d, 0x21580c};

enum {
  NARROW_TERMS = 5, // of each series, for f32
  CHUNK_BITS = 26,  // so that a chunk times half of an f64's digits is exact
  WINDOW = 8,       // chunks that count, for the f64 that is closest to a multiple of pi / 2
  LONGEST_SKIP = 32,
};

#define HALF_PI_LOW 6.123233995736766e-17 // pi / 2 - M_PI_2
#define ATAN_HALF 0.4636476090008061

// The angle quarters * pi / 2 + rest.
typedef struct {
  MlirValue quarters;
  Pair rest;
} Angle;

// Exact. The result lies in [-2, 2].
static MlirValue modulo_four(Builder *b, MlirValue x) {
  return ir_sub(b, x, times(b, ir_unary(b, "math.roundeven", times(b, x, 0.25)), 4));
}

// The leading chunks give a large x only whole turns. Drops them, and scales x to match.
static MlirValue skip_whole_turns(Builder *b, MlirValue x, MlirValue *chunks) {
  for (int skip = LONGEST_SKIP; skip; skip /= 2) {
    int bits = skip * CHUNK_BITS;
    MlirValue skips = is(b, magnitude(b, x), COMPARE_GE, ldexp(2, DBL_MANT_DIG + bits));
    x = ir_select(b, skips, times(b, x, ldexp(1, -bits)), x);
    for (int i = 0; i < WINDOW + skip - 1 && i + skip < COUNT_OF(two_over_pi); i++)
      chunks[i] = ir_select(b, skips, chunks[i + skip], chunks[i]);
  }
  return x;
}

// Here the rest is in quarter turns too.
static void add_quarters(Builder *b, Angle *angle, MlirValue term) {
  Pair sum = pair_plus(b, angle->rest, modulo_four(b, term));
  MlirValue whole = ir_unary(b, "math.roundeven", sum.high);
  angle->quarters = ir_add(b, angle->quarters, whole);
  angle->rest = exact_sum(b, ir_sub(b, sum.high, whole), sum.low);
}

// Multiplies by 2 / pi in exact pieces, so that the rest is accurate however large x is.
static Angle reduce(Builder *b, MlirValue x) {
  MlirValue wide = widen(b, x), chunks[COUNT_OF(two_over_pi)] = {0};
  for (int i = 0; i < (is_wide(x) ? COUNT_OF(two_over_pi) : WINDOW); i++)
    chunks[i] = ir_constant_like(b, wide, two_over_pi[i]);
  Pair pieces =
      is_wide(x) ? split_digits(b, skip_whole_turns(b, x, chunks)) : (Pair){wide, NO_VALUE};
  MlirValue zero = ir_constant_like(b, wide, 0);
  Angle angle = {zero, {zero, zero}};
  for (int i = 0; i < (is_wide(x) ? WINDOW : WINDOW - 1); i++) {
    MlirValue chunk = times(b, chunks[i], ldexp(1, -CHUNK_BITS * (i + 1)));
    add_quarters(b, &angle, ir_mul(b, pieces.high, chunk));
    if (pieces.low.ptr)
      add_quarters(b, &angle, ir_mul(b, pieces.low, chunk));
  }
  Pair rest = pair_product(b, angle.rest, pair_constant(b, wide, M_PI_2, HALF_PI_LOW));
  // The pieces of a tiny angle underflow.
  MlirValue is_small = is(b, magnitude(b, wide), COMPARE_LT, 0.75);
  angle.rest.high = ir_select(b, is_small, wide, rest.high);
  angle.rest.low = ir_select(b, is_small, zero, rest.low);
  return angle;
}

typedef struct {
  MlirValue sine, cosine;
} Direction;

static Direction small_direction(Builder *b, Pair r, int terms) {
  MlirValue z = ir_mul(b, r.high, r.high), half_z = times(b, z, 0.5);
  MlirValue bend = ir_mul(b, z, horner(b, z, sin_terms, terms));
  MlirValue tail = ir_mul(b, r.low, subtracted_from(b, half_z, 1));
  MlirValue sine = ir_add(b, r.high, ir_add(b, tail, ir_mul(b, r.high, bend)));
  bend = ir_mul(b, z, ir_mul(b, z, horner(b, z, cos_terms, terms)));
  MlirValue drop = ir_sub(b, half_z, ir_sub(b, bend, ir_mul(b, r.high, r.low)));
  sine = with_sign_of(b, sine, r.high);
  return (Direction){sine, subtracted_from(b, drop, 1)};
}

// In f64, of an f32 or an f64.
static Direction direction_of(Builder *b, MlirValue x) {
  Angle angle = reduce(b, x);
  Direction d = small_direction(b, angle.rest, is_wide(x) ? COUNT_OF(sin_terms) : NARROW_TERMS);
  MlirValue quarters = modulo_four(b, angle.quarters), distance = magnitude(b, quarters);
  MlirValue is_odd = is(b, distance, COMPARE_EQ, 1), is_opposite = is(b, distance, COMPARE_EQ, 2);
  MlirValue flips = either(b, is_opposite, is(b, quarters, COMPARE_EQ, -1));
  MlirValue sine = ir_select(b, is_odd, d.cosine, d.sine);
  MlirValue cosine = ir_select(b, is_odd, negated(b, d.sine), d.cosine);
  sine = ir_select(b, flips, negated(b, sine), sine);
  return (Direction){sine, ir_select(b, flips, negated(b, cosine), cosine)};
}

static MlirValue expand_sin(Builder *b, MlirValue x) {
  return narrow_like(b, direction_of(b, x).sine, x);
}

static MlirValue expand_cos(Builder *b, MlirValue x) {
  return narrow_like(b, direction_of(b, x).cosine, x);
}

static MlirValue expand_tan(Builder *b, MlirValue x) {
  Direction d = direction_of(b, x);
  return narrow_like(b, divide(b, d.sine, d.cosine), x);
}

// For t in [0, 1]: atan(c) + atan((t - c) / (1 + t c)), where c is 0, 1/2 or 1.
static MlirValue small_atan(Builder *b, MlirValue t) {
  MlirValue zero = ir_constant_like(b, t, 0);
  MlirValue is_middle = is(b, t, COMPARE_GT, 7.0 / 16), is_high = is(b, t, COMPARE_GT, 11.0 / 16);
  MlirValue c = except(b, except(b, zero, is_middle, 0.5), is_high, 1);
  MlirValue base = except(b, except(b, zero, is_middle, ATAN_HALF), is_high, M_PI_4);
  MlirValue above = ir_sub(b, t, c), u = divide(b, above, plus(b, ir_mul(b, t, c), 1));
  MlirValue z = ir_mul(b, u, u);
  return ir_add(b, base, ir_add(b, u, ir_mul(b, u, ir_mul(b, z, POLYNOMIAL(b, z, atan_terms)))));
}

static MlirValue wide_atan2(Builder *b, MlirValue y, MlirValue x) {
  MlirValue rise = magnitude(b, y), run = magnitude(b, x);
  MlirValue is_steep = ir_compare(b, COMPARE_GT, rise, run, false);
  MlirValue shorter = ir_select(b, is_steep, run, rise), longer = ir_select(b, is_steep, rise, run);
  // Two infinities make a diagonal, and two zeros lie along the axis.
  MlirValue t = divide(b, shorter, longer);
  t = except(b, t, ir_compare(b, COMPARE_EQ, rise, run, false), 1);
  t = except(b, t, is(b, ir_add(b, rise, run), COMPARE_EQ, 0), 0);
  MlirValue angle = small_atan(b, t);
  angle = ir_select(b, is_steep, plus(b, subtracted_from(b, angle, HALF_PI_LOW), M_PI_2), angle);
  MlirValue mirrored = plus(b, subtracted_from(b, angle, 2 * HALF_PI_LOW), M_PI);
  return with_sign_of(b, ir_select(b, is(b, to_bits(b, x), COMPARE_LT, 0), mirrored, angle), y);
}

static MlirValue expand_atan2(Builder *b, MlirValue y, MlirValue x) {
  MlirValue rise = widen(b, y);
  return narrow_like(b, wide_atan2(b, rise, widen(b, x)), x);
}

static MlirValue wide_atan(Builder *b, MlirValue x) {
  return wide_atan2(b, x, ir_constant_like(b, x, 1));
}

// sqrt(1 - x^2)
static MlirValue other_leg(Builder *b, MlirValue x) {
  MlirValue below = subtracted_from(b, x, 1);
  return ir_unary(b, "math.sqrt", ir_mul(b, below, plus(b, x, 1)));
}

static MlirValue wide_asin(Builder *b, MlirValue x) { return wide_atan2(b, x, other_leg(b, x)); }
static MlirValue wide_acos(Builder *b, MlirValue x) { return wide_atan2(b, other_leg(b, x), x); }

const Expansion trigonometric_expansions[] = {
    {"math.sin", .unary = expand_sin, WIDENS}, {"math.cos", .unary = expand_cos, WIDENS},
    {"math.tan", .unary = expand_tan, WIDENS}, {"math.atan2", .binary = expand_atan2, WIDENS},
    {"math.atan", .in_f64 = wide_atan},        {"math.asin", .in_f64 = wide_asin},
    {"math.acos", .in_f64 = wide_acos},        {0},
};
