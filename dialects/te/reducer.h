// The commutative operations by which a stage combines its terms.
#pragma once

#include "ir/builder.h"

// `element` is the element type of the stage's output, which tells signed from unsigned.
typedef struct {
  const char *name;
  MlirValue (*identity)(Builder *b, MlirType element);
  MlirValue (*combine)(Builder *b, MlirType element, MlirValue total, MlirValue term);
} Reducer;

// NULL for an unknown name, or for NULL.
const Reducer *reducer_find(const char *name);
// "add, mul, ...", for messages.
const char *reducer_names(Arena *arena);
