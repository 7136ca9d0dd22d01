// What a thread of an NVIDIA GPU has beyond a processor, in ops of the `llvm` dialect.
#pragma once

#include "dialects/loop/gpu.h"

// The widest access of a thread. Every buffer starts at a multiple of it.
enum { CUDA_ALIGNMENT = 16 };

// An empty function for one of the device module, with a pointer in the place of each buffer.
MlirOperation cuda_kernel_function(Builder *b, MlirOperation old);
// The thread's place along an axis, as an i32.
MlirValue cuda_grid_position(Builder *b, GridAxis axis);
// A generic pointer into the block's dynamic shared memory. `module` gets its declaration.
MlirValue cuda_shared_memory(Builder *b, MlirOperation module, int64_t offset);
void cuda_barrier(Builder *b);
// For 32 or 64 bits.
MlirValue cuda_shuffle(Builder *b, MlirValue x, int64_t mask);
// Replaces a loop.ptx. `arguments` has a generic pointer for each memory, which is shared memory.
void cuda_inline_ptx(Builder *b, MlirOperation ptx, ValueList arguments);
