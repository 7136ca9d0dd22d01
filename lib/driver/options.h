#pragma once

#include "npuc/compiler.h"
#include "support/arena.h"

typedef VEC(const char *) OptionValues;

// The defaults when zeroed.
struct NpucCompileOptions {
  Arena arena;
  NpucEmit emit;
  const char *target;
  NpucWarningHandler warn;
  void *warn_data;
  OptionValues settings, dims, input_shapes, constants, outputs, intrinsic_files, linked_files,
      plugins;
};
