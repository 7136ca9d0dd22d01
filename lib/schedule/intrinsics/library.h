// Intrinsics from outside a module. One that is used is copied in, so the module stands alone.
#pragma once

#include "dialects/te/intrinsic.h"

// Copies the intrinsics of a file into the module. Returns false after it has reported an error.
bool intrinsics_load_file(MlirOperation module, const char *path);

typedef struct {
  const char *name;
  const char *text; // MLIR that defines it
} IntrinsicText;

// Those of plugins are the `extension` of a context's schedule dialect.
typedef VEC(IntrinsicText) IntrinsicTexts;

// The text of a built-in intrinsic or of one in `added`, which may be NULL. NULL when there is
// none.
const char *intrinsic_source(const IntrinsicTexts *added, const char *name);

// A copy, in no module, of the built-in, the plugin's or the target's intrinsic of that name; null
// when there is none.
MlirOperation intrinsic_builtin(Arena *arena, MlirOperation module, const char *name);

// The names of the module's intrinsics, the built-in ones and the plugins', for messages.
const char *intrinsic_names(Arena *arena, MlirOperation module);
