// Arithmetic on f16 and bf16, as arithmetic on f32 and on bits. No processor needs to know them.
#pragma once

#include "ir/builder.h"

// Whether the op computes with such a type. A bitcast to or from an integer does not.
bool op_computes_with_halves(MlirOperation op);
// Replaces the op. What it leaves may need expanding in turn, and is given in `left`.
void halves_expand(Builder *b, MlirOperation op, bool has_f64, MlirOperation *left);
