// Scalar and vector arithmetic. Each function picks the float or the integer op by its operands'
// type. C leaves the order of arguments open, so put at most one of these in an argument list.
#pragma once

#include "ir/builder.h"

// The type itself, or a vector's element.
MlirType lane_type(MlirType type);
// `lane`, or a vector of it when `like` is a vector.
MlirType type_shaped_like(MlirType lane, MlirType like);
bool value_is_float(MlirValue value);
// Whether this is a constant, a linear affine.apply, or an `arith` or `math` op, on scalars of
// supported types.
bool op_is_scalar_arithmetic(MlirOperation op);

// `type` is a float, signless integer or index type, or a vector of one.
MlirValue ir_constant(Builder *b, MlirType type, double value);
MlirValue ir_integer(Builder *b, MlirType type, int64_t value);
MlirValue ir_constant_like(Builder *b, MlirValue like, double value);
MlirValue ir_index(Builder *b, int64_t value);

// Ops whose result has the operands' type, such as "math.sqrt" or "arith.andi".
MlirValue ir_unary(Builder *b, const char *name, MlirValue x);
MlirValue ir_binary(Builder *b, const char *name, MlirValue x, MlirValue y);
// Such as "arith.sitofp" or "arith.index_cast".
MlirValue ir_convert(Builder *b, const char *name, MlirValue x, MlirType type);
// The bits of an f16 or a bf16, as an i16.
MlirValue ir_half_bits(Builder *b, MlirValue x);
// The bits of a float attribute, extended with zeros.
uint64_t float_attribute_bits(MlirAttribute number);

MlirValue ir_add(Builder *b, MlirValue x, MlirValue y);
MlirValue ir_sub(Builder *b, MlirValue x, MlirValue y);
MlirValue ir_mul(Builder *b, MlirValue x, MlirValue y);
MlirValue ir_select(Builder *b, MlirValue condition, MlirValue if_true, MlirValue if_false);

typedef enum { COMPARE_EQ, COMPARE_NE, COMPARE_LT, COMPARE_LE, COMPARE_GT, COMPARE_GE } Comparison;

// As in C: with a NaN, only COMPARE_NE holds. `is_unsigned` matters for integers alone.
MlirValue ir_compare(Builder *b, Comparison comparison, MlirValue x, MlirValue y, bool is_unsigned);
// A NaN on either side is the result.
MlirValue ir_max(Builder *b, MlirValue x, MlirValue y, bool is_unsigned);
MlirValue ir_min(Builder *b, MlirValue x, MlirValue y, bool is_unsigned);

// An index-typed value for an expression over SSA values, through affine.apply.
MlirValue ir_index_value(Builder *b, Index index);
// Whether all of the conditions hold, as an i1.
MlirValue ir_conditions(Builder *b, IndexList conditions);
