// The default schedules for a CPU. A rule knows a stage by the structure of its indices alone, and
// takes every size from the target's description.
#pragma once

#include "schedule/rules/stage_facts.h"

// Records a schedule for every stage of the recorder's kernel.
void schedule_by_rules(Recorder *recorder, const Target *target);

//===--- Between the rules ---===//

// Inlines each elementwise stage of which no element would then be computed many times.
void inline_cheap_stages(Recorder *recorder);

enum { MOST_PREFETCHED_TASKS = 2 }; // that a tuner may try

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
// Keeps the totals of one iteration of `loop` in registers, and applies their readers there.
void finish_in_tile(const StageFacts *facts, const char *loop);
