// Combining one value from each thread, written as loops that are bound to the threads.
#pragma once

#include "dialects/loop/gpu.h"

enum { THREAD_AXIS_COUNT = 3 };

// The threads of one reduction: for each of x, y and z, its loop or null.
typedef struct {
  MlirOperation stage;
  MlirOperation loops[THREAD_AXIS_COUNT];
  bool is_reduced[THREAD_AXIS_COUNT];
  int64_t lanes; // so many neighbours along x can exchange values in registers; a power of two
  bool all_need_totals; // the output may become each thread's own
} Team;

typedef struct {
  int64_t extents[THREAD_AXIS_COUNT];
} Threads;

typedef struct {
  Index ids[THREAD_AXIS_COUNT];
} Thread;

// One buffer for each output of the stage, with `depth` elements for each thread.
typedef struct {
  ValueList buffers;
  Threads threads;
  Threads left; // those of them whose elements have yet to be combined
  int64_t depth;
} Partials;

Threads team_threads(const Team *team);
// Makes a loop for each axis that has several threads, and moves the builder into them.
Thread enter_threads(Builder *b, const Team *team, Threads threads);
// Likewise a branch, unless the conditions always hold.
void enter_if(Builder *b, IndexList conditions);

// `are_own`: each thread can keep its elements in registers.
Partials partials_new(Builder *b, const Team *team, const char *suffix, Threads threads,
                      int64_t depth, bool are_own);
Index partials_position(IndexContext *context, const Partials *partials, Thread thread, Index slot);
void partials_store(Builder *b, const Partials *partials, Thread thread, Index slot,
                    ValueList values);

// Combines one slot over the reduced axes, until so few partial results are left that one thread
// can finish.
Partials combine_threads(Builder *b, const Team *team, const Partials *partials, Index slot);
// Finishes that. Only the thread's ids on the other axes matter.
ValueList partials_total(Builder *b, const Team *team, const Partials *partials, Thread thread);
