#include "driver/model_kind.h"

#include "support/arena.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { SAMPLE_BYTES = 512, ONNX_FIRST_BYTE = 0x08 };

static const struct {
  const char *magic, *problem;
} other_formats[] = {
    {"\177ELF", "this is compiled code, not a model; npu-run runs an artifact"},
    {"\xFF\xFE", "this is UTF-16 text; save it as UTF-8"},
    {"\xFE\xFF", "this is UTF-16 text; save it as UTF-8"},
    {"PK\3\4", "this is a zip archive, such as a PyTorch checkpoint; export the model to ONNX"},
    {"version https://git-lfs", "this is a Git LFS pointer, not the model; run 'git lfs pull'"},
};

static bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

// The name decides only where the content does not, so that a damaged file gets the right error.
bool model_is_onnx(const char *path, const MappedFile *file) {
  if (!file->size || file_starts_with(file, "ML\xEFR"))
    return false;
  if (file->bytes[0] == ONNX_FIRST_BYTE || has_extension(path, ".onnx"))
    return true;
  if (has_extension(path, ".mlir") || has_extension(path, ".mlirbc"))
    return false;
  for (size_t i = 0; i < file->size && i < SAMPLE_BYTES; i++)
    if (file->bytes[i] < ' ' && !isspace(file->bytes[i]))
      return true;
  return false;
}

NpucError *model_refuse_other_formats(const char *path, const MappedFile *file) {
  for (int i = 0; i < COUNT_OF(other_formats); i++)
    if (file_starts_with(file, other_formats[i].magic))
      return error_new("%s: %s", path, other_formats[i].problem);
  return NULL;
}
