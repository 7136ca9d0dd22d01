// What --precision leaves on the module.
#pragma once

#include "ir/ir.h"

#include <string.h>

// "f32" or "bf16": the operands of float32 contractions.
#define PRECISION_ATTRIBUTE "npuc.precision"
// How many operators --graph-use-bf16 has changed.
#define BF16_OPERATORS_ATTRIBUTE "npuc.bf16_operators"

static inline bool module_wants_bf16(MlirOperation module) {
  const char *precision = op_string(module, PRECISION_ATTRIBUTE);
  return precision && strcmp(precision, "bf16") == 0;
}
