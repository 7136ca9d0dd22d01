// Compares a compiled model with the reference interpreter or with expected outputs, and locates a
// difference. See docs/checking.md.
#pragma once

#include "driver/flags.h"
#include "runtime/compare.h"
#include "support/text.h"

typedef struct {
  const char *model_path;
  FlagValues flags;
  CommandValues inputs;         // each "[NAME=]FILE"; those left out are seeded
  CommandValues expected;       // "[NAME=]FILE" for outputs, or none
  const char *expected_tensors; // an archive of the model's tensors by name, or NULL
  const char *entry_name;       // NULL: the one that the files fit or, without files, every one
  int64_t threads;
  const char *device; // as NpucInstanceOptions has it
  const char *remote; // the URL of the server that runs the compiled program; NULL runs it here
  Tolerance tolerance;
  int64_t step_tolerance;
  const char *reproducer;  // a directory; NULL for a new temporary one
  NpucWarningHandler warn; // may be NULL
} CheckRequest;

// Appends its findings to `report`, which is worth reading after an error too. An error means that
// the check could not be finished. It forks, so the process must have no other threads.
NPUC_MUST_USE NpucError *check_model(const CheckRequest *request, Text *report, bool *agrees);
