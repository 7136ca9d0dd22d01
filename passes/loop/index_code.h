// Index expressions as `arith` ops, on scalars or lane by lane.
#pragma once

#include "ir/arith.h"

typedef struct {
  MlirType type; // index, a vector of it, or i32 for narrow indices
  // The value of a variable, in that type.
  MlirValue (*variable)(Builder *b, MlirValue variable, void *data);
  void *data;
} IndexCode;

MlirValue emit_index(Builder *b, const IndexCode *code, Index index);
// Whether 32 bits hold every step of computing it.
bool index_is_narrow(Index index);
// The greatest power of two, up to `limit`, that divides every value of it.
int64_t index_alignment(Index index, int64_t limit);
// Whether all hold, and `also` unless that is null. Null when there is nothing to test.
MlirValue emit_conditions(Builder *b, const IndexCode *code, IndexList conditions, MlirValue also);
