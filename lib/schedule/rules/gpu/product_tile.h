// The sizes of a matrix product on a GPU.
#pragma once

#include "analysis/product.h"
#include "schedule/recorder.h"
#include "target/gpu.h"

// Each pair is for the rows, and then for the columns. All are powers of two but `pieces`.
typedef struct {
  int64_t threads[2];  // of a block
  int64_t elements[2]; // of a thread, in runs of up to `run` that lie a block's threads apart
  int64_t run;
  int64_t depth;  // of the operands' tiles in shared memory
  int64_t pieces; // of the depth, each with blocks of its own; a second dispatch adds them up
  bool is_double_buffered;
} ProductTile;

static inline int64_t tile_side(const ProductTile *tile, int side) {
  return tile->threads[side] * tile->elements[side];
}

// The one that a model of the GPU finds fastest among those within its limits. `extents` is by
// ProductPart, and `bytes` is the size of a sum. Its depth is 0 if there is none.
ProductTile choose_product_tile(const Gpu *gpu, const int64_t *extents, int64_t bytes);
// Lets a tuner choose another within the limits.
ProductTile sample_product_tile(Recorder *recorder, const char *stage, const Gpu *gpu,
                                const int64_t *extents, int64_t bytes, ProductTile usual);
