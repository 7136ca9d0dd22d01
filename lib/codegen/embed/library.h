// A model as a static library. Every symbol that it defines begins with the model's prefix.
#pragma once

#include "codegen/embed/interface.h"
#include "codegen/weights.h"
#include "target/target.h"

typedef struct {
  const Interface *interface;
  Weights weights;
  Text code; // one relocatable object
} Library;

// Each returns false after it has reported an error.

// The interface's module is in the LLVM dialect. `files` are the user's objects and archives.
bool library_build(const Interface *interface, const Target *target, const char *const *files,
                   int file_count, Library *library);
bool library_write(const Library *library, MlirStringCallback write, void *sink);
