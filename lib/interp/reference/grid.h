// A loop.grid: its threads take turns (grid.c), and what they share is watched for races (races.c).
#pragma once

#include "dialects/loop/gpu.h"
#include "interp/reference/machine.h"

//===--- Threads (grid.c) ---===//

// Adds the grid's step and binds its ids. The caller translates the body into that step's `body`.
Step *grid_begin(Translator *t, MlirOperation op);
// Gives a buffer of the grid's body its memory.
void grid_allocate(Translator *t, Step *grid, MlirOperation alloc, Buffer *buffer);
void translate_barrier(Translator *t, MlirOperation barrier);
void translate_shuffle(Translator *t, Step *grid, MlirOperation shuffle);
void grid_end(Translator *t, Step *step);

//===--- Races (races.c) ---===//

// Two accesses of one block are ordered when their epochs differ. Those of two blocks never are.
typedef struct {
  MlirOperation grid;
  int64_t threads; // in a block
  int64_t block, thread;
  int64_t epoch, grid_start, block_start;
  // A read of an unwritten element may yet turn out to race with the write, which says more.
  MlirOperation early_read;
  char *early_message; // from malloc
} Clock;

// For `bytes` of memory from `base`, in which no element is smaller than a cell or starts inside
// one. NULL after an error.
Watch *watch_new(Translator *t, Clock *clock, const char *base, int64_t bytes, int64_t cell_bytes,
                 bool is_per_block);
// Such as "thread (3, 0, 0)" and "block (1, 0, 0)".
const char *thread_text(Arena *arena, const Clock *clock, int64_t thread);
const char *block_text(Arena *arena, const Clock *clock, int64_t block);
// Ends a run of the grid. Reports the first read of an unwritten element, unless the run has
// failed.
bool clock_stop(Clock *clock, bool succeeded);
