// Sigmoid and both kinds of GELU are one function, height / (1 + 2^t). Since that divides anyway,
// 2^t is taken as a quotient too, which needs half the terms of a polynomial.
#include "ops/math/approximate.h"

#include "ir/approximable.h"
#include "ops/math/floats.h"

// From scripts/fit_polynomials.py, lowest power first:
//   2^f = (e + f) / (e - f), where e = quotient_terms(f^2)     for |f| <= 1/2
//   2^(f + 1) = 2 + f power_terms(f)                           for |f| <= 1/2
//   1 + erf(x) = 2 / (1 + 2^(-x odds_terms(x^2)))              for |x| <= ERF_LIMIT
static const double quotient_terms[] = {2.88540816, 0.115235835};
static const double power_terms[] = {1.38629401, 0.480444938, 0.111014225, 0.0193425883,
                                     0.00265388144};
static const double odds_terms[] = {3.25581551,     0.296519101,    -0.000533045619,
                                    -0.00180471735, 0.000258619402, -1.72365562e-05,
                                    4.56853144e-07};

// The exponents whose bits are those of zero and of infinity. Clamping to them gives exact limits.
enum { EXPONENT_OF_ZERO = FLT_MIN_EXP - 2, EXPONENT_OF_INFINITY = FLT_MAX_EXP };
// Where x odds_terms(x^2) rounds to EXPONENT_OF_INFINITY.
#define ERF_LIMIT 4.9883

typedef struct {
  Builder *b;
  bool has_fma;
} Approximator;

static MlirValue multiply_add(Approximator a, MlirValue x, MlirValue y, MlirValue z) {
  return a.has_fma ? IR_VALUE(a.b, "math.fma", OPERANDS(x, y, z), RESULT(value_type(x)))
                   : ir_add(a.b, ir_mul(a.b, x, y), z);
}

static MlirValue polynomial(Approximator a, MlirValue x, const double *terms, int count) {
  MlirValue sum = ir_constant_like(a.b, x, terms[count - 1]);
  for (int i = count - 2; i >= 0; i--)
    sum = multiply_add(a, sum, x, ir_constant_like(a.b, x, terms[i]));
  return sum;
}

// The number scale * 2^fraction.
typedef struct {
  MlirValue scale, fraction;
} Power;

// 2^(x y + offset). The exponent must round to one in [EXPONENT_OF_ZERO, EXPONENT_OF_INFINITY].
static Power split_power(Approximator a, MlirValue x, MlirValue y, int offset) {
  Builder *b = a.b;
  // Adding a large number drops the fraction, and leaves the biased exponent in the lowest bits.
  MlirValue large =
      ir_constant_like(b, x, ldexp(1.5, fraction_bits(x)) + exponent_bias(x) + offset);
  MlirValue sum = multiply_add(a, x, y, large);
  MlirValue fraction = multiply_add(a, x, y, ir_sub(b, large, sum));
  MlirValue bits = with_integer(b, "arith.shli", to_bits(b, sum), fraction_bits(x));
  return (Power){from_bits(b, bits), fraction};
}

// The scale is halved, so that it overflows no sooner than the result.
static MlirValue approximate_exp(Approximator a, MlirValue x) {
  Builder *b = a.b;
  x = clamp(b, x, (EXPONENT_OF_ZERO + 1) * M_LN2, (EXPONENT_OF_INFINITY + 1) * M_LN2);
  Power power = split_power(a, x, ir_constant_like(b, x, M_LOG2E), -1);
  MlirValue terms = polynomial(a, power.fraction, power_terms, COUNT_OF(power_terms));
  return ir_mul(b, multiply_add(a, terms, power.fraction, ir_constant_like(b, x, 2)), power.scale);
}

// 1 / (1 + 2^(x y)), or twice that.
static MlirValue logistic(Approximator a, MlirValue x, MlirValue y, bool is_doubled) {
  Builder *b = a.b;
  Power power = split_power(a, x, y, 0);
  MlirValue f = power.fraction;
  MlirValue even = polynomial(a, ir_mul(b, f, f), quotient_terms, COUNT_OF(quotient_terms));
  MlirValue above = ir_add(b, even, f), below = ir_sub(b, even, f);
  MlirValue divisor = multiply_add(a, power.scale, above, below);
  return divide(b, is_doubled ? ir_add(b, below, below) : below, divisor);
}

// 1 / (1 + exp(slope x)), or twice that.
static MlirValue linear_logistic(Approximator a, MlirValue x, double slope, bool is_doubled) {
  double one_end = EXPONENT_OF_ZERO * M_LN2 / slope, other = EXPONENT_OF_INFINITY * M_LN2 / slope;
  x = clamp(a.b, x, fmin(one_end, other), fmax(one_end, other));
  return logistic(a, x, ir_constant_like(a.b, x, slope * M_LOG2E), is_doubled);
}

// The function whose operand is `x` wants no more than a rounded reciprocal would give.
static MlirValue without_division(Builder *b, MlirValue x) {
  MlirOperation op = value_definition(x);
  MlirAttribute divisor;
  if (!op_is(op, "arith.divf") || !constant_lane_of(op_operand(op, 1), &divisor))
    return x;
  double factor = 1 / mlirFloatAttrGetValueDouble(divisor);
  return isnormal((float)factor) ? times(b, op_operand(op, 0), factor) : x;
}

static MlirValue one_plus_erf(Approximator a, MlirValue x) {
  // Above 4 the result is 2, and the polynomial need not reach EXPONENT_OF_ZERO.
  x = clamp(a.b, without_division(a.b, x), -ERF_LIMIT, 4.5);
  double terms[COUNT_OF(odds_terms)];
  for (int i = 0; i < COUNT_OF(terms); i++)
    terms[i] = -odds_terms[i];
  return logistic(a, x, polynomial(a, ir_mul(a.b, x, x), terms, COUNT_OF(terms)), true);
}

//===--- Finding them ---===//

static bool is_one(MlirValue value) {
  MlirAttribute lane;
  return constant_lane_of(value, &lane) && mlirAttributeIsAFloat(lane) &&
         mlirFloatAttrGetValueDouble(lane) == 1;
}

static bool is_approximable(MlirOperation op, const char *name) {
  return op_is(op, name) && op_is_approximable(op);
}

// The x of `1 + function(x)`, or null.
static MlirValue operand_of_one_plus(MlirOperation sum, const char *function) {
  for (int side = 0; op_is(sum, "arith.addf") && side < 2; side++) {
    MlirOperation term = value_definition(op_operand(sum, side));
    if (is_one(op_operand(sum, 1 - side)) && is_approximable(term, function))
      return op_operand(term, 0);
  }
  return NO_VALUE;
}

// Null when the op has no cheaper form.
static MlirValue cheaper_form(Approximator a, MlirOperation op) {
  if (is_approximable(op, "math.exp"))
    return approximate_exp(a, op_operand(op, 0));
  MlirValue x = operand_of_one_plus(op, "math.erf");
  if (x.ptr)
    return one_plus_erf(a, x);
  x = operand_of_one_plus(op, "math.tanh");
  if (x.ptr)
    return linear_logistic(a, x, -2, true);
  if (op_is(op, "arith.divf") && is_one(op_operand(op, 0)))
    x = operand_of_one_plus(value_definition(op_operand(op, 1)), "math.exp");
  if (!x.ptr)
    return NO_VALUE;
  return op_is(value_definition(x), "arith.negf")
             ? linear_logistic(a, op_operand(value_definition(x), 0), -1, false)
             : linear_logistic(a, x, 1, false);
}

void math_approximate(const Builder *builder, MlirOperation root, bool has_fma) {
  OpList ops = op_collect(builder->arena, root, NULL);
  bool has_changed = false;
  // Backwards, so that a whole sigmoid is seen before its exponential.
  for (int i = ops.count - 1; i >= 0; i--) {
    Builder b = builder_before(builder, ops.items[i]);
    MlirValue result = cheaper_form((Approximator){&b, has_fma}, ops.items[i]);
    if (result.ptr)
      op_replace(ops.items[i], result);
    has_changed |= result.ptr != NULL;
  }
  if (has_changed)
    op_erase_dead_code(root);
}
