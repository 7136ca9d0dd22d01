// The rule for a reduction down the columns of a tensor that outgrows L2, such as the mean of each
// channel of an image. Threads that shared out the columns would each walk all of that memory, and
// fetch half of it from the core that wrote it. So they share out its lines:
//
//   parallel (line)
//     positions, vectorized partial results for each column
//   the partial results combined, by the usual rule
#include "schedule/rules/rules.h"

#include "support/integer.h"

enum { LEAST_LINES = 8, LEAST_TERMS_IN_A_LINE = 16, VECTORS_AT_ONCE = 4 };

static bool is_large_column_reduction(const StageFacts *facts) {
  int rank = facts->domain.spatial_count, count = facts->domain.axes.count;
  int lane = last_long_axis(facts, rank);
  if (facts->is_ordered || facts->outputs != 1 || facts->addresses.count != 1 ||
      facts->conditions.count || lane < 0 || count != rank + 2 || rank >= MAX_RANK ||
      facts->points > MAX_ELEMENTS)
    return false;
  Index address = facts->addresses.items[0];
  int64_t columns = axis_extent(facts, lane), lines = axis_extent(facts, rank);
  int64_t terms = axis_extent(facts, rank + 1);
  if (axis_stride(facts, address, lane) != 1 || columns < facts->lanes ||
      axis_stride(facts, address, rank + 1) != columns ||
      axis_stride(facts, address, rank) != terms * columns || lines < 2 || terms < 2)
    return false;
  bool is_large = lines >= LEAST_LINES && terms >= LEAST_TERMS_IN_A_LINE &&
                  lines * terms * columns > facts->target->cache.l2_bytes / facts->element_bytes;
  return sample_flag(facts->recorder, facts->domain.name, "share_lines", is_large);
}

void factor_column_reduction(StageFacts *facts) {
  if (!is_large_column_reduction(facts))
    return;
  Recorder *recorder = facts->recorder;
  record_loops(facts);
  const char *const *loops = facts->loops.items;
  int rank = facts->domain.spatial_count, lane = last_long_axis(facts, rank);
  Step factoring = {.handles = NAMES(loops[rank]), .numbers = NUMBERS(lane)};
  if (!recorder_try(recorder, "rfactor", &factoring))
    return;
  StageFacts partial = *facts;
  partial.domain.name = factoring.results.items[0];

  NameList order = {0};
  for (int axis = 0; axis <= rank; axis++)
    if (axis != lane)
      VEC_PUSH(facts->arena, &order, loops[axis]);
  NameList spread = order;
  VEC_PUSH(facts->arena, &order, loops[rank + 1]);
  VEC_PUSH(facts->arena, &order, loops[lane]);
  record(recorder, "reorder", (Step){.handles = order});
  // The totals stay in L1: passes over a few columns at a time would upset the prefetcher.
  int64_t lanes = min_i64(interleaved_lanes(facts, VECTORS_AT_ONCE), axis_extent(facts, lane));
  mark_loop(facts, "vectorize", split_loop(facts, loops[lane], lanes).items[1]);
  finish_in_tile(&partial, spread_over_threads(facts, spread));
  *facts = stage_facts(recorder, facts->target,
                       schedule_find_stage(&recorder->schedule, facts->domain.name));
}
