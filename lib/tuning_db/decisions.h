// What picks one schedule out of a kernel's space.
#pragma once

#include "support/arena.h"

#include <stdint.h>

// The value that one sampling point takes.
typedef struct {
  const char *name;
  int64_t value;
} Decision;

typedef VEC(Decision) Decisions;
