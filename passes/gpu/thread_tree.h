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
  int64_t depth;
} Partials;

Threads team_threads(const Team *team);
// Makes a loop for each axis of the team, and moves the builder into them.
Thread enter_threads(Builder *b, const Team *team, Threads threads);

// `are_own`: each thread can keep its elements in registers.
Partials partials_new(Builder *b, const Team *team, const char *suffix, Threads threads,
                      int64_t depth, bool are_own);
Index partials_position(IndexContext *context, const Partials *partials, Thread thread, Index slot);
ValueList partials_load(Builder *b, const Partials *partials, Thread thread, Index slot);
void partials_store(Builder *b, const Partials *partials, Thread thread, Index slot,
                    ValueList values);

// Combines one slot over the reduced axes. The totals are those of the threads whose ids are 0 on
// these axes, in the slot 0 of the result.
Partials combine_threads(Builder *b, const Team *team, const Partials *partials, Index slot);
