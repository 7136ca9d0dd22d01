// The loops around a reduction's register tile: its tasks, and its blocks for the caches.
#pragma once

#include "schedule/rules/register_tile.h"
#include "schedule/rules/rules.h"

// Axes are -1 where the stage has none for the part.
typedef struct {
  int lane;
  int column;         // the lane axis itself, when that is longer than a vector
  int first_row, row; // a run of axes that acts as one
  int64_t rows;
  bool *is_vector_load; // for each load: its lanes differ
  bool is_contraction;
  NameList reduced; // loops, outermost first
  RegisterTile tile;
} ReductionPlan;

typedef struct {
  NameList spread; // fused and run in parallel
  NameList block;  // serial, around the reduction
} OuterLoops;

static inline bool is_shared_along(const StageFacts *facts, int axis, int varying_axis) {
  for (int i = 0; i < facts->addresses.count; i++) {
    Index address = facts->addresses.items[i];
    if (uses_axis(facts, address, varying_axis) && !uses_axis(facts, address, axis))
      return true;
  }
  return false;
}

static inline void append_loops(Arena *arena, NameList *list, NameList loops) {
  for (int i = 0; i < loops.count; i++)
    if (loops.items[i])
      VEC_PUSH(arena, list, loops.items[i]);
}

// The bytes of the largest operand that differs between lanes, or of all of its batches.
int64_t column_operand_bytes(const StageFacts *facts, const ReductionPlan *plan,
                             bool of_all_batches);
int64_t reduced_terms(const StageFacts *facts);
// `others` has the loop that is left of each spatial axis, or NULL.
OuterLoops arrange_contraction(const StageFacts *facts, const ReductionPlan *plan,
                               const char *const *others);
// Has each task fetch the columns of the next while it computes.
void prefetch_columns(const StageFacts *facts, const ReductionPlan *plan, const char *tasks);
OuterLoops arrange_in_memory_order(const StageFacts *facts, const char *const *others);
// A tuner may take a long reduction in several passes over a block, so that the operands of one
// pass stay in a nearer cache. Returns the loop of the passes, or NULL.
const char *sample_passes(const StageFacts *facts, ReductionPlan *plan, NameList block);
// A tuner may have each task copy its columns first, if they lie far apart and several tiles read
// them. Returns whether it does.
bool sample_packing(const StageFacts *facts, const ReductionPlan *plan, NameList block,
                    const char *task);
