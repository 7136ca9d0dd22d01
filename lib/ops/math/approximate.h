// Cheaper forms of the activations, within the bounds of docs/arithmetic.md.
#pragma once

#include "ir/builder.h"

// Replaces the expressions inside `root` that have a cheaper form and whose function carries
// `fastmath<afn>`. `has_fma` says whether math.fma is an instruction.
void math_approximate(const Builder *builder, MlirOperation root, bool has_fma);
