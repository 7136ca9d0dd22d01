// Names a file that was given in place of another, by its contents, and says what to do about it.
#pragma once

#include "support/file.h"

#define MLIR_BYTECODE_MAGIC "ML\xEFR"

// What the file was given as.
typedef enum {
  FILE_AS_MODEL, // ONNX or MLIR
  FILE_AS_ONNX,
  FILE_AS_MLIR,
  FILE_AS_WEIGHTS, // raw bytes, which only a failed download is known not to be
  FILE_AS_MEMORY,  // raw bytes, which a file with a long magic number is not either
  FILE_AS_ARTIFACT,
  FILE_AS_TENSOR,
  FILE_AS_TARGET,
  FILE_AS_TUNING,
  FILE_AS_STREAM,
} FileRole;

// NULL unless the file is known to be something else. The error does not name the file.
NPUC_MUST_USE NpucError *file_refuse_misfit(const MappedFile *file, FileRole role);

// For a file that could not be read: the above in place of `error`, if it has more to say.
NPUC_MUST_USE NpucError *file_explain(NpucError *error, const MappedFile *file, FileRole role);

// Such as "a NumPy array". NULL if the file is of no known kind, or of one that outputs have too.
const char *file_irreplaceable_kind(const MappedFile *file);
