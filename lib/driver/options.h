#pragma once

#include "npuc/compiler.h"
#include "support/arena.h"

typedef VEC(const char *) OptionValues;

// The defaults when zeroed.
struct NpucCompileOptions {
  Arena arena;
  NpucEmit emit;
  const char *target;
  const char *name; // of the symbols of an embedded model; NULL takes it from the output's
  const char *report, *tuning;
  const char *precision; // NULL for the module's own
  NpucWarningHandler warn;
  void *warn_data;
  OptionValues settings, dims, input_shapes, constants, outputs, intrinsic_files, linked_files,
      plugins, placements, disabled_passes;
  bool strict_math, no_fallback;
  int virtual_threads; // 0 for the default
};

// A copy that lives in the arena, and that nothing may be added to.
NpucCompileOptions options_copy(Arena *arena, const NpucCompileOptions *options);
