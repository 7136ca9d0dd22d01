// Interpolation: a sample between elements is a weighted sum of taps, the elements around it.
#pragma once

#include "onnx/indices.h"

// Two tensors with the taps along dimension 0, and the samples along the others.
typedef struct {
  MlirValue positions;
  MlirValue weights; // null when there is one tap
} Taps;

typedef struct {
  bool is_cubic;
  double coefficient; // of a cubic filter
  double scale;       // 1, or less for a filter that is wider, against aliasing
} Filter;

#define LINEAR_FILTER ((Filter){.scale = 1})

// The taps around coordinates, which are floats whose dimension 0 has size 1. They may lie outside.
Taps taps_around(OnnxNode *node, MlirValue coordinates, Filter filter);
// Positions along one dimension become offsets in a row-major image. Where one lies outside, every
// sum of offsets is negative, and so reads zero.
MlirValue taps_offsets(OnnxNode *node, MlirValue positions, int64_t size, int64_t stride);
// Each pair of a tap of `a`, which may be zeroed, and one of `b`. Both have offsets.
Taps taps_product(OnnxNode *node, Taps a, Taps b);
// Samples images of batch x channels x pixels, at taps whose other dimensions hold the batch and
// then `count` samples. `reduction` is the graph operator that combines the weighted taps.
MlirValue taps_sample(OnnxNode *node, MlirValue images, Taps taps, int64_t count,
                      const char *reduction);
