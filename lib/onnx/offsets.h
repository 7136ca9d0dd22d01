// Integers that only a run knows, but that lie a known distance apart, as p and p + 2 do.
#pragma once

#include "onnx/node.h"

// An element of `base` plus `offset`, or `offset` alone for a null base.
typedef struct {
  MlirValue base;
  int64_t element, offset;
} OffsetValue;

// An element of a tensor of signed integers, counted in row-major order.
OffsetValue offset_value(OnnxNode *node, MlirValue x, int64_t element);
// False unless both have one base, and that is not null.
bool offset_distance(OffsetValue from, OffsetValue to, int64_t *distance);
