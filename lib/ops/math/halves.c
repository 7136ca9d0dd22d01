// An op on f16 or bf16 runs in f32 and is then rounded. f32 has more than twice their bits, so the
// two roundings of a sum, product, quotient or root give what one would.
#include "ops/math/halves.h"

#include "ops/math/floats.h"

enum {
  BF16_DROPPED_BITS = 16,
  BF16_NAN = 0x7fc0,
  F16_DROPPED_BITS = 13,
  F16_SIGN = 0x8000,
  F16_SMALLEST_NORMAL = 0x400,
  F16_INFINITY = 0x7c00,
  F16_NAN = 0x7e00,
  F32_INFINITY = 0x7f800000,
  BIAS_DIFFERENCE = (127 - 15) << 23, // in the bits of an f32
};

static bool is_half(MlirValue x) { return type_is_half(lane_type(value_type(x))); }

bool op_computes_with_halves(MlirOperation op) {
  int halves = is_half(op_result(op, 0));
  for (int i = 0; i < op_operand_count(op); i++)
    halves += is_half(op_operand(op, i));
  return halves > (op_is(op, "arith.bitcast") ? 1 : 0);
}

static MlirValue f16_bits_to_f32(Builder *b, MlirValue bits) {
  MlirValue size = with_integer(b, "arith.andi", bits, F16_SIGN - 1);
  MlirValue moved = with_integer(b, "arith.shli", size, F16_DROPPED_BITS);
  MlirValue normal = plus(b, moved, BIAS_DIFFERENCE);
  MlirValue special = with_integer(b, "arith.ori", moved, F32_INFINITY);
  MlirValue small = convert(b, "arith.sitofp", size, mlirF32TypeGet(b->context));
  small = to_bits(b, times(b, small, 0x1p-24));
  MlirValue result = ir_select(b, is(b, size, COMPARE_GE, F16_INFINITY), special, normal);
  result = ir_select(b, is(b, size, COMPARE_LT, F16_SMALLEST_NORMAL), small, result);
  MlirValue sign = with_integer(b, "arith.shli", ir_sub(b, bits, size), 16);
  return from_bits(b, ir_binary(b, "arith.ori", result, sign));
}

static MlirValue half_to_f32(Builder *b, MlirValue x) {
  MlirAttribute constant;
  if (constant_lane_of(x, &constant))
    return ir_constant(b, type_shaped_like(mlirF32TypeGet(b->context), value_type(x)),
                       mlirFloatAttrGetValueDouble(constant));
  MlirValue bits = to_integer(b, "arith.extui", ir_half_bits(b, x), 32);
  if (mlirTypeIsAF16(lane_type(value_type(x))))
    return f16_bits_to_f32(b, bits);
  return from_bits(b, with_integer(b, "arith.shli", bits, BF16_DROPPED_BITS));
}

// To nearest, with ties to even. A carry runs on into the exponent, as it should.
static MlirValue drop_bits(Builder *b, MlirValue bits, int count) {
  MlirValue last = with_integer(b, "arith.andi", with_integer(b, "arith.shrui", bits, count), 1);
  MlirValue raised = plus(b, ir_add(b, bits, last), (1 << (count - 1)) - 1);
  return with_integer(b, "arith.shrui", raised, count);
}

static MlirValue f32_to_f16_bits(Builder *b, MlirValue x) {
  MlirValue size = magnitude(b, x);
  MlirValue normal = drop_bits(b, plus(b, to_bits(b, size), -BIAS_DIFFERENCE), F16_DROPPED_BITS);
  normal = with_integer(b, "arith.minui", normal, F16_INFINITY);
  // The last place of 0.5 is that of the denormals, so the addition rounds as they need.
  MlirValue small = with_integer(b, "arith.andi", to_bits(b, plus(b, size, 0.5)), F16_SIGN - 1);
  MlirValue result = ir_select(b, is(b, size, COMPARE_LT, 0x1p-14), small, normal);
  MlirValue upper = with_integer(b, "arith.shrui", to_bits(b, x), 16);
  return ir_binary(b, "arith.ori", result, with_integer(b, "arith.andi", upper, F16_SIGN));
}

// From f32 or f64.
static MlirValue rounded(Builder *b, MlirValue x, MlirType half) {
  if (is_wide(x)) {
    MlirValue nearest = narrow(b, x);
    x = rounded_to_odd(b, nearest, ir_sub(b, x, widen(b, nearest)));
  }
  bool is_f16 = mlirTypeIsAF16(half);
  MlirValue bits = is_f16 ? f32_to_f16_bits(b, x) : drop_bits(b, to_bits(b, x), BF16_DROPPED_BITS);
  bits = except(b, bits, is_nan(b, x), is_f16 ? F16_NAN : BF16_NAN);
  return convert(b, "arith.bitcast", to_integer(b, "arith.trunci", bits, 16), half);
}

// Exact, or else rounded to odd.
static MlirValue integer_to_float(Builder *b, const char *conversion, MlirValue x) {
  enum { EXCESS = (1 << (64 - DBL_MANT_DIG)) - 1 };
  int64_t bytes = element_bytes(lane_type(value_type(x)));
  MlirType type = bytes <= 2 ? mlirF32TypeGet(b->context) : mlirF64TypeGet(b->context);
  MlirValue nearest = convert(b, conversion, x, type);
  if (bytes < 8)
    return nearest;
  MlirValue carry = plus(b, with_integer(b, "arith.andi", x, EXCESS), EXCESS);
  MlirValue odd = with_integer(b, "arith.andi", ir_binary(b, "arith.ori", x, carry), ~EXCESS);
  MlirValue is_exact = is(b, magnitude(b, nearest), COMPARE_LT, ldexp(1, DBL_MANT_DIG));
  return ir_select(b, is_exact, nearest, convert(b, conversion, odd, type));
}

// Without f64. The larger the integer, the more of its low bits are gathered into one.
static MlirValue integer_to_f32(Builder *b, const char *conversion, MlirValue x) {
  enum { STEP = 11 };
  MlirType f32 = mlirF32TypeGet(b->context);
  int bits = 8 * (int)element_bytes(lane_type(value_type(x)));
  MlirValue size = magnitude(b, convert(b, conversion, x, f32)), kept = x;
  for (int dropped = STEP; FLT_MANT_DIG + dropped - STEP < bits; dropped += STEP) {
    int64_t low = ((int64_t)1 << dropped) - 1;
    MlirValue carry = with_integer(b, "arith.addi", with_integer(b, "arith.andi", x, low), low);
    MlirValue odd = with_integer(b, "arith.andi", ir_binary(b, "arith.ori", x, carry), ~low);
    kept =
        ir_select(b, is(b, size, COMPARE_GE, ldexp(1, FLT_MANT_DIG + dropped - STEP)), odd, kept);
  }
  return convert(b, conversion, kept, f32);
}

// Likewise. The product of two halves is exact, unless it leaves the range of f32.
static MlirValue narrow_multiply_add(Builder *b, MlirValue x, MlirValue y, MlirValue z) {
  Pair sum = exact_sum(b, ir_mul(b, x, y), z);
  return rounded_to_odd(b, IR_VALUE(b, "math.fma", OPERANDS(x, y, z), RESULT(value_type(x))),
                        sum.low);
}

// Ops that only pass a value on keep all of its bits.
static MlirValue moved(Builder *b, MlirOperation op) {
  MlirValue bits = ir_half_bits(b, op_operand(op, op_operand_count(op) - 1));
  if (op_is(op, "arith.select"))
    bits = ir_select(b, op_operand(op, 0), ir_half_bits(b, op_operand(op, 1)), bits);
  return ir_convert(b, "arith.bitcast", bits, value_type(op_result(op, 0)));
}

static MlirValue unrounded(Builder *b, MlirOperation op, bool has_f64, MlirOperation *left) {
  ValueList x = op_operands(b->arena, op);
  for (int i = 0; i < x.count; i++)
    if (is_half(x.items[i]))
      x.items[i] = half_to_f32(b, x.items[i]);
  MlirValue result = op_result(op, 0);
  if (op_is(op, "arith.truncf"))
    return x.items[0];
  if (op_is(op, "arith.extf"))
    return is_wide(result) ? widen(b, x.items[0]) : x.items[0];
  if (op_is(op, "arith.sitofp") || op_is(op, "arith.uitofp"))
    return (has_f64 ? integer_to_float : integer_to_f32)(b, op_name(op), x.items[0]);
  if (op_is(op, "math.fma"))
    return (has_f64 ? wide_multiply_add : narrow_multiply_add)(b, x.items[0], x.items[1],
                                                               x.items[2]);
  MlirType type = value_type(result);
  type = type_shaped_like(type_widened(lane_type(type)), type);
  *left = ir_op_like(b, op, x, (TypeList){&type, 1, 1});
  return op_result(*left, 0);
}

void halves_expand(Builder *b, MlirOperation op, bool has_f64, MlirOperation *left) {
  *left = NO_OP;
  if (op_is(op, "arith.select") || op_is(op, "arith.bitcast")) {
    op_replace(op, moved(b, op));
    return;
  }
  MlirValue result = unrounded(b, op, has_f64, left);
  MlirType lane = lane_type(value_type(op_result(op, 0)));
  op_replace(op, type_is_half(lane) ? rounded(b, result, lane) : result);
}
