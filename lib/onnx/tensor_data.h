// ONNX's tensors as types and constants. Each function returns NULL or what is wrong.
#pragma once

#include "ir/types.h"
#include "onnx/weight_files.h"

// `data_type` is a TensorProto.DataType.
const char *onnx_element_type(Arena *arena, MlirContext context, int64_t data_type,
                              MlirType *element);

// Such as "float32", for a type that ONNX has.
const char *onnx_data_type_name(int64_t data_type);

// Checks the rank, the signs and the size.
const char *onnx_tensor_type(Arena *arena, const int64_t *dims, size_t rank, MlirType element,
                             MlirType *type);

// `name` becomes part of the name of the resource, if one is made. A narrow type is widened
// (narrow.h).
const char *onnx_tensor_constant(WeightFiles *files, MlirContext context, const TensorProto *tensor,
                                 const char *name, MlirAttribute *elements);

// Copies `data`.
const char *onnx_copied_constant(Arena *arena, MlirType type, const void *data, const char *name,
                                 MlirAttribute *elements);

// Such as "float32[1,3,224,224]".
const char *onnx_type_text(Arena *arena, MlirType tensor);
