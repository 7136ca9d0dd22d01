// The default schedules for a CPU. A rule knows a stage by the structure of its indices alone, and
// takes every size from the target's description.
#pragma once

#include "schedule/recorder.h"
#include "target/target.h"

// Records a schedule for every stage of the recorder's kernel.
void schedule_by_rules(Recorder *recorder, const Target *target);

//===--- Between the rules ---===//

// Inlines each elementwise stage of which no element would then be computed many times.
void inline_cheap_stages(Recorder *recorder);

enum { MOST_PREFETCHED_TASKS = 2 }; // that a tuner may try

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

// The lanes of `usual` vectors, or of more if the stage has long chains of arithmetic to overlap.
int64_t interleaved_lanes(const StageFacts *facts, int64_t usual);
void schedule_elementwise(const StageFacts *facts);
void schedule_reduction(const StageFacts *facts);
bool is_row_reduction(const StageFacts *facts);
void schedule_row_reduction(const StageFacts *facts);
// The same within a loop of its readers.
void place_row_reduction(const StageFacts *facts, const char *around);
// Does nothing unless the whole kernel works row by row.
void schedule_rows(Recorder *recorder, const Target *target);
// Gives the bulk of a large one a stage of its own, and then updates `facts` to what is left.
void factor_column_reduction(StageFacts *facts);
// Does nothing unless the stage slides a window over each channel. It records the loops itself.
void schedule_window(StageFacts *facts);
// Lets a tuner take stages from the other rules, and tile them freely.
void sample_tiled_stages(Recorder *recorder, const Target *target);
// Has each iteration of `tile` compute its part of an elementwise stage, in vectors, if it can.
bool place_in_tile(const StageFacts *facts, const char *stage, const char *tile);
// How far a tuner may unroll a loop of reduced steps: by `usual`, or by a small divisor.
int64_t sample_unrolling(Recorder *recorder, const char *stage, int64_t usual, int64_t extent);
// Keeps the totals of one iteration of `loop` in registers, and applies their readers there.
void finish_in_tile(const StageFacts *facts, const char *loop);
