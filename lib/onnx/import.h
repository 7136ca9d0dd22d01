// Reading an ONNX model into the graph dialect.
#pragma once

#include "support/arena.h"
#include "support/file.h"
#include "support/text.h"

#include <mlir-c/IR.h>

// The values of one repeatable flag, as the user typed them.
typedef struct {
  const char *const *items;
  int count;
} OnnxFlagValues;

// One size for each symbolic dimension.
typedef struct {
  OnnxFlagValues dims; // --dim NAME=N
  const char *suffix;  // of the entry point's name
  const char *title;   // for messages; both are empty when there is no other
} Specialization;

// A name that matches nothing in the model is an error.
typedef struct {
  const Specialization *specializations; // at least one
  int specialization_count;
  OnnxFlagValues input_shapes; // --input-shape NAME=1x3x224x224
  OnnxFlagValues constants;    // --const NAME=FILE
  OnnxFlagValues outputs;      // --output NAME
  const char *output_path;     // -o, which must not be one of the model's external data files
  bool is_in_memory;           // the model has no folder, and so no external data
  void (*warn)(const char *message, void *data); // may be NULL
  void *warn_data;
} OnnxOptions;

// Builds a module with a public @main, or @main and a suffix, for each specialisation. `context`
// has our dialects registered. `bytes` is the content of the file at `path`, against whose folder
// external data is resolved.
//
// The importer takes `bytes` over and zeroes it, even on failure: weights are not copied out of a
// file, which stays mapped until the context is destroyed. The caller destroys the module. An error
// begins with `path`.
NPUC_MUST_USE NpucError *onnx_import(MlirContext context, const char *path, MappedFile *bytes,
                                     const OnnxOptions *options, MlirModule *module);

// The JSON that npuc_describe_model gives (describe.c). `path` is NULL for a model in memory. It
// takes `bytes` over too.
NPUC_MUST_USE NpucError *onnx_describe(const char *path, MappedFile *bytes, Text *json);

// The ONNX op types that can be imported, in alphabetical order.
typedef struct {
  const char **names;
  int count;
} OnnxOpTypes;

OnnxOpTypes onnx_supported_op_types(Arena *arena);
