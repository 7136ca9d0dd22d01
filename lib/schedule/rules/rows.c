// The rule for a kernel that works on each row apart and reduces along it, as softmax and layer
// normalisation do. All of its stages run on a few rows while those are in L1:
//
//   parallel (block of rows)
//     each stage, over the rows of the block
//
// With several rows in a block, the end of one row's reduction overlaps the next row's terms.
#include "schedule/rules/rules.h"
#include "schedule/rules/stages.h"

#include "support/integer.h"

enum {
  MOST_ROWS_IN_A_BLOCK = 8,
  MOST_SAMPLED_ROWS = 32,
  BLOCKS_IN_L1 = 4, // the input, the result, and what lies between them
  LEAST_ROWS_TO_SHARE = 8,
  LONGEST_UNSHARED_ROW = 32768, // threads had better share pieces of a few longer ones
};

// Whether the stage's first `rank` axes are those of `result`, and it reads only its own row of
// what the kernel computes.
static bool keeps_to_its_row(Builder *b, MlirOperation stage, Shape result, int rank) {
  Shape shape = value_shape(stage_output(stage));
  if (shape.rank != result.rank || !stage_is_untouched(b, stage) || !stage_points(b->arena, stage))
    return false;
  for (int d = 0; d < rank; d++)
    if (shape.dims[d] != result.dims[d])
      return false;
  IndexList axes = stage_axes(b->indices, stage);
  FOR_EACH_OP (load, op_body(stage)) {
    if (!op_is(load, "loop.load") || !op_is(value_definition(accessed_buffer(load)), "loop.alloc"))
      continue;
    IndexList at = access_of(b->indices, load).indices;
    if (at.count != result.rank)
      return false;
    for (int d = 0; d < rank; d++)
      if (shape.dims[d] > 1 && !index_equal(at.items[d], axes.items[d]))
        return false;
  }
  return true;
}

// How many leading axes number the rows; negative when the kernel is not of this kind.
static int row_rank(Recorder *recorder, const Target *target, OpList stages) {
  Builder *b = &recorder->schedule.builder;
  MlirOperation last = stages.items[stages.count - 1];
  Shape result = value_shape(stage_output(last));
  int rank = result.rank - 1;
  bool reduces = false;
  if (rank < 1 || stage_reduces(last) || result.dims[rank] < 2)
    return -1;
  for (int i = 0; i < stages.count; i++) {
    MlirOperation stage = stages.items[i];
    if (!op_same(op_scope(stage), recorder->schedule.kernel) ||
        !keeps_to_its_row(b, stage, result, rank))
      return -1;
    if (i + 1 < stages.count && (!outputs_are_internal(b->arena, stage) ||
                                 !output_loads(b->arena, stage, recorder->schedule.kernel).count))
      return -1;
    if (!stage_reduces(stage))
      continue;
    StageFacts facts = stage_facts(recorder, target, stage);
    if (axis_extent(&facts, rank) != 1 || !is_row_reduction(&facts))
      return -1;
    reduces = true;
  }
  return reduces ? rank : -1;
}

static void vectorize_row(const StageFacts *facts, const char *loop) {
  int64_t length = named_extent(facts, loop), lanes = interleaved_lanes(facts, 2);
  if (length > lanes)
    loop = split_loop(facts, loop, lanes).items[1];
  mark_loop(facts, "vectorize", loop);
}

// A stage with one element for each row takes its lanes from the block's rows.
static const char *last_long_loop(const StageFacts *facts, NameList loops) {
  while (loops.count > 1 && named_extent(facts, loops.items[loops.count - 1]) == 1)
    loops.count--;
  return loops.items[loops.count - 1];
}

void schedule_rows(Recorder *recorder, const Target *target) {
  Schedule *schedule = &recorder->schedule;
  Arena *arena = schedule->builder.arena;
  OpList stages = stages_within(arena, schedule->kernel);
  int rank = stages.count ? row_rank(recorder, target, stages) : -1;
  if (rank < 0)
    return;
  NameList names = stage_names(arena, schedule->kernel);
  StageFacts last = stage_facts(recorder, target, stages.items[stages.count - 1]);
  int64_t length = axis_extent(&last, rank), rows = last.points / length;
  if (rows < LEAST_ROWS_TO_SHARE && length > LONGEST_UNSHARED_ROW)
    return;
  record_loops(&last);
  // Blocks stay within the last long axis, so that each stage's loops are plain.
  int inner = (int)max_i64(last_long_axis(&last, rank), 0);
  int64_t fitting = target->cache.l1_bytes / BLOCKS_IN_L1 / last.element_bytes / length;
  int64_t most = min_i64(min_i64(fitting, MOST_ROWS_IN_A_BLOCK), rows / LEAST_ROWS_TO_SHARE);
  NameList spread = {0};
  for (int axis = 0; axis < inner; axis++)
    VEC_PUSH(arena, &spread, last.loops.items[axis]);
  int64_t block = 1;
  while (2 * block <= min_i64(most, axis_extent(&last, inner)))
    block *= 2;
  block = sample_power(recorder, last.domain.name, "block_rows", block, 1,
                       min_i64(axis_extent(&last, inner), MOST_SAMPLED_ROWS));
  VEC_PUSH(arena, &spread, split_loop(&last, last.loops.items[inner], block).items[0]);
  vectorize_row(&last, last.loops.items[rank]);
  const char *around = spread_over_threads(&last, spread);

  for (int i = names.count - 2; i >= 0; i--) {
    StageFacts facts = stage_facts(recorder, target, schedule_find_stage(schedule, names.items[i]));
    if (facts.domain.reducer) {
      record_loops(&facts);
      place_row_reduction(&facts, around);
    } else if (recorder_try(recorder, "compute_at",
                            &(Step){.handles = NAMES(names.items[i], around)})) {
      vectorize_row(&facts, last_long_loop(&facts, loops_within(&facts, names.items[i], around)));
    }
  }
}
