// The weights, written straight from their attributes into the linked artifact. The linker only
// leaves room for them, or it would hold them twice more in memory.
#pragma once

#include "ir/ir.h"

// Each returns false after it has reported an error.

// Writes an object that reserves that room to an empty file. It is for the same machine as the
// object `sibling`.
bool weights_write_placeholder(MlirOperation module, MlirStringRef sibling, int descriptor);
// Fills the room in the shared object at `path`.
bool weights_fill(MlirOperation module, const char *path);
