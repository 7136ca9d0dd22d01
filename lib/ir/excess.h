// Where MLIR that someone else wrote passes the limits of support/input_limits.h.
#pragma once

#include "ir/ir.h"

typedef struct {
  const char *problem; // NULL if there is none
  int line, column;
} TextExcess;

// Where text asks so much that MLIR's parser must not see it.
TextExcess find_text_excess(Arena *arena, MlirStringRef text);

// What bytecode or aliases can build without a bracket. The module need not have been verified.
// NULL if it is within the limits.
const char *find_module_excess(Arena *arena, MlirOperation module);
