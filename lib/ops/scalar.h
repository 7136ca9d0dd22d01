// ONNX's arithmetic on single elements. `element` is the tensors' element type, which tells signed
// from unsigned.
#pragma once

#include "ir/arith.h"

// Integers round towards zero.
MlirValue scalar_divide(Builder *b, MlirType element, MlirValue x, MlirValue y);
// The remainder has the sign of `x` when `truncated`, and otherwise that of `y`.
MlirValue scalar_remainder(Builder *b, MlirType element, MlirValue x, MlirValue y, bool truncated);
MlirValue scalar_power(Builder *b, MlirType element, MlirValue base, MlirType exponent_element,
                       MlirValue exponent);
// A float becomes an integer by rounding towards zero; it saturates, and NaN gives zero.
MlirValue scalar_cast(Builder *b, MlirValue x, MlirType from, MlirType to);
