// The rule for a stage that reduces nothing: vectors along its last axis, threads over the rest.
#include "schedule/rules/rules.h"

#include "ir/approximable.h"
#include "support/integer.h"

// A long row is cut into pieces of this many vectors, so that threads can share it.
enum { VECTORS_IN_A_PIECE = 64 };
// What one vector keeps in registers while a function is evaluated.
enum { REGISTERS_FOR_A_CHAIN = 4, MOST_CHAINS = 4 };

int64_t interleaved_lanes(const StageFacts *facts, int64_t usual) {
  MlirOperation stage = schedule_find_stage(&facts->recorder->schedule, facts->domain.name);
  int64_t vectors = usual;
  // Only these are short enough to be worth the copies of their code.
  FOR_EACH_OP (op, op_body(stage))
    if (op_is_approximable(op))
      vectors = min_i64(facts->target->vector.registers / REGISTERS_FOR_A_CHAIN, MOST_CHAINS);
  return min_i64(max_i64(vectors, 1) * facts->lanes, MOST_LANES);
}

void schedule_elementwise(const StageFacts *facts) {
  Recorder *recorder = facts->recorder;
  int count = facts->domain.spatial_count;
  int first = contiguous_run_start(facts, last_long_axis(facts, count));
  int64_t length = 1;
  for (int axis = first; axis < count; axis++)
    length *= axis_extent(facts, axis);

  int64_t lanes = interleaved_lanes(facts, 1), steps = VECTORS_IN_A_PIECE * facts->lanes / lanes;
  NameList outer = {0};
  for (int axis = 0; axis < first; axis++)
    VEC_PUSH(facts->arena, &outer, facts->loops.items[axis]);
  const char *lane = fuse_axes(facts, first, count - 1);
  if (length > lanes * steps) {
    NameList parts =
        record(recorder, "split", (Step){.handles = NAMES(lane), .numbers = NUMBERS(steps, lanes)});
    VEC_PUSH(facts->arena, &outer, parts.items[0]);
    lane = parts.items[2];
  } else if (length > lanes) {
    lane = record(recorder, "split", (Step){.handles = NAMES(lane), .numbers = NUMBERS(lanes)})
               .items[1];
  }
  record(recorder, "vectorize", (Step){.handles = NAMES(lane)});
  if (outer.count)
    spread_over_threads(facts, outer);
}
