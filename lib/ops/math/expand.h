// Rewrites scalar arithmetic so that it is defined for all inputs and needs no library. Kernels and
// the constant folder share it. See docs/arithmetic.md.
#pragma once

#include "ir/builder.h"

// Expands the `arith` and `math` ops inside `root` that work on scalars or vectors. Reports every
// op that would still need a library, and then returns false. `has_fma` says whether math.fma is an
// instruction.
bool math_expand(const Builder *builder, MlirOperation root, bool has_fma);
