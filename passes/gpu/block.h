// The work of one dispatch while --gpu-map-threads takes it from bound loops to a grid.
#pragma once

#include "analysis/variation.h"
#include "dialects/loop/gpu.h"
#include "target/gpu.h"

typedef struct {
  Builder b;
  const Gpu *gpu;
  MlirOperation function;
  MlirOperation root; // holds the work; every bound loop in it stands for an axis of the grid
  Map variations;     // loop bound to threads -> Variation
} BlockWork;

static inline const Variation *thread_variation(const BlockWork *work, MlirOperation loop) {
  return map_get(&work->variations, loop.ptr);
}

// The innermost loop of that kind around `op` and inside `within` with which it varies, or null.
MlirOperation deciding_loop(const BlockWork *work, MlirOperation op, LoopKind kind,
                            MlirOperation within);

// Runs of ops that pass no value to one another, in order. Buffers and constants are left out.
typedef VEC(OpList) Statements;
Statements block_statements(Arena *arena, MlirBlock block);

// Makes each buffer the thread's own, the block's, or a slice of global memory. False after an
// error.
bool settle_buffers(BlockWork *work);
// The root is now a grid. Leaves each access to the threads that must make it.
void guard_by_thread(BlockWork *work);
