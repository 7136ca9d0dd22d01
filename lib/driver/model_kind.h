// Tells what kind of file a model is.
#pragma once

#include "support/file.h"

// Names what is often mistaken for a model.
NPUC_MUST_USE NpucError *model_refuse_other_formats(const char *path, const MappedFile *file);

// Any other model is MLIR.
bool model_is_onnx(const char *path, const MappedFile *file);
