// The intrinsic that an accelerator's description implies.
#pragma once

#include "ir/ir.h"

#define MATRIX_INTRINSIC "npu_matrix"

// NULL when the module's target has no accelerator.
const char *matrix_intrinsic_text(Arena *arena, MlirOperation module);
