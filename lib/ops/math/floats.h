// The shorthand in which the expansions of float functions are written.
#pragma once

#include "ops/math/expansion.h"

#include <float.h>
#include <math.h>

// These three take f32 and f64, or integers that are as wide.
static inline bool is_wide(MlirValue x) { return element_bytes(lane_type(value_type(x))) == 8; }
static inline int fraction_bits(MlirValue x) {
  return is_wide(x) ? DBL_MANT_DIG - 1 : FLT_MANT_DIG - 1;
}
static inline int exponent_bias(MlirValue x) {
  return is_wide(x) ? DBL_MAX_EXP - 1 : FLT_MAX_EXP - 1;
}

static inline MlirValue convert(Builder *b, const char *op, MlirValue x, MlirType lane) {
  return ir_convert(b, op, x, type_shaped_like(lane, value_type(x)));
}

static inline MlirValue to_integer(Builder *b, const char *op, MlirValue x, unsigned bits) {
  return convert(b, op, x, mlirIntegerTypeGet(b->context, bits));
}

static inline MlirValue to_bits(Builder *b, MlirValue x) {
  return to_integer(b, "arith.bitcast", x, is_wide(x) ? 64 : 32);
}

static inline MlirValue from_bits(Builder *b, MlirValue bits) {
  return convert(b, "arith.bitcast", bits,
                 is_wide(bits) ? mlirF64TypeGet(b->context) : mlirF32TypeGet(b->context));
}

// To f64, from f32 or f64.
static inline MlirValue widen(Builder *b, MlirValue x) {
  return is_wide(x) ? x : convert(b, "arith.extf", x, mlirF64TypeGet(b->context));
}

static inline MlirValue narrow(Builder *b, MlirValue x) {
  return convert(b, "arith.truncf", x, mlirF32TypeGet(b->context));
}

// Undoes `widen(like)`.
static inline MlirValue narrow_like(Builder *b, MlirValue x, MlirValue like) {
  return is_wide(like) ? x : narrow(b, x);
}

static inline MlirValue divide(Builder *b, MlirValue x, MlirValue y) {
  return ir_binary(b, "arith.divf", x, y);
}

static inline MlirValue negated(Builder *b, MlirValue x) { return ir_unary(b, "arith.negf", x); }
static inline MlirValue magnitude(Builder *b, MlirValue x) { return ir_unary(b, "math.absf", x); }

static inline MlirValue with_sign_of(Builder *b, MlirValue x, MlirValue sign) {
  return ir_binary(b, "math.copysign", x, sign);
}

static inline MlirValue subtracted_from(Builder *b, MlirValue x, double constant) {
  return ir_sub(b, ir_constant_like(b, x, constant), x);
}

static inline MlirValue reciprocal(Builder *b, MlirValue x) {
  return divide(b, ir_constant_like(b, x, 1), x);
}

static inline MlirValue is_nan(Builder *b, MlirValue x) {
  return ir_compare(b, COMPARE_NE, x, x, false);
}

// These two keep a NaN.
static inline MlirValue at_most(Builder *b, MlirValue x, double limit) {
  return ir_min(b, x, ir_constant_like(b, x, limit), false);
}

static inline MlirValue clamp(Builder *b, MlirValue x, double low, double high) {
  return at_most(b, ir_max(b, x, ir_constant_like(b, x, low), false), high);
}

static inline MlirValue horner(Builder *b, MlirValue x, const double *terms, int count) {
  MlirValue sum = ir_constant_like(b, x, terms[count - 1]);
  for (int i = count - 2; i >= 0; i--)
    sum = plus(b, ir_mul(b, sum, x), terms[i]);
  return sum;
}

#define POLYNOMIAL(b, x, terms) horner(b, x, terms, COUNT_OF(terms))

//===--- Arithmetic that loses nothing: exact.c ---===//

// The number high + low, where `high` is that sum rounded, or nearly.
typedef struct {
  MlirValue high, low;
} Pair;

Pair exact_sum(Builder *b, MlirValue x, MlirValue y);
// Of f64 values whose product is far from overflow and underflow.
Pair exact_product(Builder *b, MlirValue x, MlirValue y);
// An f64 as two numbers of 26 bits each.
Pair split_digits(Builder *b, MlirValue x);
// These keep nearly twice the bits of an f64.
Pair pair_constant(Builder *b, MlirValue like, double high, double low);
Pair pair_plus(Builder *b, Pair x, MlirValue y);
Pair pair_product(Builder *b, Pair x, Pair y);
// Of the two floats around an inexact number, the one whose last bit is set. Rounding that to a
// type with at least two bits fewer is like rounding the number. `excess` has the sign of the
// number minus `nearest`; it is zero or NaN when nothing was lost.
MlirValue rounded_to_odd(Builder *b, MlirValue nearest, MlirValue excess);
// x * y + z of f32 values, as an f64 that is rounded to odd.
MlirValue wide_multiply_add(Builder *b, MlirValue x, MlirValue y, MlirValue z);
