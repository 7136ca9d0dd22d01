#include "schedule/rules/reduction_blocks.h"

#include "support/integer.h"

#include <stdlib.h>

enum {
  BLOCKS_IN_L2 = 4,         // one of rows, one of columns, and room for what is streamed
  L2S_OF_STREAMED_ROWS = 8, // what a core can count on in the cache behind L2
  SIZES_TRIED = 64,
  LEAST_TERMS_IN_A_PASS = 64,
  LEAST_TASKS = 16, // enough for threads to even out
};

int64_t column_operand_bytes(const StageFacts *facts, const ReductionPlan *plan,
                             bool of_all_batches) {
  int64_t most = 0;
  for (int i = 0; i < facts->addresses.count; i++) {
    int64_t elements = plan->is_vector_load[i];
    for (int axis = 0; axis < facts->domain.axes.count; axis++)
      if (uses_axis(facts, facts->addresses.items[i], axis) &&
          (of_all_batches || axis == plan->lane || axis == plan->column ||
           axis >= facts->domain.spatial_count))
        elements *= axis_extent(facts, axis);
    most = max_i64(most, elements);
  }
  return min_i64(most, MAX_ELEMENTS) * facts->element_bytes;
}

int64_t reduced_terms(const StageFacts *facts) {
  int64_t terms = 1;
  for (int axis = facts->domain.spatial_count; axis < facts->domain.axes.count; axis++)
    terms *= axis_extent(facts, axis);
  return terms;
}

// The bytes of the rows' operand and of the result that one step of `axis` brings into the cache.
static int64_t bytes_per_step(const StageFacts *facts, const ReductionPlan *plan, int axis) {
  int64_t elements = 1;
  for (int other = 0; other < facts->domain.spatial_count; other++)
    if (other > axis || other == plan->column)
      elements *= axis_extent(facts, other);
  for (int i = 0; i < facts->addresses.count; i++)
    if (!plan->is_vector_load[i])
      elements += llabs(axis_stride(facts, facts->addresses.items[i], axis));
  return elements * facts->element_bytes;
}

// Splits `loop` into equal blocks, each of at most `most` steps.
static void add_blocked(const StageFacts *facts, OuterLoops *outer, const char *what,
                        const char *loop, int64_t most) {
  int64_t extent = named_extent(facts, loop);
  int64_t blocks = ceil_div(extent, min_i64(max_i64(most, 1), INT32_MAX));
  // A somewhat smaller size that leaves no tail saves its tests.
  int64_t even = ceil_div(extent, blocks), size = even;
  while (extent % size && even - size < min_i64(even / 3, SIZES_TRIED))
    size--;
  size = sample_size(facts->recorder, facts->domain.name, what, extent % size ? even : size, extent,
                     extent);
  if (size == 1) {
    VEC_PUSH(facts->arena, &outer->spread, loop);
    return;
  }
  NameList parts = split_loop(facts, loop, size);
  VEC_PUSH(facts->arena, &outer->spread, parts.items[0]);
  VEC_PUSH(facts->arena, &outer->block, parts.items[1]);
}

static int64_t block_budget(const StageFacts *facts) {
  return facts->target->cache.l2_bytes / BLOCKS_IN_L2;
}

// A panel is the part of the columns' operand that one register tile reads.
static int64_t panels_in_a_block(const StageFacts *facts, const ReductionPlan *plan) {
  // Without rows nothing is used twice, and single panels are the easiest to share out.
  int64_t panels = plan->row < 0 ? 1
                                 : block_budget(facts) /
                                       (plan->tile.vectors * facts->lanes * facts->element_bytes);
  for (int axis = facts->domain.spatial_count; axis < facts->domain.axes.count; axis++)
    panels /= axis_extent(facts, axis);
  return panels;
}

static bool iterates(const StageFacts *facts, NameList loops) {
  for (int i = 0; i < loops.count; i++)
    if (named_extent(facts, loops.items[i]) > 1)
      return true;
  return false;
}

// The loops over rows, and then those over columns, unless a tuner swaps them.
static NameList sample_order(const StageFacts *facts, const char *what, NameList rows,
                             NameList columns) {
  bool swaps = is_sampling(facts->recorder) && iterates(facts, rows) && iterates(facts, columns) &&
               sample_flag(facts->recorder, facts->domain.name, what, false);
  NameList order = {0};
  append_loops(facts->arena, &order, swaps ? columns : rows);
  append_loops(facts->arena, &order, swaps ? rows : columns);
  return order;
}

OuterLoops arrange_contraction(const StageFacts *facts, const ReductionPlan *plan,
                               const char *const *others) {
  int count = facts->domain.spatial_count;
  // A step of a tile loads fewer bytes of its rows than of its columns, so rows may come from
  // further away. Columns that do not fit in L2 are therefore fetched once for very many rows.
  bool streams_columns = column_operand_bytes(facts, plan, false) > block_budget(facts);
  int64_t budget =
      streams_columns ? facts->target->cache.l2_bytes * L2S_OF_STREAMED_ROWS : block_budget(facts);
  // The outermost axis that shares the columns' operand, and of which a step fits the budget.
  int blocked = plan->row;
  IntList sharing = {0};
  VEC_PUSH(facts->arena, &sharing, blocked);
  for (int axis = plan->first_row - 1; axis >= 0; axis--)
    if (others[axis] && axis != plan->column && axis_extent(facts, axis) > 1 &&
        is_shared_along(facts, axis, plan->lane)) {
      VEC_PUSH(facts->arena, &sharing, axis);
      blocked = bytes_per_step(facts, plan, axis) <= budget ? axis : blocked;
    }
  blocked = (int)sample(facts->recorder, facts->domain.name, "blocked_axis", blocked, sharing);

  OuterLoops outer = {0};
  OuterLoops columns = {0};
  if (plan->column >= 0) {
    int64_t panels = panels_in_a_block(facts, plan);
    if (streams_columns)
      panels = min_i64(panels, named_extent(facts, others[plan->column]) / LEAST_TASKS);
    add_blocked(facts, &columns, "column_block", others[plan->column], panels);
  }
  int64_t tasks = plan->column >= 0 ? named_extent(facts, columns.spread.items[0]) : 1;
  for (int axis = 0; axis < count; axis++) {
    if (!others[axis] || axis == plan->column)
      continue;
    if (axis == blocked) {
      int64_t step = bytes_per_step(facts, plan, axis) * (axis == plan->row ? plan->tile.rows : 1);
      int64_t shared = ceil_div(named_extent(facts, others[axis]), ceil_div(LEAST_TASKS, tasks));
      add_blocked(facts, &outer, "row_block", others[axis], min_i64(budget / step, shared));
    } else if (blocked >= 0 && axis > blocked) {
      VEC_PUSH(facts->arena, &outer.block, others[axis]);
    } else {
      VEC_PUSH(facts->arena, &outer.spread, others[axis]);
      tasks *= named_extent(facts, others[axis]);
    }
  }
  return (OuterLoops){sample_order(facts, "tasks_by_column", outer.spread, columns.spread),
                      sample_order(facts, "block_by_column", outer.block, columns.block)};
}

void prefetch_columns(const StageFacts *facts, const ReductionPlan *plan, const char *tasks) {
  int64_t bytes = column_operand_bytes(facts, plan, true);
  int64_t ahead = plan->row >= 0 && bytes > block_budget(facts);
  if (bytes > facts->target->cache.l1_bytes)
    ahead = sample_range(facts->recorder, facts->domain.name, "prefetch", ahead, 0,
                         MOST_PREFETCHED_TASKS);
  if (!ahead)
    return;
  MlirOperation stage = schedule_find_stage(&facts->recorder->schedule, facts->domain.name);
  ValueList inputs = stage_inputs(facts->arena, stage);
  IntList wanted = {0};
  int position = 0;
  FOR_EACH_OP (load, op_body(stage)) {
    if (!op_is(load, "loop.load"))
      continue;
    if (plan->is_vector_load[position] &&
        !uses_axis(facts, facts->addresses.items[position], plan->row))
      VEC_PUSH(facts->arena, &wanted, value_position(inputs, accessed_buffer(load)));
    position++;
  }
  for (int i = 0; i < wanted.count; i++)
    recorder_try(facts->recorder, "prefetch",
                 &(Step){.handles = NAMES(facts->domain.name, tasks),
                         .numbers = NUMBERS(wanted.items[i], ahead, 1)});
}

OuterLoops arrange_in_memory_order(const StageFacts *facts, const char *const *others) {
  OuterLoops outer = {0};
  int64_t tasks = 1;
  int64_t enough =
      sample(facts->recorder, facts->domain.name, "tasks", LEAST_TASKS, NUMBERS(2, 256));
  for (int axis = 0; axis < facts->domain.spatial_count; axis++) {
    if (!others[axis])
      continue;
    NameList *loops = tasks < enough ? &outer.spread : &outer.block;
    VEC_PUSH(facts->arena, loops, others[axis]);
    tasks *= named_extent(facts, others[axis]);
  }
  return outer;
}

const char *sample_passes(const StageFacts *facts, ReductionPlan *plan, NameList block) {
  if (!is_sampling(facts->recorder) || !plan->is_contraction || !iterates(facts, block))
    return NULL;
  int first = 0;
  while (first < plan->reduced.count && named_extent(facts, plan->reduced.items[first]) == 1)
    first++;
  if (first == plan->reduced.count)
    return NULL;
  int64_t extent = named_extent(facts, plan->reduced.items[first]);
  int64_t passes = sample_size(facts->recorder, facts->domain.name, "passes", 1, extent,
                               reduced_terms(facts) / LEAST_TERMS_IN_A_PASS);
  if (passes == 1)
    return NULL;
  NameList parts = split_loop(facts, plan->reduced.items[first], ceil_div(extent, passes));
  plan->reduced.items[first] = parts.items[1];
  return parts.items[0];
}

bool sample_packing(const StageFacts *facts, const ReductionPlan *plan, NameList block,
                    const char *task) {
  Recorder *recorder = facts->recorder;
  if (!is_sampling(recorder) || plan->column != plan->lane || !iterates(facts, block))
    return false;
  MlirOperation stage = schedule_find_stage(&recorder->schedule, facts->domain.name);
  int position = 0, input = -1, last = last_long_axis(facts, facts->domain.axes.count);
  FOR_EACH_OP (load, op_body(stage)) {
    if (!op_is(load, "loop.load"))
      continue;
    Index address = facts->addresses.items[position++];
    if (axis_stride(facts, address, plan->lane) == 1 && !uses_axis(facts, address, plan->row) &&
        axis_stride(facts, address, last) > plan->tile.vectors * facts->lanes)
      input = value_position(stage_inputs(facts->arena, stage), accessed_buffer(load));
  }
  Step caching = {.handles = NAMES(facts->domain.name), .numbers = NUMBERS(input), .text = "local"};
  if (input < 0 || !sample_flag(recorder, facts->domain.name, "pack", false) ||
      !recorder_try(recorder, "cache_read", &caching))
    return false;
  if (!place_in_tile(facts, caching.results.items[0], task))
    record(recorder, "compute_inline", (Step){.handles = caching.results});
  return true;
}
