// The default schedules for a GPU. As on a CPU, a rule knows a stage by the structure of its
// indices, and takes its limits from the target's description. Each chooses its sizes in one
// function, and writes the steps for them in another.
#pragma once

#include "schedule/rules/rules.h"

#include <assert.h>

// Records a schedule for every stage of the recorder's kernel.
void schedule_for_gpu(Recorder *recorder, const Target *target);

//===--- The rules. Each takes a stage without loops, and records them itself ---===//

// These leave no trace when they return false.
bool gpu_schedule_tensor_cores(StageFacts *facts);
bool gpu_schedule_contraction(const StageFacts *facts);
bool gpu_schedule_transpose(StageFacts *facts);
// Takes the last stage of a softmax or a normalisation, and places the others in it.
bool gpu_schedule_rows(const StageFacts *facts);
// It may only split the stage into two, which are then left to the rules.
void gpu_schedule_reduction(StageFacts *facts);

// A thread takes `width` neighbouring elements.
typedef struct {
  int64_t threads, width;
} ElementSizes;

typedef struct {
  const char *block, *thread;
} ElementLoops;

// The widest vector that the stage's loads allow, and that leaves the GPU enough threads.
ElementSizes gpu_element_sizes(const StageFacts *facts);
// Lets a tuner choose other threads, and a narrower vector.
ElementSizes gpu_sample_element_sizes(const StageFacts *facts, ElementSizes usual);
// The loops are NULL for a stage of rank 0.
ElementLoops gpu_spread_elements(StageFacts *facts, ElementSizes sizes);
// Has each thread compute the `width` elements of a reduction that it reads in its loop. False if
// it reads more than those.
bool gpu_reduce_in_thread(const StageFacts *facts, const char *stage, const char *thread,
                          int64_t width);

// A block takes `rows` rows, each with `threads` threads that read `width` terms at a time.
typedef struct {
  int64_t rows, threads, width;
} RowSizes;

// Whether the terms of one element are neighbours in memory, and those of the next lie far away.
bool gpu_reduces_along_memory(const StageFacts *facts);
RowSizes gpu_row_sizes(const StageFacts *facts);
// Places a stage that has one element for each of a block's rows, and gives it the block's threads.
bool gpu_place_in_rows(const StageFacts *facts, const char *block, RowSizes sizes);
// Shares the terms of a row among thread.x.
void gpu_share_terms(const StageFacts *facts, NameList reduced, RowSizes sizes);

//===--- What they share (steps.c) ---===//

// Enough warps for a unit to hide latency with two or more blocks, and few enough to spread a small
// stage over the units.
enum { USUAL_BLOCK_THREADS = 256, MOST_SAMPLED_THREADS = 512 };

static inline const Gpu *gpu_of(const StageFacts *facts) { return facts->target->gpu; }
// The greatest power of two that is at most `n`, and the least that is at least `n`; never below 1.
int64_t power_of_two_below(int64_t n);
int64_t power_of_two_above(int64_t n);
// A power of two, at most `wanted`, that a block may have along thread.x.
int64_t gpu_block_threads(const Gpu *gpu, int64_t wanted);
// So many threads keep the whole GPU busy.
int64_t gpu_filling_threads(const Gpu *gpu);
// The elements of the widest load, of the stage's widest type.
int64_t gpu_lanes(const StageFacts *facts);

StageFacts gpu_facts(const StageFacts *facts, const char *stage);
MlirOperation gpu_stage(const StageFacts *facts, const char *name);
// The product of the extents of axes [first, end).
int64_t gpu_extent(const StageFacts *facts, int first, int end);
// The bytes of one element of all of the stage's outputs.
int64_t gpu_output_bytes(const StageFacts *facts);
// How far the address moves in the axis's first step; INT64_MAX when that depends on data.
int64_t gpu_step(const StageFacts *facts, Index address, int axis);
// The greatest width, up to `most`, at which each load takes one aligned vector along the axis, or
// one element.
int64_t gpu_vector_width(const StageFacts *facts, int axis, int64_t most);

// Gives the outer loop and then one for each factor.
NameList gpu_split(const StageFacts *facts, const char *loop, IntList factors);
// Leaves out the NULLs.
void gpu_reorder(const StageFacts *facts, NameList loops);
void gpu_bind(const StageFacts *facts, const char *loop, const char *axis);
// Vectorizes a loop of more than one iteration.
void gpu_vectorize(const StageFacts *facts, const char *loop);
// Binds the loop to block.x or, if it is too long, lets each block take several iterations in turn.
// Returns the loop that holds one iteration.
const char *gpu_bind_blocks(const StageFacts *facts, const char *loop);
// Applies compute_at, unless an iteration would compute more than `most` elements.
bool gpu_place(const StageFacts *facts, const char *stage, const char *loop, int64_t most);

// Whether the stage may be cached, and computed in the loops of another.
bool gpu_can_move(const StageFacts *facts);
// The untouched elementwise stage that alone reads this one, at its own position; or NULL.
const char *gpu_sole_reader(const StageFacts *facts);
// Gives a stage that can move a private buffer, and returns the stage that alone reads that.
const char *gpu_finishing_stage(const StageFacts *facts);
// Moves into the loop the later stages that read only what `stage` has just stored.
void gpu_attach_readers(const StageFacts *facts, const char *stage, const char *loop);

static inline NameList first_loops(NameList loops, int count) {
  return (NameList){.items = loops.items, .count = count};
}
static inline NameList last_loops(NameList loops, int count) {
  assert(loops.items && count <= loops.count);
  return (NameList){.items = loops.items + loops.count - count, .count = count};
}
