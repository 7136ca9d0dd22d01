// Finding a driver's functions at run time.
#pragma once

#include "support/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  const char *name;
  size_t offset; // of its pointer in the caller's table
} DriverFunction;

typedef struct {
  const char *file;
  const char *oldest_version; // that has all of the functions
  const char *advice;         // for when the file is missing
  // Functions that the process already has come first, as they would for a linked library.
  bool may_be_preloaded;
  const DriverFunction *functions;
  int function_count;
} DriverLibrary;

// Fills in `table`. The library stays loaded until the process ends: drivers start threads.
NPUC_MUST_USE NpucError *driver_library_load(const DriverLibrary *library, void *table);
