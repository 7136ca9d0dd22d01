// What differs between the iterations of a loop. Threads can share all the rest.
#pragma once

#include "dialects/loop/loop.h"

typedef struct {
  MlirOperation loop;
  Map varying; // values, buffers and ops
} Variation;

// A buffer of the loop's own varies unless every iteration fills it alike. One from outside varies
// when the loop writes it.
Variation variation_over(Arena *arena, MlirOperation loop);

static inline bool value_varies(const Variation *variation, MlirValue value) {
  return map_get(&variation->varying, value.ptr);
}
// By its own operands, or by a condition around it.
static inline bool op_varies(const Variation *variation, MlirOperation op) {
  return map_get(&variation->varying, op.ptr);
}
// The first of `op` and the ops inside it that varies, or null.
MlirOperation first_varying_op(Arena *arena, const Variation *variation, MlirOperation op);
