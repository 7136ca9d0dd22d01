// The rule for a stage that reduces nothing: vectors along its last axis, threads over the rest.
#include "schedule/rules/rules.h"

// A long row is cut into pieces of this many vectors, so that threads can share it.
enum { VECTORS_IN_A_PIECE = 64 };

void schedule_elementwise(const StageFacts *facts) {
  Recorder *recorder = facts->recorder;
  int count = facts->domain.spatial_count;
  int first = contiguous_run_start(facts, last_long_axis(facts, count));
  int64_t length = 1;
  for (int axis = first; axis < count; axis++)
    length *= axis_extent(facts, axis);

  NameList outer = {0};
  for (int axis = 0; axis < first; axis++)
    VEC_PUSH(facts->arena, &outer, facts->loops.items[axis]);
  const char *lane = fuse_axes(facts, first, count - 1);
  if (length > facts->lanes * VECTORS_IN_A_PIECE) {
    NameList parts = record(
        recorder, "split",
        (Step){.handles = NAMES(lane), .numbers = NUMBERS(VECTORS_IN_A_PIECE, facts->lanes)});
    VEC_PUSH(facts->arena, &outer, parts.items[0]);
    lane = parts.items[2];
  } else if (length > facts->lanes) {
    lane =
        record(recorder, "split", (Step){.handles = NAMES(lane), .numbers = NUMBERS(facts->lanes)})
            .items[1];
  }
  record(recorder, "vectorize", (Step){.handles = NAMES(lane)});
  if (outer.count)
    spread_over_threads(facts, outer);
}
