// The mark on a function that a kernel may approximate; see docs/arithmetic.md.
#pragma once

#include "ir/builder.h"

// A unary `math` op that carries `fastmath<afn>` if it works on f32, and so may be approximated.
MlirValue ir_approximable(Builder *b, const char *name, MlirValue x);
bool op_is_approximable(MlirOperation op);
