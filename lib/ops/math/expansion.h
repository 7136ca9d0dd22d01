// The tables of expansions, and the shorthand in which they are written.
#pragma once

#include "ir/arith.h"

typedef struct {
  const char *op; // NULL ends a table
  // One of these builds the result from the operands, or from the op. Null leaves the op as it is.
  MlirValue (*unary)(Builder *b, MlirValue x);
  MlirValue (*binary)(Builder *b, MlirValue x, MlirValue y);
  MlirValue (*rewrite)(Builder *b, MlirOperation op);
  MlirValue (*in_f64)(Builder *b, MlirValue x); // an f32 is widened for it
  // For an f32, in the place of one that would widen it.
  MlirValue (*without_f64)(Builder *b, MlirOperation op);
} Expansion;

static inline MlirValue leave_to_library(Builder *b, MlirOperation op) {
  (void)b, (void)op;
  return NO_VALUE;
}

#define WIDENS .without_f64 = leave_to_library

extern const Expansion function_expansions[], trigonometric_expansions[], remainder_expansions[],
    integer_expansions[];

// Whether every lane of the value is one known constant, which is then given.
static inline bool constant_lane_of(MlirValue value, MlirAttribute *lane) {
  MlirOperation definition = value_definition(value);
  if (!op_is(definition, "arith.constant"))
    return false;
  *lane = op_attribute(definition, "value");
  if (mlirAttributeIsADenseElements(*lane) && mlirDenseElementsAttrIsSplat(*lane))
    *lane = mlirDenseElementsAttrGetSplatValue(*lane);
  return mlirAttributeIsAInteger(*lane) || mlirAttributeIsAFloat(*lane);
}

// These take a constant as their last operand.

static inline MlirValue plus(Builder *b, MlirValue x, double constant) {
  return ir_add(b, x, ir_constant_like(b, x, constant));
}

static inline MlirValue times(Builder *b, MlirValue x, double constant) {
  return ir_mul(b, x, ir_constant_like(b, x, constant));
}

static inline MlirValue with_integer(Builder *b, const char *op, MlirValue x, int64_t constant) {
  return ir_binary(b, op, x, ir_integer(b, value_type(x), constant));
}

// Integers count as signed.
static inline MlirValue is(Builder *b, MlirValue x, Comparison comparison, double constant) {
  return ir_compare(b, comparison, x, ir_constant_like(b, x, constant), false);
}

// `x`, but the constant where the condition holds.
static inline MlirValue except(Builder *b, MlirValue x, MlirValue condition, double constant) {
  return ir_select(b, condition, ir_constant_like(b, x, constant), x);
}

static inline MlirValue both(Builder *b, MlirValue p, MlirValue q) {
  return ir_binary(b, "arith.andi", p, q);
}

static inline MlirValue either(Builder *b, MlirValue p, MlirValue q) {
  return ir_binary(b, "arith.ori", p, q);
}
