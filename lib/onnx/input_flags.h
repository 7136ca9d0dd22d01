// --dim, --input-shape and --const, checked against the model's inputs.
#pragma once

#include "onnx/importer.h"

// What the flags say of one input.
typedef struct {
  const char *flag; // "--input-shape" or "--const"; NULL when neither names the input
  Shape shape;
  MlirAttribute constant; // null without --const
} GivenInput;

typedef struct {
  GivenInput *inputs; // for each input of the graph
  Map dims;           // a symbolic dimension's name to its int64_t
} InputFlags;

// A shape that is given for an input also gives values to that input's symbolic dimensions.
NPUC_MUST_USE NpucError *read_input_flags(Importer *importer, InputFlags *flags);

typedef Onnx__TensorShapeProto__Dimension DimensionProto;

// NULL for anything but a tensor.
static inline const Onnx__TypeProto__Tensor *declared_tensor(const ValueInfoProto *value) {
  return value && value->type && value->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE
             ? value->type->tensor_type
             : NULL;
}

// NULL when not even the rank is declared.
static inline const Onnx__TensorShapeProto *declared_shape(const ValueInfoProto *value) {
  return declared_tensor(value) ? declared_tensor(value)->shape : NULL;
}

// Negative for an open dimension.
static inline int64_t dimension_size(const DimensionProto *dim) {
  return dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE ? dim->dim_value
                                                                                 : -1;
}

// NULL for a dimension that is not symbolic.
static inline const char *dimension_name(const DimensionProto *dim) {
  return dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM && *dim->dim_param
             ? dim->dim_param
             : NULL;
}

// Such as "[batch,3,?,224]".
const char *declared_shape_text(Arena *arena, const Onnx__TensorShapeProto *shape);
