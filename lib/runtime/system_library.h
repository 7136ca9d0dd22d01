// Finding at run time the functions of a library that the system may lack.
#pragma once

#include "support/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  const char *name;
  size_t offset; // of its pointer in the caller's table
} LibraryFunction;

typedef struct {
  const char *title; // in messages
  const char *file;
  const char *oldest_version; // that has all of the functions
  const char *advice;         // for when the file is missing
  // Functions that the process already has come first, as they would for a linked library.
  bool may_be_preloaded;
  const LibraryFunction *functions;
  int function_count;
} SystemLibrary;

// Fills in `table`. The library stays loaded until the process ends: drivers start threads.
NPUC_MUST_USE NpucError *system_library_load(const SystemLibrary *library, void *table);
