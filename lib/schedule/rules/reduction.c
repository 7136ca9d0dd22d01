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
#include "schedule/rules/reduction_blocks.h"

#include "support/integer.h"

#include <stdlib.h>

enum {
  LONGEST_UNROLLED_WINDOW = 7,
  LONGEST_UNROLLED_REDUCTION = 4,
  REDUCTION_UNROLLING = 2, // with more, LLVM loads so far ahead that it spills
  FEW_ROWS = 16,           // so few that a last tile which is not full costs much
  MOST_STREAMS = 4,        // from beyond L2, more panels at once arrive more slowly
  MOST_STREAMS_IN_A_TALL_TILE = 3,
  FEWEST_LANES = 4,
  FEW_TERMS = 32,
};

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
static int find_row_axis(const StageFacts *facts, const ReductionPlan *plan) {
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
static int first_axis_of_rows(const StageFacts *facts, const ReductionPlan *plan) {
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
static int sample_row_axis(const StageFacts *facts, const ReductionPlan *plan) {
  IntList axes = {0};
  for (int axis = 0; is_sampling(facts->recorder) && axis < plan->lane; axis++)
    if (axis != plan->column && axis_extent(facts, axis) > 1 &&
        is_shared_along(facts, axis, plan->lane))
      VEC_PUSH(facts->arena, &axes, axis);
  return (int)sample(facts->recorder, facts->domain.name, "row_axis", find_row_axis(facts, plan),
                     axes);
}

// Rows may keep to their own axis, or take in more where no condition tells them apart.
static int sample_first_row(const StageFacts *facts, const ReductionPlan *plan) {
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

static ReductionPlan find_axes(const StageFacts *facts) {
  ReductionPlan plan = {.lane = last_long_axis(facts, facts->domain.spatial_count), .rows = 1};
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
static int64_t reduction_stride(const StageFacts *facts, const ReductionPlan *plan, int axis) {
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
static void order_reduced_loops(const StageFacts *facts, ReductionPlan *plan) {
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
static int64_t sliding_window(const StageFacts *facts, const ReductionPlan *plan) {
  if (plan->is_contraction || !plan->reduced.count || plan->row < 0)
    return 0;
  int64_t length = named_extent(facts, plan->reduced.items[plan->reduced.count - 1]);
  return length <= LONGEST_UNROLLED_WINDOW ? length : 0;
}

static bool ends_in_a_short_vector(const StageFacts *facts, const ReductionPlan *plan) {
  return plan->is_contraction && axis_extent(facts, plan->lane) % facts->lanes;
}

static RegisterTile choose_tile(const StageFacts *facts, const ReductionPlan *plan) {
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
  if (ends_in_a_short_vector(facts, plan))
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
  bool streams_columns = plan->is_contraction &&
                         column_operand_bytes(facts, plan, false) > facts->target->cache.l2_bytes;
  // A tall tile does more with each vector that comes from afar.
  if (streams_columns && plan->rows >= FEW_ROWS)
    problem.most_vectors = MOST_STREAMS_IN_A_TALL_TILE;
  RegisterTile tile = choose_register_tile(facts->target, problem);
  if (streams_columns && plan->row < 0)
    tile.vectors = min_i64(tile.vectors, MOST_STREAMS);
  return sample_register_tile(facts->recorder, facts->domain.name, facts->target, problem, tile);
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

void schedule_reduction(const StageFacts *facts) {
  StageFacts narrowed = *facts;
  narrowed.lanes = lanes_within_a_group(facts);
  facts = &narrowed;
  Recorder *recorder = facts->recorder;
  ReductionPlan plan = find_axes(facts);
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
    // Over several steps LLVM takes the short vectors after all the full ones, and so spills.
    if (ends_in_a_short_vector(facts, &plan) && plan.tile.vectors > 1)
      usual = 1;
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
