// A CPU's kernels as functions of freestanding C99.
#pragma once

#include "codegen/source/code.h"
#include "ir/ir.h"
#include "target/target.h"

// Start with `C99File file = c99_file(arena)`.
typedef struct {
  Helpers helpers;
  Text kernels;
  Map called; // the names that begin with "npuc_" and occur in the code
  bool uses_floats;
} C99File;

static inline C99File c99_file(Arena *arena) {
  return (C99File){.helpers.text.arena = arena, .kernels.arena = arena};
}

// A kernel takes a pointer for each of its arguments, and then one for each type of which it needs
// scratch.
typedef struct {
  int64_t elements[C_TYPE_COUNT];
} ScratchSizes;

// Such as "f32".
const char *c99_short_name(CType type);

// The kernel's loops have been unrolled and vectorised, and its name is one of C. Returns false
// after it has reported an error.
bool c99_add_kernel(C99File *file, MlirOperation kernel, const Target *target,
                    ScratchSizes *scratch);

// c99_library.c

// Notes which of the library's functions some code calls. It holds no user's text but names.
void c99_note_calls(C99File *file, const char *code);
// The headers, the checks of the compiler, and those functions.
const char *c99_preamble(C99File *file);
