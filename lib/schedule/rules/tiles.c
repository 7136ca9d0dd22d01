// Tiling in several levels, for a stage that the other rules fit badly: a transpose, a stencil, or
// one whose last axis is short. It knows no good sizes, so only a tuner ever chooses it:
//
//   parallel (tiles)
//     perhaps the producers, and a copy of what the tile reads across its lanes
//     blocks in the tile, with any axis innermost
//       reduced axes
//         unrolled positions, vectorized lane along any axis
//       epilogue
#include "schedule/rules/dot_product.h"
#include "schedule/rules/rules.h"
#include "schedule/rules/stages.h"

#include "support/integer.h"

enum {
  MOST_TILED_AXES = 4,
  MOST_UNROLLED_POSITIONS = 16,
  MOST_UNROLLED_TERMS = 9,
  USUAL_SIDE = 32,
  LEAST_POINTS = 256,
  LONGEST_UNSPLIT_ROW = 2, // in vectors
};

// The position among the stage's buffers of one that it reads with a stride along the axis, or -1.
static int strided_input(const StageFacts *facts, MlirOperation stage, int axis) {
  int position = 0;
  FOR_EACH_OP (load, op_body(stage))
    if (op_is(load, "loop.load") &&
        !takes_whole_vectors(facts, facts->addresses.items[position++], axis))
      return value_position(stage_inputs(facts->arena, stage), accessed_buffer(load));
  return -1;
}

// The untouched elementwise stages whose results only this one reads.
static NameList private_producers(const StageFacts *facts, const char *name) {
  Schedule *schedule = &facts->recorder->schedule;
  MlirOperation reader = schedule_find_stage(schedule, name);
  ValueList inputs = stage_inputs(facts->arena, reader);
  NameList names = {0};
  for (int i = 0; i < inputs.count; i++) {
    MlirOperation writer = buffer_writer(facts->arena, inputs.items[i]);
    if (op_is(writer, "loop.stage") && !stage_reduces(writer) &&
        stage_is_untouched(&schedule->builder, writer) &&
        outputs_are_internal(facts->arena, writer) &&
        output_loads(facts->arena, writer, schedule->kernel).count ==
            output_loads(facts->arena, writer, reader).count)
      VEC_PUSH(facts->arena, &names, stage_name(writer));
  }
  return names;
}

static bool fits_badly(const StageFacts *facts, MlirOperation stage) {
  int last = last_long_axis(facts, facts->domain.spatial_count);
  if (last < 0 || facts->points < LEAST_POINTS)
    return false;
  if (strided_input(facts, stage, last) >= 0)
    return !stage_reduces(stage) || !is_row_reduction(facts);
  int64_t run = 1;
  for (int axis = stage_reduces(stage) ? last : contiguous_run_start(facts, last); axis <= last;
       axis++)
    run *= axis_extent(facts, axis);
  if (last_long_axis(facts, last) >= 0 && 2 * run <= facts->lanes)
    return true;
  // Some buffer is read at several positions.
  return facts->addresses.count > stage_inputs(facts->arena, stage).count;
}

bool place_in_tile(const StageFacts *facts, const char *stage, const char *tile) {
  if (!recorder_try(facts->recorder, "compute_at", &(Step){.handles = NAMES(stage, tile)}))
    return false;
  NameList loops = loops_within(facts, stage, tile);
  if (!loops.count)
    return true;
  const char *lane = loops.items[loops.count - 1];
  if (named_extent(facts, lane) > min_i64(LONGEST_UNSPLIT_ROW * facts->lanes, MOST_LANES))
    lane = split_loop(facts, lane, facts->lanes).items[1];
  recorder_try(facts->recorder, "vectorize", &(Step){.handles = NAMES(lane)});
  return true;
}

static void place_producers(const StageFacts *facts, const char *reader, const char *tile) {
  NameList producers = private_producers(facts, reader);
  for (int i = 0; i < producers.count; i++)
    if (sample_flag(facts->recorder, producers.items[i], "in_tile", true) &&
        place_in_tile(facts, producers.items[i], tile))
      place_producers(facts, producers.items[i], tile);
}

static void copy_strided_input(const StageFacts *facts, int lane_axis, const char *tile) {
  Recorder *recorder = facts->recorder;
  const char *name = facts->domain.name;
  int input = strided_input(facts, schedule_find_stage(&recorder->schedule, name), lane_axis);
  Step caching = {.handles = NAMES(name), .numbers = NUMBERS(input), .text = "local"};
  if (input >= 0 && sample_flag(recorder, name, "copy_input", false) &&
      recorder_try(recorder, "cache_read", &caching) &&
      !place_in_tile(facts, caching.results.items[0], tile))
    record(recorder, "compute_inline", (Step){.handles = caching.results});
}

typedef struct {
  NameList tiles, blocks, positions;
  const char *lane, *innermost_block;
} Levels;

static const char *point_of_axis(const StageFacts *facts, const char *what, int axis) {
  return arena_printf(facts->arena, "%s.%d", what, axis);
}

static Levels split_axes(const StageFacts *facts, IntList tiled, int lane_axis) {
  Recorder *recorder = facts->recorder;
  const char *name = facts->domain.name;
  Levels levels = {0};
  int64_t innermost = sample(recorder, name, "innermost_axis", tiled.items[0], tiled);
  int64_t room = MOST_UNROLLED_POSITIONS;
  for (int axis = 0; axis < facts->domain.spatial_count; axis++) {
    const char *loop = facts->loops.items[axis];
    int64_t left = axis_extent(facts, axis), lanes = 1;
    if (axis < tiled.items[tiled.count - 1] || left == 1) {
      VEC_PUSH(facts->arena, &levels.tiles, loop);
      continue;
    }
    if (axis == lane_axis) {
      int64_t most = min_i64(min_i64(2 * facts->lanes, MOST_LANES), left);
      lanes = sample_power(recorder, name, "tile_lanes", min_i64(facts->lanes, left), 1, most);
      left = ceil_div(left, lanes);
    }
    int64_t positions = sample_power(recorder, name, point_of_axis(facts, "unrolled", axis), 1, 1,
                                     min_i64(room, left));
    room /= positions;
    left = ceil_div(left, positions);
    bool is_inner = axis >= tiled.items[min_i64(1, tiled.count - 1)];
    int64_t usual = is_inner ? min_i64(ceil_div(USUAL_SIDE, positions * lanes), left) : 1;
    int64_t blocks =
        sample_size(recorder, name, point_of_axis(facts, "blocks", axis), usual, left, left);
    NameList parts = record(recorder, "split",
                            (Step){.handles = NAMES(loop),
                                   .numbers = axis == lane_axis ? NUMBERS(blocks, positions, lanes)
                                                                : NUMBERS(blocks, positions)});
    VEC_PUSH(facts->arena, &levels.tiles, parts.items[0]);
    if (axis == innermost)
      levels.innermost_block = parts.items[1];
    else
      VEC_PUSH(facts->arena, &levels.blocks, parts.items[1]);
    VEC_PUSH(facts->arena, &levels.positions, parts.items[2]);
    levels.lane = axis == lane_axis ? parts.items[3] : levels.lane;
  }
  VEC_PUSH(facts->arena, &levels.blocks, levels.innermost_block);
  return levels;
}

static void unroll_short_window(const StageFacts *facts) {
  int64_t terms = 1;
  for (int axis = facts->domain.axes.count - 1; axis >= facts->domain.spatial_count; axis--) {
    if (axis_extent(facts, axis) > MOST_UNROLLED_TERMS / terms)
      return;
    terms *= axis_extent(facts, axis);
    if (axis_extent(facts, axis) == 1)
      continue;
    if (!sample_flag(facts->recorder, facts->domain.name, point_of_axis(facts, "unroll", axis),
                     true))
      return;
    mark_loop(facts, "unroll", facts->loops.items[axis]);
  }
}

static void schedule_in_tiles(StageFacts *facts) {
  int rank = facts->domain.spatial_count;
  IntList tiled = {0}; // from the last
  int axis = last_long_axis(facts, rank);
  do {
    VEC_PUSH(facts->arena, &tiled, axis);
    axis = last_long_axis(facts, axis);
  } while (axis >= 0 && tiled.count < MOST_TILED_AXES);
  int lane_axis =
      (int)sample(facts->recorder, facts->domain.name, "lane_axis", tiled.items[0], tiled);
  record_loops(facts);
  Levels levels = split_axes(facts, tiled, lane_axis);
  NameList reduced = {.items = facts->loops.items + rank, .count = facts->loops.count - rank};
  NameList parts[] = {levels.tiles, levels.blocks, reduced, levels.positions, NAMES(levels.lane)};
  NameList order = {0};
  for (int i = 0; i < COUNT_OF(parts); i++)
    for (int k = 0; k < parts[i].count; k++)
      VEC_PUSH(facts->arena, &order, parts[i].items[k]);
  record(facts->recorder, "reorder", (Step){.handles = order});
  unroll_short_window(facts);
  for (int i = 0; i < levels.positions.count; i++)
    mark_loop(facts, "unroll", levels.positions.items[i]);
  mark_loop(facts, named_extent(facts, levels.lane) > 1 ? "vectorize" : "unroll", levels.lane);
  const char *tile = spread_over_threads(facts, levels.tiles);
  if (reduced.count)
    finish_in_tile(facts, levels.innermost_block);
  place_producers(facts, facts->domain.name, tile);
  copy_strided_input(facts, lane_axis, tile);
}

void sample_tiled_stages(Recorder *recorder, const Target *target) {
  Schedule *schedule = &recorder->schedule;
  Builder *b = &schedule->builder;
  if (!is_sampling(recorder))
    return;
  // Readers first, since they may take in the stages before them.
  NameList names = stage_names(b->arena, schedule->kernel);
  for (int i = names.count - 1; i >= 0; i--) {
    MlirOperation stage = schedule_find_stage(schedule, names.items[i]);
    if (!stage_is_untouched(b, stage) || !stage_points(b->arena, stage) ||
        !op_same(op_scope(stage), schedule->kernel) || stage_dot_product(target, stage))
      continue;
    StageFacts facts = stage_facts(recorder, target, stage);
    if (fits_badly(&facts, stage) && sample_flag(recorder, names.items[i], "tiled", false))
      schedule_in_tiles(&facts);
  }
}
