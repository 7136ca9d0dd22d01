// Tells what kind of file a model is.
#pragma once

#include "support/file.h"

// In either case of letters. `extension` starts with its dot.
bool path_has_extension(const char *path, const char *extension);

// Any other model is MLIR.
bool model_is_onnx(const char *path, const MappedFile *file);
