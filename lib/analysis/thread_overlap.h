// Whether two threads of a block can touch the same memory.
#pragma once

#include "dialects/loop/gpu.h"

// What an op inside a loop.grid reads or writes of one buffer.
typedef struct {
  MlirOperation op;
  MlirValue buffer;     // no view
  IndexList indices;    // none when the op uses a view
  Index position;       // row-major, in elements
  IndexList conditions; // that hold whenever it is done
  bool writes;
  bool is_anywhere; // the position is unknown
} ThreadAccess;

typedef VEC(ThreadAccess) ThreadAccessList;

// Appends the accesses of the op itself, without those of ops inside it.
void thread_accesses_of(IndexContext *context, MlirOperation op, ThreadAccessList *accesses);
// The same access where one more condition holds.
ThreadAccess thread_access_if(IndexContext *context, ThreadAccess access, Index condition);

// When the second of two accesses is done.
typedef struct {
  MlirOperation scope; // both are in one run of this op, which is the grid or inside it
  enum {
    ANY_ITERATION,
    SAME_ITERATION, // of `scope`, if it is a loop
    NEXT_ITERATION,
    LATER_ITERATION,
  } iteration;
} Timing;

// False is a proof that different threads never touch the same bytes by the two accesses. Buffers
// in shared memory overlap as their offsets say.
bool threads_may_overlap(IndexContext *context, const ThreadAccess *first,
                         const ThreadAccess *second, Timing timing);
// False is a proof that the access is never done while the condition holds.
bool thread_access_may_have(IndexContext *context, const ThreadAccess *access, Index condition);
