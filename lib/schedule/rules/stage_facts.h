// What the rules of every machine ask about a stage, and the steps that they all take on its loops.
#pragma once

#include "schedule/recorder.h"
#include "target/target.h"

// A stage that still has one loop for each axis.
typedef struct {
  Recorder *recorder;
  const Target *target;
  Arena *arena;
  Domain domain;
  NameList loops;       // for each axis
  IndexList axes;       // for each axis
  IndexList addresses;  // the position in memory of each load, in elements
  IndexList conditions; // of `where` and of the loads' guards
  bool is_ordered;
  int outputs;
  int64_t points;
  int64_t element_bytes;
  int64_t lanes;
} StageFacts;

static inline int64_t axis_extent(const StageFacts *facts, int axis) {
  return facts->domain.axes.items[axis].extent;
}
// Without `loops`, and so without a trace in the script.
StageFacts stage_facts(Recorder *recorder, const Target *target, MlirOperation stage);
void record_loops(StageFacts *facts);
// False for a negative axis.
bool uses_axis(const StageFacts *facts, Index index, int axis);
bool any_uses_axis(const StageFacts *facts, IndexList indices, int axis);
// The coefficient of an axis, not counting its uses under floordiv and mod.
int64_t axis_stride(const StageFacts *facts, Index address, int axis);
// Whether each aligned vector along the axis is one element, or neighbouring ones.
bool takes_whole_vectors(const StageFacts *facts, Index address, int axis);
// The last spatial axis before `end` that has more than one value, or -1.
int last_long_axis(const StageFacts *facts, int end);
// The first axis of the longest run that ends at `last` and that every load walks as one.
int contiguous_run_start(const StageFacts *facts, int last);

int64_t named_extent(const StageFacts *facts, const char *loop);
// The loops of a stage that lie inside `around`.
NameList loops_within(const StageFacts *facts, const char *stage, const char *around);
NameList split_loop(const StageFacts *facts, const char *loop, int64_t factor);
void mark_loop(const StageFacts *facts, const char *primitive, const char *loop);
// Fuses the loops, unless there is only one.
const char *fuse_loops(const StageFacts *facts, NameList loops);
// Fuses the loops of axes [first, last], unless there is only one.
const char *fuse_axes(const StageFacts *facts, int first, int last);
// Fuses the loops and, if the stage has enough work, makes the result parallel.
const char *spread_over_threads(const StageFacts *facts, NameList loops);
// How far a tuner may unroll a loop of reduced steps: by `usual`, or by a small divisor.
int64_t sample_unrolling(Recorder *recorder, const char *stage, int64_t usual, int64_t extent);
