// Cases as the entry points of one module, which is compiled, linked and loaded once.
#pragma once

#include "driver/session.h"
#include "script.h"

typedef struct {
  int64_t first; // seed
  int count;
  const char *device;
  bool only_interprets; // the lowered kernels, and compiles nothing
  bool from_space;
} Batch;

// Prints and frees an error. True for NULL.
bool succeeded(NpucError *error);

// The session has no module yet, and serves one call of either function.

// Whether every case gives the unscheduled program's outputs. Prints what went wrong. A case
// that a GPU's passes get wrong is only counted, so that the others need not run again.
bool batch_check(Session *session, const Target *target, Batch batch, StepCounts *counts);
// Prints one case as a module that npu-compile and npu-check take.
bool batch_print(Session *session, const Target *target, int64_t seed, bool from_space);
