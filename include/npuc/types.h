// The element types of tensors.
#ifndef NPUC_TYPES_H
#define NPUC_TYPES_H

// The values are those of ONNX's TensorProto.DataType. Artifacts store them.
typedef enum {
  NPUC_FLOAT32 = 1,
  NPUC_UINT8 = 2,
  NPUC_INT8 = 3,
  NPUC_UINT16 = 4,
  NPUC_INT16 = 5,
  NPUC_INT32 = 6,
  NPUC_INT64 = 7,
  NPUC_BOOL = 9, // one byte, 0 or 1
  NPUC_FLOAT16 = 10,
  NPUC_FLOAT64 = 11,
  NPUC_UINT32 = 12,
  NPUC_UINT64 = 13,
  NPUC_BFLOAT16 = 16,
} NpucElementType;

#endif
