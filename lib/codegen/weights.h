// The weights, written straight from their attributes. The linker of an artifact only leaves room
// for them, or it would hold them twice more in memory.
#pragma once

#include "ir/ir.h"

typedef struct {
  int64_t offset;
  MlirAttribute elements;
} Weight;

typedef struct {
  VEC(Weight) tensors; // by ascending offset
  int64_t bytes;       // the end of the last
  MlirLocation location;
} Weights;

// Each returns false after it has reported an error.

bool weights_of(Arena *arena, MlirOperation module, Weights *weights);

// An object that is written here is for the same machine as the object `sibling`.

// Writes an object that reserves that room to an empty file.
bool weights_write_placeholder(MlirOperation module, MlirStringRef sibling, int descriptor);
// Fills the room in the shared object at `path`.
bool weights_fill(MlirOperation module, const char *path);

enum { LONGEST_WEIGHTS_SYMBOL = 127 };

// An object that holds the weights themselves, under a hidden symbol.
int64_t weights_object_bytes(const Weights *weights);
bool weights_write_object(const Weights *weights, MlirStringRef sibling, const char *symbol,
                          MlirStringCallback write, void *sink);
