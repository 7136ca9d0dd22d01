// The rule for a reduction that runs along memory, such as a row's sum or a dot product. Its lanes
// are neighbouring terms of one element, since those of neighbouring elements lie far apart:
//
//   parallel (element, or piece of a long row)
//     steps along the row
//       vectorized partial results, a few vectors wide
//     the vectors combined into one
//     its lanes combined into the element
#include "schedule/rules/rules.h"

#include "support/integer.h"

enum {
  MOST_ACCUMULATORS = 4, // enough to cover the latency of an addition
  MOST_SAMPLED_ACCUMULATORS = 8,
  LEAST_STEPS = 2, // with fewer, combining the lanes costs more than they save
  TERMS_IN_A_PIECE = 16384,
  LEAST_TERMS_IN_A_PIECE = 2048,
  LEAST_ELEMENTS_TO_SHARE = 8, // with fewer, threads share pieces of each row instead
};

// The first axis of the run of reduced axes, up to the last, that every load walks as one.
static int row_start(const StageFacts *facts) {
  int last = last_long_axis(facts, facts->domain.axes.count);
  return (int)max_i64(contiguous_run_start(facts, last), facts->domain.spatial_count);
}

static int64_t extent_product(const StageFacts *facts, int first, int end) {
  int64_t product = 1;
  for (int axis = first; axis < end; axis++)
    if (!checked_mul(product, axis_extent(facts, axis), &product))
      return INT64_MAX;
  return product;
}

// A load that several elements share makes a contraction, and one that is contiguous across them
// gives vectors already.
static bool is_private_row(const StageFacts *facts, Index address, int row) {
  int lane = last_long_axis(facts, facts->domain.spatial_count);
  for (int axis = lane; axis >= 0; axis = last_long_axis(facts, axis))
    if (!uses_axis(facts, address, axis))
      return false;
  return axis_stride(facts, address, row) == 1 &&
         (lane < 0 || axis_stride(facts, address, lane) >= axis_extent(facts, row));
}

// What each of a matrix's own rows is multiplied with.
static bool is_vector_for_rows(const StageFacts *facts, Index address, int row) {
  return axis_stride(facts, address, row) == 1 &&
         !uses_axis(facts, address, last_long_axis(facts, facts->domain.spatial_count));
}

bool is_row_reduction(const StageFacts *facts) {
  int count = facts->domain.axes.count, row = last_long_axis(facts, count);
  if (facts->is_ordered || row < facts->domain.spatial_count ||
      facts->domain.spatial_count + 2 > MAX_RANK || facts->points > MAX_ELEMENTS ||
      facts->lanes < 2 ||
      extent_product(facts, row_start(facts), count) < LEAST_STEPS * facts->lanes)
    return false;
  // With one element there is no other way to use lanes, whatever the loads do.
  if (last_long_axis(facts, facts->domain.spatial_count) < 0)
    return true;
  bool reads_a_row = false;
  for (int i = 0; i < facts->addresses.count; i++) {
    if (!uses_axis(facts, facts->addresses.items[i], row))
      continue;
    if (is_private_row(facts, facts->addresses.items[i], row))
      reads_a_row = true;
    else if (!is_vector_for_rows(facts, facts->addresses.items[i], row))
      return false;
  }
  return reads_a_row && !any_uses_axis(facts, facts->conditions, row);
}

static NameList loops_of(const StageFacts *facts, const char *stage) {
  return record(facts->recorder, "loops", (Step){.handles = NAMES(stage)});
}

static const char *last_of(NameList loops) { return loops.items[loops.count - 1]; }

// Splits the loop, and factors one part into a last axis. Returns the stage of partial results.
static const char *factor(const StageFacts *facts, const char *loop, int64_t size, int part,
                          int rank) {
  NameList parts =
      record(facts->recorder, "split", (Step){.handles = NAMES(loop), .numbers = NUMBERS(size)});
  return record(facts->recorder, "rfactor",
                (Step){.handles = NAMES(parts.items[part]), .numbers = NUMBERS(rank)})
      .items[0];
}

// Computes partial results in `around`, if there is such a loop, with their last axis as lanes.
static void place_lanes(const StageFacts *facts, const char *partial, const char *around) {
  Recorder *recorder = facts->recorder;
  bool is_placed =
      around && recorder_try(recorder, "compute_at", &(Step){.handles = NAMES(partial, around)});
  NameList loops = loops_of(facts, partial);
  const char *lanes = last_of(loops);
  if (is_placed) {
    Domain domain = stage_domain(facts->arena, schedule_find_stage(&recorder->schedule, partial));
    int reduced = domain.axes.count - domain.spatial_count;
    lanes = loops.items[loops.count - reduced - 1];
    NameList order = {0};
    for (int i = loops.count - reduced; i < loops.count; i++)
      VEC_PUSH(facts->arena, &order, loops.items[i]);
    VEC_PUSH(facts->arena, &order, lanes);
    record(recorder, "reorder", (Step){.handles = order});
    // Such a short loop would keep the partial results before it out of registers.
    if (reduced == 1 && named_extent(facts, order.items[0]) <= MOST_ACCUMULATORS)
      mark_loop(facts, "unroll", order.items[0]);
  }
  record(recorder, "vectorize", (Step){.handles = NAMES(lanes)});
}

// Stages of partial results: a few vectors, and then one. `narrow` is NULL if `wide` is only one.
typedef struct {
  const char *wide, *narrow;
} Partials;

static Partials factor_into_lanes(const StageFacts *facts, const char *stage, const char *row,
                                  int64_t length, int rank) {
  int64_t vectors = MOST_ACCUMULATORS;
  while (vectors > 1 && (vectors * facts->lanes > min_i64(length / LEAST_STEPS, MOST_LANES) ||
                         vectors * facts->outputs > facts->target->vector.registers / 2))
    vectors /= 2;
  vectors =
      sample_power(facts->recorder, facts->domain.name, "accumulators", vectors, 1,
                   min_i64(min_i64(length, MOST_LANES) / facts->lanes, MOST_SAMPLED_ACCUMULATORS));
  Partials partials = {.wide = factor(facts, row, vectors * facts->lanes, 1, rank)};
  if (vectors > 1)
    partials.narrow = factor(facts, last_of(loops_of(facts, stage)), facts->lanes, 1, rank);
  return partials;
}

static void place_partials(const StageFacts *facts, Partials partials, const char *around) {
  if (partials.narrow)
    place_lanes(facts, partials.narrow, around);
  place_lanes(facts, partials.wide, around);
}

void schedule_row_reduction(const StageFacts *facts) {
  int rank = facts->domain.spatial_count, count = facts->domain.axes.count;
  int first = row_start(facts);
  int64_t length = extent_product(facts, first, count);
  const char *stage = facts->domain.name, *row = fuse_axes(facts, first, count - 1);
  // A piece as long as the row is none.
  int64_t piece = length;
  if (extent_product(facts, 0, rank) < LEAST_ELEMENTS_TO_SHARE)
    piece = sample_power(facts->recorder, stage, "piece",
                         length > 2 * (int64_t)TERMS_IN_A_PIECE ? TERMS_IN_A_PIECE : length,
                         LEAST_TERMS_IN_A_PIECE, min_i64(length / 2, INT32_MAX));
  if (piece < length) {
    stage = factor(facts, row, piece, 0, rank++);
    row = last_of(loops_of(facts, stage));
    length = piece;
  }

  Partials partials = factor_into_lanes(facts, stage, row, length, rank);
  NameList elements = loops_of(facts, stage);
  elements.count = rank;
  place_partials(facts, partials, rank ? spread_over_threads(facts, elements) : NULL);
}

void place_row_reduction(const StageFacts *facts, const char *around) {
  int count = facts->domain.axes.count, first = row_start(facts);
  const char *stage = facts->domain.name;
  Partials partials =
      factor_into_lanes(facts, stage, fuse_axes(facts, first, count - 1),
                        extent_product(facts, first, count), facts->domain.spatial_count);
  if (!recorder_try(facts->recorder, "compute_at", &(Step){.handles = NAMES(stage, around)})) {
    place_partials(facts, partials, NULL);
    return;
  }
  NameList loops = loops_of(facts, stage);
  place_partials(facts, partials, loops.items[loops.count - 2]);
  mark_loop(facts, "unroll", last_of(loops));
}
