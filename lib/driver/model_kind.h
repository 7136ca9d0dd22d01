// Tells what kind of file a model is.
#pragma once

#include "support/file.h"

// Any other model is MLIR.
bool model_is_onnx(const char *path, const MappedFile *file);
