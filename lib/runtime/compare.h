// Whether two tensors hold the same values.
#pragma once

#include "runtime/tensor.h"

// An element may be off by `absolute`, plus `relative` times the largest finite magnitude among the
// expected ones. NaNs and infinities must match.
typedef struct {
  double relative; // for floats alone; negative for the element type's default
  double absolute;
} Tolerance;

typedef struct {
  size_t wrong; // how many elements are
  size_t first; // the first of those
  long double largest_error, allowed_error;
  long double largest_magnitude; // among the finite expected elements
} TensorDifference;

// The relative one; 0 for integers.
double default_tolerance(NpucElementType type);

// The tensors have one type and one rank. When their shapes differ, `wrong` is not 0.
TensorDifference compare_tensors(const Tensor *actual, const Tensor *expected, Tolerance tolerance);
// Such as "3 of 8 elements differ; ...", or "the largest error is ...".
const char *difference_text(Arena *arena, TensorDifference difference, const Tensor *actual,
                            const Tensor *expected);
