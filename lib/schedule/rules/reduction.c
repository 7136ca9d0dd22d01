// The rule for a stage that reduces: matmul, convolution, pooling and plain reductions alike.
//
// A tile of the result, some rows by some vectors, is accumulated in registers over the whole
// reduction, and the elementwise stages that follow are applied to it before it is stored:
//
//   parallel (batch, row block, column block)
//     rows in the block, columns in the block
//       reduced axes
//         unrolled row, unrolled vector, vectorized lane
//       epilogue
//
// It is a contraction when some load is the same for every column. Columns are then taken in
// blocks that stay in L2, and each task prefetches those of the next. Otherwise it is a window or
// a plain reduction, where nothing is shared between columns, and memory is simply walked in order.
#include "schedule/rules/register_tile.h"
#include "schedule/rules/rules.h"

#include "support/integer.h"

#include <stdlib.h>

enum {
  LONGEST_UNROLLED_WINDOW = 7,
  LONGEST_UNROLLED_REDUCTION = 4,
  REDUCTION_UNROLLING = 2,  // with more, LLVM loads so far ahead that it spills
  FEW_ROWS = 16,            // so few that a last tile which is not full costs much
  BLOCKS_IN_L2 = 4,         // one of rows, one of columns, and room for what is streamed
  L2S_OF_STREAMED_ROWS = 8, // what a core can count on in the cache behind L2
  MOST_STREAMS = 4,         // from beyond L2, more panels at once arrive more slowly
  FEWEST_LANES = 4,
  SIZES_TRIED = 64,
  LEAST_TERMS_IN_A_PASS = 64,
  FEW_TERMS = 32,
  LEAST_TASKS = 16, // enough for threads to even out
};

// Axes are -1 where the stage has none for the part.
typedef struct {
  int lane;
  int column;         // the lane axis itself, when that is longer than a vector
  int first_row, row; // a run of axes that acts as one
  int64_t rows;
  bool *is_vector_load; // for each load: its lanes differ
  bool is_contraction;
  NameList reduced; // loops, outermost first
  RegisterTile tile;
} Plan;

static bool is_shared_along(const StageFacts *facts, int axis, int varying_axis) {
  for (int i = 0; i < facts->addresses.count; i++) {
    Index address = facts->addresses.items[i];
    if (uses_axis(facts, address, varying_axis) && !uses_axis(facts, address, axis))
      return true;
  }
  return false;
}

// With a blocked layout the lane axis is one vector long, and the columns are the axis that every
// load uses exactly when it uses the lanes.
static int find_column_axis(const StageFacts *facts, int lane) {
  if (axis_extent(facts, lane) > facts->lanes)
    return lane;
  for (int axis = last_long_axis(facts, lane); axis >= 0; axis = last_long_axis(facts, axis))
    if (!is_shared_along(facts, axis, lane) && !is_shared_along(facts, lane, axis) &&
        !any_uses_axis(facts, facts->conditions, axis))
      return axis;
  return -1;
}

// Rows pay best along an axis over which a vector load can be shared.
static int find_row_axis(const StageFacts *facts, const Plan *plan) {
  int fallback = -1;
  for (int axis = last_long_axis(facts, plan->lane); axis >= 0;
       axis = last_long_axis(facts, axis)) {
    if (axis != plan->column && is_shared_along(facts, axis, plan->lane))
      return axis;
    if (axis != plan->column && fallback < 0)
      fallback = axis;
  }
  return fallback;
}

// A packed or grouped operand takes the lane axis apart, so ask about one vector's worth of it.
static bool differs_between_lanes(const StageFacts *facts, Index address, int lane_axis,
                                  int64_t lanes) {
  IndexContext *context = facts->recorder->schedule.builder.indices;
  Atom *axis = facts->axes.items[lane_axis].terms[0].atom;
  Index vector = index_placeholder(context, (Range){0, atom_range(axis).high / lanes});
  Index first_lane = index_scale(context, vector, lanes);
  Index lane = index_placeholder(context, (Range){0, lanes - 1});
  Substitution first = {0}, any = {0};
  substitution_set(context, &first, axis->variable, first_lane);
  substitution_set(context, &any, axis->variable, index_add(context, first_lane, lane));
  return !index_equal(index_substitute(context, address, &first),
                      index_substitute(context, address, &any));
}

// Rows need not lie evenly in memory. A tile may take them from several lines of a strided image,
// as long as no condition tells them apart.
static int first_axis_of_rows(const StageFacts *facts, const Plan *plan) {
  int first = contiguous_run_start(facts, plan->row);
  if (!plan->is_contraction || !is_shared_along(facts, plan->row, plan->lane) ||
      any_uses_axis(facts, facts->conditions, plan->row))
    return first;
  int64_t rows = 1;
  for (int axis = first; axis <= plan->row; axis++)
    rows *= axis_extent(facts, axis);
  for (int axis = last_long_axis(facts, first); axis >= 0 && rows < FEW_ROWS;
       axis = last_long_axis(facts, axis)) {
    for (int i = 0; i < facts->addresses.count; i++)
      if (plan->is_vector_load[i] && uses_axis(facts, facts->addresses.items[i], axis))
        return first;
    if (any_uses_axis(facts, facts->conditions, axis))
      return first;
    rows *= axis_extent(facts, axis);
    first = axis;
  }
  return first;
}

// Any other axis that shares a vector load will do.
static int sample_row_axis(const StageFacts *facts, const Plan *plan) {
  IntList axes = {0};
  for (int axis = 0; is_sampling(facts->recorder) && axis < plan->lane; axis++)
    if (axis != plan->column && axis_extent(facts, axis) > 1 &&
        is_shared_along(facts, axis, plan->lane))
      VEC_PUSH(facts->arena, &axes, axis);
  return (int)sample(facts->recorder, facts->domain.name, "row_axis", find_row_axis(facts, plan),
                     axes);
}

// Rows may keep to their own axis, or take in more where no condition tells them apart.
static int sample_first_row(const StageFacts *facts, const Plan *plan) {
  IntList axes = {0};
  for (int axis = plan->row; is_sampling(facts->recorder) && plan->is_contraction && axis >= 0;
       axis = last_long_axis(facts, axis)) {
    if (axis < plan->row && (!is_shared_along(facts, axis, plan->lane) ||
                             any_uses_axis(facts, facts->conditions, axis) ||
                             any_uses_axis(facts, facts->conditions, plan->row)))
      break;
    VEC_PUSH(facts->arena, &axes, axis);
  }
  return (int)sample(facts->recorder, facts->domain.name, "first_row_axis",
                     first_axis_of_rows(facts, plan), axes);
}

static Plan find_axes(const StageFacts *facts) {
  Plan plan = {.lane = last_long_axis(facts, facts->domain.spatial_count), .rows = 1};
  plan.is_vector_load = ARENA_NEW(facts->arena, bool, facts->addresses.count);
  for (int i = 0; i < facts->addresses.count; i++) {
    plan.is_vector_load[i] =
        differs_between_lanes(facts, facts->addresses.items[i], plan.lane, facts->lanes);
    plan.is_contraction |= !plan.is_vector_load[i];
  }
  plan.column = find_column_axis(facts, plan.lane);
  plan.first_row = plan.row = sample_row_axis(facts, &plan);
  if (plan.row >= 0) {
    plan.first_row = sample_first_row(facts, &plan);
    if (plan.column >= plan.first_row && plan.column < plan.row)
      plan.first_row = plan.column + 1;
    for (int axis = plan.first_row; axis <= plan.row; axis++)
      plan.rows *= axis_extent(facts, axis);
  }
  return plan;
}

// How far a step of the axis moves in memory. The least that any vector load moves is taken.
static int64_t reduction_stride(const StageFacts *facts, const Plan *plan, int axis) {
  int64_t least = INT64_MAX;
  for (int i = 0; i < facts->addresses.count; i++) {
    Index address = facts->addresses.items[i];
    int64_t stride = llabs(axis_stride(facts, address, axis));
    if (stride && plan->is_vector_load[i])
      least = min_i64(least, stride);
  }
  return axis_extent(facts, axis) > 1 ? least : INT64_MAX;
}

// The block size, when some load takes the axis apart as `axis floordiv size`; otherwise 0.
static int64_t block_size(const StageFacts *facts, int axis) {
  for (int i = 0; i < facts->addresses.count; i++)
    for (int t = 0; t < facts->addresses.items[i].count; t++) {
      const Atom *atom = facts->addresses.items[i].terms[t].atom;
      if (atom->kind == ATOM_FLOORDIV && atom->divisor <= MOST_LANES &&
          index_equal(atom->operand, facts->axes.items[axis]))
        return atom->divisor;
    }
  return 0;
}

static void mark(const StageFacts *facts, const char *primitive, const char *loop) {
  if (loop)
    record(facts->recorder, primitive, (Step){.handles = NAMES(loop)});
}

// Orders the reduced loops so that the vector loads walk forward through memory.
static void order_reduced_loops(const StageFacts *facts, Plan *plan) {
  int count = facts->domain.axes.count;
  bool *placed = ARENA_NEW(facts->arena, bool, count);
  IntList long_axes = {0};
  for (int axis = facts->domain.spatial_count; axis < count && !facts->is_ordered; axis++)
    if (axis_extent(facts, axis) > 1)
      VEC_PUSH(facts->arena, &long_axes, axis);
  // A tuner may name one that goes before all others.
  int64_t outermost = long_axes.count > 1 ? sample(facts->recorder, facts->domain.name,
                                                   "outer_reduced_axis", -1, long_axes)
                                          : -1;
  for (int round = facts->domain.spatial_count; round < count; round++) {
    int widest = -1;
    for (int axis = facts->domain.spatial_count; axis < count; axis++)
      if (!placed[axis] &&
          (widest < 0 || (!facts->is_ordered && reduction_stride(facts, plan, axis) >
                                                    reduction_stride(facts, plan, widest))))
        widest = axis;
    if (outermost >= 0 && !placed[outermost])
      widest = (int)outermost;
    placed[widest] = true;
    const char *loop = facts->loops.items[widest];
    if (block_size(facts, widest)) {
      NameList parts = split_loop(facts, loop, block_size(facts, widest));
      VEC_PUSH(facts->arena, &plan->reduced, parts.items[0]);
      loop = parts.items[1];
    }
    VEC_PUSH(facts->arena, &plan->reduced, loop);
  }
}

// The length of the innermost reduced loop, if it is a short window that slides along the rows.
// Neighbouring rows then share their loads when it is unrolled inside them.
static int64_t sliding_window(const StageFacts *facts, const Plan *plan) {
  if (plan->is_contraction || !plan->reduced.count || plan->row < 0)
    return 0;
  int64_t length = named_extent(facts, plan->reduced.items[plan->reduced.count - 1]);
  return length <= LONGEST_UNROLLED_WINDOW ? length : 0;
}

// The bytes of the largest operand that differs between lanes, or of all of its batches.
static int64_t column_operand_bytes(const StageFacts *facts, const Plan *plan,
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

static int64_t reduced_terms(const StageFacts *facts) {
  int64_t terms = 1;
  for (int axis = facts->domain.spatial_count; axis < facts->domain.axes.count; axis++)
    terms *= axis_extent(facts, axis);
  return terms;
}

static RegisterTile choose_tile(const StageFacts *facts, const Plan *plan) {
  TileProblem problem = {.rows = plan->rows, .vectors = 1, .outputs = facts->outputs};
  if (plan->column >= 0)
    problem.vectors =
        ceil_div(axis_extent(facts, plan->column), plan->column == plan->lane ? facts->lanes : 1);
  for (int i = 0; i < facts->addresses.count; i++) {
    Index address = facts->addresses.items[i];
    bool by_column = uses_axis(facts, address, plan->column);
    // Columns in groups: a tile stays within one, so that its vectors share the row's load.
    if (by_column && !plan->is_vector_load[i] && plan->column == plan->lane && plan->row >= 0) {
      by_column = false;
      bool holds_one_vector = differs_between_lanes(facts, address, plan->lane, 2 * facts->lanes);
      problem.vectors = min_i64(problem.vectors, holds_one_vector ? 1 : 2);
    }
    problem.loads[uses_axis(facts, address, plan->row)][by_column]++;
  }
  // A last vector that is not full has a broadcast of its own.
  if (plan->is_contraction && axis_extent(facts, plan->lane) % facts->lanes)
    problem.reserved_registers = 1;
  // After few terms the epilogue counts, and it would spill a tile that fills all registers.
  if (plan->is_contraction && reduced_terms(facts) <= FEW_TERMS)
    problem.reserved_registers = 2;
  // With a load for each multiply-add, LLVM keeps more of them in flight.
  if (plan->is_contraction && problem.vectors == 1)
    problem.reserved_registers = facts->target->vector.registers / 4;
  int64_t window = sliding_window(facts, plan);
  if (window) {
    problem.vectors = 1;
    problem.reserved_registers = min_i64(2 * window, facts->target->vector.registers / 2);
  }
  RegisterTile tile = choose_register_tile(facts->target, problem);
  if (plan->is_contraction && plan->row < 0 &&
      column_operand_bytes(facts, plan, false) > facts->target->cache.l2_bytes)
    tile.vectors = min_i64(tile.vectors, MOST_STREAMS);
  return sample_register_tile(facts->recorder, facts->domain.name, facts->target, problem, tile);
}

// The bytes of the rows' operand and of the result that one step of `axis` brings into the cache.
static int64_t bytes_per_step(const StageFacts *facts, const Plan *plan, int axis) {
  int64_t elements = 1;
  for (int other = 0; other < facts->domain.spatial_count; other++)
    if (other > axis || other == plan->column)
      elements *= axis_extent(facts, other);
  for (int i = 0; i < facts->addresses.count; i++)
    if (!plan->is_vector_load[i])
      elements += llabs(axis_stride(facts, facts->addresses.items[i], axis));
  return elements * facts->element_bytes;
}

typedef struct {
  NameList spread; // fused and run in parallel
  NameList block;  // serial, around the reduction
} OuterLoops;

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

static void append_loops(Arena *arena, NameList *list, NameList loops) {
  for (int i = 0; i < loops.count; i++)
    if (loops.items[i])
      VEC_PUSH(arena, list, loops.items[i]);
}

static int64_t block_budget(const StageFacts *facts) {
  return facts->target->cache.l2_bytes / BLOCKS_IN_L2;
}

// A panel is the part of the columns' operand that one register tile reads.
static int64_t panels_in_a_block(const StageFacts *facts, const Plan *plan) {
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

// `others` has the loop that is left of each spatial axis, or NULL.
static OuterLoops arrange_contraction(const StageFacts *facts, const Plan *plan,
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

// Has each task fetch the columns of the next while it computes.
static void prefetch_columns(const StageFacts *facts, const Plan *plan, const char *tasks) {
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

static OuterLoops arrange_in_memory_order(const StageFacts *facts, const char *const *others) {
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

// Moves into the loop every later stage that can follow this one.
static void attach_epilogue(const StageFacts *facts, const char *loop) {
  Schedule *schedule = &facts->recorder->schedule;
  OpList stages = stages_within(facts->arena, schedule->kernel);
  // A step that is undone replaces every op, so only names last.
  NameList names = {0};
  for (int i = 0; i < stages.count; i++)
    VEC_PUSH(facts->arena, &names, stage_name(stages.items[i]));
  for (int i = 0; i < names.count; i++)
    recorder_try(facts->recorder, "reverse_compute_at",
                 &(Step){.handles = NAMES(names.items[i], loop)});
}

// Whether the result will have to be stored whole, because not all of its readers can follow it.
static bool needs_cache(const StageFacts *facts) {
  Schedule *schedule = &facts->recorder->schedule;
  MlirOperation stage = schedule_find_stage(schedule, facts->domain.name);
  OpList loads = output_loads(facts->arena, stage, schedule->kernel);
  if (!outputs_are_internal(facts->arena, stage))
    return true;
  for (int i = 0; i < loads.count; i++)
    if (op_string(op_parent(loads.items[i]), "reducer") ||
        !load_is_pointwise(schedule->builder.indices, loads.items[i]))
      return true;
  return false;
}

void finish_in_tile(const StageFacts *facts, const char *loop) {
  if (needs_cache(facts))
    recorder_try(facts->recorder, "cache_write",
                 &(Step){.handles = NAMES(facts->domain.name), .text = "local"});
  attach_epilogue(facts, loop);
}

// Where columns come in groups that are shorter than a vector, shorter vectors spare a gather.
static int64_t lanes_within_a_group(const StageFacts *facts) {
  int lane = last_long_axis(facts, facts->domain.spatial_count);
  for (int64_t lanes = facts->lanes; lanes >= FEWEST_LANES; lanes /= 2)
    for (int i = 0; i < facts->addresses.count; i++)
      if (!differs_between_lanes(facts, facts->addresses.items[i], lane, lanes))
        return lanes;
  return facts->lanes;
}

// A tuner may take a long reduction in several passes over a block, so that the operands of one
// pass stay in a nearer cache. Returns the loop of the passes, or NULL.
static const char *sample_passes(const StageFacts *facts, Plan *plan, NameList block) {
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

// A tuner may have each task copy its columns first, if they lie far apart and several tiles read
// them. Returns whether it does.
static bool sample_packing(const StageFacts *facts, const Plan *plan, NameList block,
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

void schedule_reduction(const StageFacts *facts) {
  StageFacts narrowed = *facts;
  narrowed.lanes = lanes_within_a_group(facts);
  facts = &narrowed;
  Recorder *recorder = facts->recorder;
  Plan plan = find_axes(facts);
  order_reduced_loops(facts, &plan);
  plan.tile = choose_tile(facts, &plan);

  const char **others = arena_copy(facts->arena, (const void *)facts->loops.items,
                                   (size_t)facts->domain.spatial_count, sizeof *others);
  const char *lane = others[plan.lane], *vector = NULL, *row = NULL, *window = NULL, *steps = NULL;
  others[plan.lane] = NULL;
  if (plan.column == plan.lane) {
    NameList parts =
        record(recorder, "split",
               (Step){.handles = NAMES(lane), .numbers = NUMBERS(plan.tile.vectors, facts->lanes)});
    others[plan.column] = parts.items[0];
    vector = parts.items[1];
    lane = parts.items[2];
  } else if (plan.column >= 0) {
    NameList parts = split_loop(facts, others[plan.column], plan.tile.vectors);
    others[plan.column] = parts.items[0];
    vector = parts.items[1];
  }
  if (plan.row >= 0) {
    NameList parts = split_loop(facts, fuse_axes(facts, plan.first_row, plan.row), plan.tile.rows);
    for (int axis = plan.first_row; axis < plan.row; axis++)
      others[axis] = NULL;
    others[plan.row] = parts.items[0];
    row = parts.items[1];
  }
  if (sliding_window(facts, &plan)) {
    window = plan.reduced.items[--plan.reduced.count];
  } else if (plan.reduced.count) {
    const char **innermost = &plan.reduced.items[plan.reduced.count - 1];
    int64_t extent = named_extent(facts, *innermost);
    int64_t usual =
        extent <= LONGEST_UNROLLED_REDUCTION ? extent : gcd_i64(extent, REDUCTION_UNROLLING);
    int64_t unrolled = sample_unrolling(recorder, facts->domain.name, usual, extent);
    if (unrolled == extent) {
      steps = plan.reduced.items[--plan.reduced.count];
    } else if (unrolled > 1) {
      NameList parts = split_loop(facts, *innermost, unrolled);
      *innermost = parts.items[0];
      steps = parts.items[1];
    }
  }

  OuterLoops outer = plan.is_contraction ? arrange_contraction(facts, &plan, others)
                                         : arrange_in_memory_order(facts, others);
  const char *pass = outer.spread.count ? sample_passes(facts, &plan, outer.block) : NULL;
  NameList order = {0};
  append_loops(facts->arena, &order, outer.spread);
  append_loops(facts->arena, &order, NAMES(pass));
  append_loops(facts->arena, &order, outer.block);
  append_loops(facts->arena, &order, plan.reduced);
  append_loops(facts->arena, &order, NAMES(steps, row, vector, window, lane));
  record(recorder, "reorder", (Step){.handles = order});
  mark(facts, "unroll", steps);
  mark(facts, "unroll", row);
  mark(facts, "unroll", vector);
  mark(facts, "unroll", window);
  mark(facts, "vectorize", lane);
  if (!outer.spread.count)
    return;

  const char *tasks = spread_over_threads(facts, outer.spread), *around_block = tasks;
  if (outer.block.count && !pass)
    around_block = outer.block.items[outer.block.count - 1];
  finish_in_tile(facts, around_block);
  if (plan.is_contraction && !sample_packing(facts, &plan, outer.block, pass ? pass : tasks))
    prefetch_columns(facts, &plan, tasks);
}
