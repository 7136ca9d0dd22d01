// NumPy's .npz: a zip archive of .npy files, stored or deflated.
#pragma once

#include "runtime/tensor.h"
#include "support/file.h"

typedef struct {
  const char *name;           // without ".npy"
  const unsigned char *bytes; // in the file
  uint64_t packed_bytes, unpacked_bytes;
  uint32_t crc;
  unsigned method, flags;
} NpzArray;
typedef VEC(NpzArray) NpzArrays;

bool npz_is_archive(const MappedFile *file);

// In the archive's order, without entries of other kinds. They point into `file`.
NPUC_MUST_USE NpucError *npz_list(Arena *arena, const MappedFile *file, NpzArrays *arrays);

// A deflated array needs the system's zlib. The caller frees the tensor.
NPUC_MUST_USE NpucError *npz_read(const NpzArray *array, Tensor *tensor);
