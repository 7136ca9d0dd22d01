// Intrinsics from outside a module. One that is used is copied in, so the module stands alone.
#pragma once

#include "dialects/te/intrinsic.h"

// Copies the intrinsics of a file into the module. Returns false after it has reported an error.
bool intrinsics_load_file(MlirOperation module, const char *path);

// A copy, in no module, of the built-in intrinsic of that name; null when there is none.
MlirOperation intrinsic_builtin(MlirContext context, const char *name);

// The names of the module's intrinsics and of the built-in ones, for messages.
const char *intrinsic_names(Arena *arena, MlirOperation module);
