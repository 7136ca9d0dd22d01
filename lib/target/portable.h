// A CPU that names no processor. Its code is written as C.
#pragma once

#include "target/target.h"

#include <string.h>

#define PORTABLE_TRIPLE "none"

static inline bool target_is_portable(const Target *target) {
  return strcmp(target->llvm.triple, PORTABLE_TRIPLE) == 0;
}
