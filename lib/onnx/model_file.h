// Unpacking a model file, while its weights stay where they are.
#pragma once

#include "onnx.pb-c.h"
#include "support/arena.h"
#include "support/file.h"

typedef Onnx__AttributeProto AttributeProto;
typedef Onnx__GraphProto GraphProto;
typedef Onnx__ModelProto ModelProto;
typedef Onnx__NodeProto NodeProto;
typedef Onnx__TensorProto TensorProto;
typedef Onnx__ValueInfoProto ValueInfoProto;

// The model lives in `arena`, and has a graph with outputs and at least one opset.
NPUC_MUST_USE NpucError *model_file_unpack(Arena *arena, const MappedFile *file,
                                           const ModelProto **model);

typedef struct {
  size_t offset, size;
} FileRange;

// Where in the file a tensor's raw_data is. The unpacked field holds this range, not the data.
FileRange raw_data_range(const TensorProto *tensor);

// An absent string field is NULL.
static inline const char *proto_string(const char *field) { return field ? field : ""; }
