// Tensors in files: NumPy's .npy and ONNX's TensorProto (.pb).
#pragma once

#include "runtime/tensor.h"
#include "support/file.h"

// Tells the format from the contents. Errors name the file. The caller frees the tensor.
NPUC_MUST_USE NpucError *tensor_file_read(const char *path, Tensor *tensor);

// NumPy has no bfloat16, so that type is read and written as two raw bytes, as ml_dtypes does.
NPUC_MUST_USE NpucError *npy_write(const char *path, const Tensor *tensor);

// The formats on their own.
#define NPY_MAGIC "\x93NUMPY"
NPUC_MUST_USE NpucError *npy_parse(const MappedFile *file, Tensor *tensor);
NPUC_MUST_USE NpucError *tensor_proto_parse(const MappedFile *file, Tensor *tensor);
