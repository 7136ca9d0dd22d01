#include "driver/model_kind.h"

#include "support/file_kind.h"

#include <ctype.h>
#include <string.h>

enum { SAMPLE_BYTES = 512, ONNX_FIRST_BYTE = 0x08 };

// The name decides only where the content does not, so that a damaged file gets the right error.
bool model_is_onnx(const char *path, const MappedFile *file) {
  if (!file->size || file_starts_with(file, MLIR_BYTECODE_MAGIC))
    return false;
  if (file->bytes[0] == ONNX_FIRST_BYTE || path_has_extension(path, ".onnx"))
    return true;
  if (path_has_extension(path, ".mlir") || path_has_extension(path, ".mlirbc"))
    return false;
  for (size_t i = 0; i < file->size && i < SAMPLE_BYTES; i++)
    if (file->bytes[i] < ' ' && !isspace(file->bytes[i]))
      return true;
  return false;
}
