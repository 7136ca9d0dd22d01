// The steps in which a quantised model's differences are counted. See docs/checking.md.
#pragma once

#include "ir/ir.h"
#include "runtime/compare.h"

// For each output, the size of a step: 1 for a quantised integer, a scale for a float, or 0.
typedef VEC(double) StepSizes;

// Empty for a function on buffers.
StepSizes output_steps(Arena *arena, MlirOperation function);

static inline double step_at(StepSizes steps, int output) {
  return output < steps.count ? steps.items[output] : 0;
}

// The least --step-tolerance with which the tensors agree. `difference` is what they gave without
// one. Infinite when none would do.
double steps_needed(TensorDifference difference, double step);
// Such as "up to 2 steps of 0.25 away".
const char *steps_text(Arena *arena, TensorDifference difference, double step);

// More steps than this are taken for a fault, so no tolerance is proposed for them.
enum { MOST_ROUNDING_STEPS = 16 };

#define QUANTIZED_ROUNDING                                                                         \
  "rounding: each layer of a quantised model may be a step away from another implementation's, "   \
  "and such steps add up"
