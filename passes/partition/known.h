// The values of i8, ui8, i32 and i64 tensors that are known at compile time.
#pragma once

#include "ir/types.h"

#include <string.h>

typedef struct {
  const char *bytes;
  int64_t count; // 1 for a splat
  bool is_wide, is_long, is_unsigned;
} Known;

// Whether this is a constant, or a short expression of constants without groups and layouts.
bool value_is_known(MlirValue value);
// Evaluates such a value; the result lasts as long as the arena. Reports an error when that fails.
bool known_read(Arena *arena, MlirValue value, Known *known);

// An element by its row-major position.
static inline int64_t known_at(const Known *known, int64_t position) {
  if (known->count == 1)
    position = 0;
  if (known->is_long) {
    int64_t index;
    memcpy(&index, known->bytes + (position * 8), sizeof index);
    return index;
  }
  if (!known->is_wide)
    return known->is_unsigned ? ((const uint8_t *)known->bytes)[position]
                              : ((const int8_t *)known->bytes)[position];
  int32_t element;
  memcpy(&element, known->bytes + (position * 4), sizeof element);
  return element;
}

typedef struct {
  int64_t least, most;
} Extremes;

Extremes known_extremes(const Known *known);
