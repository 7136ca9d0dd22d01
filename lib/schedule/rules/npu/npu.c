// Recording the steps for the tiling that the search has chosen.
#include "schedule/rules/npu/npu.h"

#include "schedule/intrinsics/machine.h"

typedef struct {
  Recorder *recorder;
  Arena *arena;
  const Machine *machine;
  Parts parts;
  Tiling tiling;
  const char *tile_loop;
  int outer_loops;              // around a tile
  const char **reduction_loops; // for each part, the innermost loop over its cuts
  const char **lane_loops;
} Plan;

static NameList split(const Plan *plan, const char *loop, IntList factors) {
  return record(plan->recorder, "split", (Step){.handles = NAMES(loop), .numbers = factors});
}

static void append_all(Arena *arena, NameList *list, NameList more) {
  for (int i = 0; i < more.count; i++)
    VEC_PUSH(arena, list, more.items[i]);
}

static void tile_result(Plan *plan) {
  const Part *store = store_part(plan->parts);
  const Tiling *tiling = &plan->tiling;
  NameList inner = record(plan->recorder, "loops", (Step){.handles = NAMES(store->stage)});
  NameList outer = {0}, order = {0};
  const char *innermost = NULL;
  for (int d = 0; d < inner.count; d++) {
    if (tiling->sizes[d] == part_extent(store, d) && d != tiling->innermost)
      continue;
    NameList halves = split(plan, inner.items[d], NUMBERS(tiling->sizes[d]));
    inner.items[d] = halves.items[1];
    if (d == tiling->innermost)
      innermost = halves.items[0];
    else
      VEC_PUSH(plan->arena, &outer, halves.items[0]);
  }
  VEC_PUSH(plan->arena, &outer, innermost);
  append_all(plan->arena, &order, outer);
  append_all(plan->arena, &order, inner);
  record(plan->recorder, "reorder", (Step){.handles = order});
  plan->tile_loop = innermost;
  plan->outer_loops = outer.count;
  if (tiling->threads == 1)
    return;
  if (outer.count > 1)
    innermost =
        record(plan->recorder, "fuse", (Step){.handles = outer, .wanted_names = NAMES("tile")})
            .items[0];
  Step rounds = {.handles = NAMES(innermost),
                 .numbers = NUMBERS(tiling->threads),
                 .wanted_names = NAMES("round", "thread")};
  plan->tile_loop = record(plan->recorder, "split", rounds).items[1];
  plan->outer_loops = 2;
  record(plan->recorder, "bind", (Step){.handles = NAMES(plan->tile_loop), .text = "vthread"});
}

// From the outside: the cuts, the terms of one cut, the tile's rows, and what one cycle covers.
static void order_reduction(Plan *plan, int position, NameList spatial, NameList reduced) {
  const Part *part = &plan->parts.items[position];
  const Cut *cut = part_cut(part, plan->tiling.cut);
  int64_t size = plan->machine->matrix.size;
  NameList order = {0}, terms = {0}, rows = {0};
  const char *depth = NULL, *lane = spatial.items[spatial.count - 1];
  for (int i = 0; i < reduced.count; i++) {
    int axis = part->domain.spatial_count + i;
    const char *loop = reduced.items[i];
    if (cut->sizes[i] < part_extent(part, axis)) {
      NameList halves = split(plan, loop, NUMBERS(cut->sizes[i]));
      VEC_PUSH(plan->arena, &order, halves.items[0]);
      plan->reduction_loops[position] = halves.items[0];
      loop = halves.items[1];
    }
    if (part->kind == PART_MATRIX && axis == part->depth_axis) {
      NameList halves = split(plan, loop, NUMBERS(size));
      loop = halves.items[0];
      depth = halves.items[1];
    }
    VEC_PUSH(plan->arena, &terms, loop);
  }
  if (depth && loop_extent(schedule_find_loop(&plan->recorder->schedule, lane)) > size) {
    NameList halves = split(plan, lane, NUMBERS(size));
    VEC_PUSH(plan->arena, &rows, halves.items[0]);
    lane = halves.items[1];
  }
  for (int d = 0; d < spatial.count - 1; d++) {
    NameList *place =
        spatial.count == part->domain.spatial_count && part->is_divided[d] ? &order : &rows;
    VEC_PUSH(plan->arena, place, spatial.items[d]);
  }
  append_all(plan->arena, &order, terms);
  append_all(plan->arena, &order, rows);
  VEC_PUSH(plan->arena, &order, lane);
  if (depth)
    VEC_PUSH(plan->arena, &order, depth);
  record(plan->recorder, "reorder", (Step){.handles = order});
  plan->lane_loops[position] = lane;
}

static bool place_part(Plan *plan, int position) {
  const Part *part = &plan->parts.items[position];
  if (part_is_preloaded(part, &plan->tiling))
    return true;
  const char *home = part_is_in_reduction(plan->parts, position, &plan->tiling)
                         ? plan->reduction_loops[part->reader]
                         : plan->tile_loop;
  if (!recorder_try(plan->recorder, "compute_at", &(Step){.handles = NAMES(part->stage, home)}))
    return false;
  if (part->kind == PART_LOAD)
    return true;
  NameList loops = record(plan->recorder, "loops", (Step){.handles = NAMES(part->stage)});
  int reduced = part->domain.axes.count - part->domain.spatial_count;
  NameList spatial = {.items = loops.items + plan->outer_loops,
                      .count = loops.count - plan->outer_loops - reduced};
  plan->lane_loops[position] = spatial.items[spatial.count - 1];
  if (reduced)
    order_reduction(plan, position, spatial,
                    (NameList){.items = spatial.items + spatial.count, .count = reduced});
  return true;
}

// A part goes directly before its first reader, and only once all of them have their places. Taking
// the earliest such part each time leaves them in the order that the cost model has played.
static bool place_parts(Plan *plan) {
  int *waiting_reads = ARENA_NEW(plan->arena, int, plan->parts.count);
  for (int i = 0; i < plan->parts.count; i++)
    for (int k = 0; k < plan->parts.items[i].reads.count; k++)
      waiting_reads[plan->parts.items[i].reads.items[k].producer]++;
  for (int placed = plan->parts.count - 1;;) {
    waiting_reads[placed] = -1;
    for (int k = 0; k < plan->parts.items[placed].reads.count; k++)
      waiting_reads[plan->parts.items[placed].reads.items[k].producer]--;
    for (placed = 0; placed < plan->parts.count && waiting_reads[placed];)
      placed++;
    if (placed == plan->parts.count)
      return true;
    if (!place_part(plan, placed))
      return false;
  }
}

static bool mark_lanes(const Plan *plan, int position) {
  Step step = {.handles = NAMES(plan->lane_loops[position])};
  if (plan->parts.items[position].kind == PART_MATRIX) {
    step.text = MATRIX_INTRINSIC;
    return recorder_try(plan->recorder, "tensorize", &step);
  }
  // A row that is too long for this mark still becomes one vector op.
  recorder_try(plan->recorder, "vectorize", &step);
  return true;
}

const char *schedule_for_npu(Recorder *recorder, const Machine *machine, int threads) {
  Schedule *schedule = &recorder->schedule;
  Plan plan = {.recorder = recorder, .arena = schedule->builder.arena, .machine = machine};
  const char *problem = stage_in_sram(recorder, machine);
  if (!problem)
    problem = read_parts(&schedule->builder, machine, schedule->kernel, &plan.parts);
  if (!problem)
    problem = search_tiling(recorder, machine, plan.parts, threads, &plan.tiling);
  if (problem)
    return problem;
  plan.reduction_loops = ARENA_NEW(plan.arena, const char *, plan.parts.count);
  plan.lane_loops = ARENA_NEW(plan.arena, const char *, plan.parts.count);
  tile_result(&plan);
  if (!place_parts(&plan))
    return schedule->refusal;
  for (int i = 0; i < plan.parts.count; i++)
    if (plan.lane_loops[i] && !mark_lanes(&plan, i))
      return schedule->refusal;
  return NULL;
}
