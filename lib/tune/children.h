// Work in copies of this process, so that a crash or a hang ends only that work.
#pragma once

#include "support/arena.h"
#include "tune/budget.h"

typedef enum {
  CHILD_ABANDONED, // the budget was cut off, which says nothing of the work
  CHILD_DONE,
  CHILD_FAILED,
} ChildEnd;

typedef struct {
  NpucError *(*work)(const void *data);
  const void *data;
  double limit_seconds;

  ChildEnd end;
  const char *failure; // one line
  double seconds;
} Child;

// Returns when all have ended. At most `width` run at once. An error is the system's, not a
// child's.
NPUC_MUST_USE NpucError *children_run(Arena *arena, const Budget *budget, Child *children,
                                      int count, int width);
