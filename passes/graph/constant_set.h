// Constant expressions: tensor constants, and what graph ops make of those alone.
#pragma once

#include "ir/ir.h"

// Of the values directly in a function; one inside a group is not in the set.
typedef struct {
  Arena *arena;
  Map values;
} ConstantSet;

ConstantSet constant_set_of(Arena *arena, MlirOperation function);
// Decides for the results of a new op. Call it for each, as it may have an erased op's address.
void constant_set_note(ConstantSet *set, MlirOperation op);
static inline bool constant_set_has(const ConstantSet *set, MlirValue value) {
  return map_get(&set->values, value.ptr) != NULL;
}
