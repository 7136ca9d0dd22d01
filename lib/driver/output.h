// Where a compile's result goes: a file that is replaced whole, or standard output.
#pragma once

#include "support/file.h"

#include <mlir-c/IR.h>

enum { OUTPUT_BUFFER_BYTES = 1 << 16 };

typedef struct {
  OutputFile *file; // NULL for standard output
  NpucError *error; // of the first write that failed
  size_t appended, buffered;
  char buffer[OUTPUT_BUFFER_BYTES];
} Output;

bool output_is_standard(const char *path);

// Standard output, a descriptor, a pipe or a device.
bool output_is_stream(const char *path);

// On success the caller must close the output.
NPUC_MUST_USE NpucError *output_open(const char *path, Output *output);

// An MlirStringCallback whose user data is an Output.
void output_append(MlirStringRef piece, void *data);

// Puts the output in place, unless there is an `error`, which it then returns.
NPUC_MUST_USE NpucError *output_close(Output *output, NpucError *error);

// The same for outputs that belong together. None is put in place until all are written.
NPUC_MUST_USE NpucError *outputs_close(Output *outputs, int count, NpucError *error);

// Writes a module as text, with its locations.
NPUC_MUST_USE NpucError *module_write(MlirOperation module, const char *path);
