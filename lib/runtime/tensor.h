// Tensors that own their data, for programs that feed a model and show its results.
#pragma once

#include "npuc/types.h"
#include "support/arena.h"
#include "support/tensor_limits.h"

#include <stdbool.h>
#include <stdint.h>

// Dense and row-major.
typedef struct {
  NpucElementType type;
  size_t rank;
  int64_t shape[MAX_RANK];
  void *data; // aligned to a cache line, and not NULL even if the tensor is empty
  size_t bytes;
} Tensor;

// False for a negative extent or a size that overflows.
bool shape_bytes(NpucElementType type, const int64_t *shape, size_t rank, size_t *bytes);

// Such as "float32[1,3,224,224]".
const char *typed_shape_text(Arena *arena, NpucElementType type, const int64_t *shape, size_t rank);

// The data is uninitialised. On failure the tensor is zeroed.
NPUC_MUST_USE NpucError *tensor_create(NpucElementType type, const int64_t *shape, size_t rank,
                                       Tensor *tensor);

// Accepts a zeroed tensor.
void tensor_free(Tensor *tensor);

bool element_type_is_float(NpucElementType type);

size_t tensor_element_count(const Tensor *tensor);

// Exact for every type.
long double tensor_element(const Tensor *tensor, size_t index);

// Makes each nonzero element of a bool tensor 1. Leaves other types alone.
void tensor_normalise_bools(Tensor *tensor);

// Floats are uniform in [-1, 1) and integers of 8 or 16 bits cover their range. Wider integers
// are often indices, so they are 0 or 1. The values depend on the seed alone.
void tensor_fill_random(Tensor *tensor, uint64_t seed);
