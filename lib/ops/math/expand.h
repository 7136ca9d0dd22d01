// Rewrites scalar arithmetic so that it is defined for all inputs and needs no library. Kernels and
// the constant folder share it. See docs/arithmetic.md.
#pragma once

#include "ir/builder.h"

// What a processor has besides the arithmetic of f32.
typedef struct {
  bool has_fma;
  // Without it, a function of f32 that is expanded in f64 is left to the language's library.
  bool has_f64;
} MathUnit;

// Expands the `arith` and `math` ops inside `root` that work on scalars or vectors. Reports every
// op that would still need a library, and then returns false.
bool math_expand(const Builder *builder, MlirOperation root, MathUnit unit);
