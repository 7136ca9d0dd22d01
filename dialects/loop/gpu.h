// The ops by which the threads of a GPU run a kernel together.
#pragma once

#include "dialects/loop/loop.h"

// The arguments of a loop.grid, in the order of the bound kinds of loop.
typedef enum {
  GRID_BLOCK_X,
  GRID_BLOCK_Y,
  GRID_BLOCK_Z,
  GRID_THREAD_X,
  GRID_THREAD_Y,
  GRID_THREAD_Z,
  GRID_AXES,
} GridAxis;

// The scope of a buffer that the threads of a block have in common.
#define SCOPE_SHARED "shared"
// Where --gpu-plan-memory puts such a buffer: in the block's memory, at an offset.
#define SPACE_SHARED "shared"
enum { SHARED_ALIGNMENT = 64 };

// For a loop that is bound to blocks or threads.
static inline GridAxis loop_kind_axis(LoopKind kind) { return (GridAxis)(kind - LOOP_BLOCK_X); }
// Such as "thread.x".
const char *grid_axis_name(GridAxis axis);

// Its body is empty, and has no terminator. It is in lockstep.
MlirOperation loop_grid(Builder *b, const int64_t extents[GRID_AXES]);
int64_t grid_extent(MlirOperation grid, GridAxis axis);
// Whether all threads finish each store before any goes on, so that it has yet to get its barriers.
bool grid_is_lockstep(MlirOperation grid);
static inline void grid_end_lockstep(MlirOperation grid) {
  op_set_attribute(grid, "lockstep", NO_ATTRIBUTE);
}
// The number of threads in a block; saturates at INT64_MAX.
int64_t grid_threads(MlirOperation grid);
// The bytes of shared memory that its placed buffers need, in whole vectors.
int64_t grid_shared_bytes(Arena *arena, MlirOperation grid);
bool value_is_thread_id(MlirValue value);

void loop_barrier(Builder *b);
MlirValue loop_shuffle(Builder *b, MlirValue x, int64_t mask);
// Whether the op is or holds a barrier or a shuffle, which threads must reach together.
bool op_needs_convergence(MlirOperation op);

// The buffer itself, or the one that a loop.view shows.
MlirValue viewed_buffer(MlirValue buffer);
// Whether it is a loop.alloc inside a grid with the scope or the space `shared`, or a view of one.
bool buffer_is_shared(MlirValue buffer);
// Whether it is any other loop.alloc inside a grid, or a view of one: each thread has its own.
bool buffer_is_private(MlirValue buffer);
