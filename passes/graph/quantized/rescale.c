// Turns the scale and the offset of a sum into the bias, multiplier and shift of a requantize.
#include "passes/graph/quantized/rewriter.h"

#include <math.h>

// In steps of the result, before it is rounded. Beyond the first the sum stays float; beyond the
// second it is worth a multiplication to place the bias more finely.
#define LARGEST_ERROR 0.25
#define SMALL_ERROR 0x1p-6
// That multiplication makes one unit of the sum no finer than this.
#define FINEST_UNIT 0x1p-12
// An offset this far from zero saturates the result whatever its zero point is.
#define SATURATING 257.0

// The result is (integer * gain + bias) * ratio.
typedef struct {
  double gain, bias, ratio;
  double error;
} Rescaling;

static Rescaling with_gain(double ratio, double offset, double gain) {
  double unit = ratio / gain, bias = round(offset / unit);
  return (Rescaling){gain, bias, unit, fabs((bias * unit) - offset)};
}

static bool fits(Rescaling plan, double bound) {
  return (plan.gain * fmax(bound, 1)) + fabs(plan.bias) <= INT32_MAX;
}

static bool is_whole_power_of_two(double x) { return x > 1 && ldexp(1, ilogb(x)) == x; }

// For ratio * integer + offset, where the integer is within `bound` of zero.
static Rescaling plan_rescaling(double ratio, double offset, double bound) {
  double limit = SATURATING + (fabs(ratio) * bound);
  offset = fmin(fmax(offset, -limit), limit);
  Rescaling plan = with_gain(ratio, offset, 1);
  if (fits(plan, bound)) {
    // A machine that only shifts right needs the gain to take what a ratio has above 1.
    while (is_whole_power_of_two(plan.ratio) ||
           (plan.error > SMALL_ERROR && fabs(plan.ratio) > FINEST_UNIT)) {
      Rescaling finer = with_gain(ratio, offset, plan.gain * 2);
      if (!fits(finer, bound))
        break;
      plan = finer;
    }
    return plan;
  }
  // The offset dwarfs the integers. They get a coarser unit than they should, or are left out.
  double bias = INT32_MAX - fmax(bound, 1), unit = copysign(offset / bias, ratio);
  Rescaling coarse = {1, unit * offset < 0 ? -bias : bias, unit, fabs(unit - ratio) * bound};
  if (coarse.error <= SMALL_ERROR || coarse.error <= fabs(ratio) * bound)
    return coarse;
  plan = with_gain(FINEST_UNIT, offset, 1);
  plan.error = fits(plan, 0) ? plan.error + (fabs(ratio) * bound) : INFINITY;
  plan.gain = 0;
  return plan;
}

// ratio = multiplier / 2^shift, with the least shift that loses no more than 31 bits must.
static void split_ratio(double ratio, double *multiplier, double *shift) {
  int exponent;
  frexp(ratio, &exponent);
  *shift = fmin(fmax(31 - exponent, 0), REQUANTIZE_MAX_SHIFT);
  *multiplier = fmin(fmax(round(ldexp(ratio, (int)*shift)), -INT32_MAX), INT32_MAX);
  for (; *shift > 0 && fmod(*multiplier, 2) == 0; --*shift)
    *multiplier /= 2;
}

static MlirValue parameter(Builder *b, Numbers x, unsigned bits) {
  return numbers_constant(b, numbers_compact(b->arena, x), mlirIntegerTypeGet(b->context, bits));
}

// The sum before it is interleaved, so that only bytes have to be. It may have no integers.
static Sum sum_of_phases(Arena *arena, Sum sum) {
  MlirOperation interleave = value_definition(sum.integers);
  if (!op_is(interleave, "graph.interleave"))
    return (Sum){0};
  sum.integers = op_operand(interleave, 0);
  sum.scale = numbers_before_interleave(arena, sum.scale, interleave);
  sum.offset = numbers_before_interleave(arena, sum.offset, interleave);
  sum.bound = numbers_before_interleave(arena, sum.bound, interleave);
  return sum.scale.values && sum.offset.values && sum.bound.values ? sum : (Sum){0};
}

MlirValue requantize_sum(Builder *b, Sum sum, const Goal *goal) {
  Sum phases = sum_of_phases(b->arena, sum);
  if (phases.integers.ptr) {
    MlirValue y = requantize_sum(b, phases, goal);
    return y.ptr ? rebuild(b, value_definition(sum.integers), &y, 1) : y;
  }
  Quantization to = goal->quantization;
  Shape shape = joint_shape(joint_shape(sum.scale.shape, sum.offset.shape), sum.bound.shape);
  Numbers gains = numbers_new(b->arena, shape), biases = numbers_new(b->arena, shape);
  Numbers multipliers = numbers_new(b->arena, shape), shifts = numbers_new(b->arena, shape);
  for (int64_t i = 0, count = shape_elements(shape); i < count; i++) {
    double bound = numbers_at(sum.bound, shape, i);
    Rescaling plan = plan_rescaling(numbers_at(sum.scale, shape, i) / to.scale,
                                    numbers_at(sum.offset, shape, i) / to.scale, bound);
    if (!(plan.error + (sum.error / to.scale) <= LARGEST_ERROR))
      return NO_VALUE;
    gains.values[i] = plan.gain;
    biases.values[i] = plan.bias;
    split_ratio(plan.ratio, &multipliers.values[i], &shifts.values[i]);
  }
  b->location = location_fuse(sum.location, goal->location);
  // A reshape goes last, so that the requantize can share a kernel with what makes the sum.
  MlirOperation reshape = value_definition(sum.integers);
  bool reshapes = op_is(reshape, "graph.reshape") && !shape.rank;
  MlirValue operands[4];
  operands[0] = multiplied(b, reshapes ? op_operand(reshape, 0) : sum.integers, gains);
  operands[1] = parameter(b, biases, 32);
  operands[2] = parameter(b, multipliers, 32);
  operands[3] = parameter(b, shifts, 8);
  OutputRange range = {to.zero_point, goal->min, goal->max};
  MlirValue y = GRAPH_VALUE(
      b, "graph.requantize", .operands = operands, .operand_count = COUNT_OF(operands),
      ATTRIBUTES(OUTPUT_RANGE_ATTRIBUTES(b->context, range), {"to", mlirTypeAttrGet(to.element)}));
  return reshapes ? rebuild(b, reshape, &y, 1) : y;
}
