// Index expressions as `arith` ops, on scalars or lane by lane.
#pragma once

#include "ir/arith.h"

typedef struct {
  MlirType type; // index, or a vector of it
  // The value of a variable, in that type.
  MlirValue (*variable)(Builder *b, MlirValue variable, void *data);
  void *data;
} IndexCode;

MlirValue emit_index(Builder *b, const IndexCode *code, Index index);
// Whether all hold, and `also` unless that is null. Null when there is nothing to test.
MlirValue emit_conditions(Builder *b, const IndexCode *code, IndexList conditions, MlirValue also);
