// The rule for a contraction whose right operand is packed for a dot-product instruction: each lane
// has a group of neighbours along one reduced axis, and the left operand has those side by side.
//
//   parallel (outer rows, row tiles)              parallel (row block, column tiles)
//     column tiles                        or        rows in the block
//       reduced axes
//         unrolled row, unrolled vector, tensorized (group, lane)
//       epilogue
//
// The first order is for a right operand that stays in L2. The second reads each panel of a larger
// one just once for a block of rows, and meanwhile prefetches the next.
#include "schedule/rules/dot_product.h"

#include "support/integer.h"

enum { LEFT, RIGHT, OPERANDS };
enum {
  LEFT_BLOCKS_IN_L2 = 2,
  RIGHT_OPERANDS_IN_L2 = 4,
  LEAST_LINES = 5, // for threads to share
};

typedef struct {
  const DotProduct *dot;
  int lane, grouped;  // axes
  int first_row, row; // a run of axes that acts as one; -1 without rows
  int64_t rows;
  int64_t bytes[OPERANDS];
  RegisterTile tile;
} Plan;

// Null unless the factor is a load that is only widened.
static MlirOperation factor_load(MlirOperation stage, int operand) {
  MlirOperation product = value_definition(stage_term(stage));
  if (!op_is(product, "arith.muli") && !op_is(product, "arith.mulf"))
    return NO_OP;
  MlirOperation widening = value_definition(op_operand(product, operand));
  if (!op_is(widening, "arith.extsi") && !op_is(widening, "arith.extui") &&
      !op_is(widening, "arith.extf"))
    return NO_OP;
  MlirOperation load = value_definition(op_operand(widening, 0));
  return op_is(load, "loop.load") && op_same(op_parent(load), stage) ? load : NO_OP;
}

static MlirType factor_type(MlirOperation stage, int operand) {
  return value_type(accessed_buffer(factor_load(stage, operand)));
}

const DotProduct *stage_dot_product(const Target *target, MlirOperation stage) {
  if (!stage_reduces(stage) || stage_is_ordered(stage) || !factor_load(stage, LEFT).ptr ||
      !factor_load(stage, RIGHT).ptr)
    return NULL;
  return dot_product_for(target, element_code(element_of(factor_type(stage, LEFT))),
                         element_code(element_of(factor_type(stage, RIGHT))));
}

// With pairs, the product and the addition are two instructions. They need a register between them,
// but only the addition's short latency has to be covered.
RegisterTile choose_dot_tile(Recorder *recorder, const char *stage, const Target *target,
                             const DotProduct *dot, int64_t rows, int64_t vectors) {
  Target machine = *target;
  bool adds_apart = dot->left == NPUC_INT16;
  if (adds_apart)
    machine.vector.fma_latency = 2;
  // Where each element of A is used twice, LLVM keeps those of several rows at once.
  int64_t reserved = dot->right_registers > 1 ? (target->vector.registers / 4) - 1 : adds_apart;
  TileProblem problem = {.rows = rows,
                         .vectors = vectors,
                         .outputs = 1,
                         .loads = {{0, dot->right_registers}, {1, 0}},
                         .reserved_registers = reserved};
  return sample_register_tile(recorder, stage, target, problem,
                              choose_register_tile(&machine, problem));
}

void use_dot_product(Recorder *recorder, const DotProduct *dot, const char *group,
                     const char *lane) {
  if (recorder_try(recorder, "tensorize", &(Step){.handles = NAMES(group), .text = dot->intrinsic}))
    return;
  record(recorder, "unroll", (Step){.handles = NAMES(group)});
  recorder_try(recorder, "vectorize", &(Step){.handles = NAMES(lane)});
}

//===--- Axes ---===//

// Whether the address moves by `stride` along the axis within each aligned run of `length`.
static bool walks(const StageFacts *facts, Index address, int axis, int64_t length,
                  int64_t stride) {
  if (axis_extent(facts, axis) % length)
    return false;
  IndexContext *context = facts->recorder->schedule.builder.indices;
  MlirValue variable = facts->axes.items[axis].terms[0].atom->variable;
  Index run = index_placeholder(context, (Range){0, (axis_extent(facts, axis) / length) - 1});
  Index step = index_placeholder(context, (Range){0, length - 1});
  Substitution first = {0}, any = {0};
  substitution_set(context, &first, variable, index_scale(context, run, length));
  substitution_set(context, &any, variable, index_scale_add(context, run, length, step));
  return index_equal(
      index_substitute(context, address, &any),
      index_scale_add(context, step, stride, index_substitute(context, address, &first)));
}

// Without conditions, the rows of a tile may lie anywhere, so a tile may cross an image's lines.
static void find_rows(const StageFacts *facts, Plan *plan) {
  Index right = facts->addresses.items[RIGHT];
  plan->first_row = plan->row = last_long_axis(facts, plan->lane);
  plan->rows = 1;
  if (plan->row < 0 || uses_axis(facts, right, plan->row)) {
    plan->first_row = plan->row = -1;
    return;
  }
  plan->first_row = contiguous_run_start(facts, plan->row);
  bool is_short = axis_extent(facts, plan->row) < 2 * facts->target->vector.registers;
  while (is_short && !facts->conditions.count && plan->first_row > 0 &&
         !uses_axis(facts, right, plan->first_row - 1))
    plan->first_row--;
  for (int axis = plan->first_row; axis <= plan->row; axis++)
    plan->rows *= axis_extent(facts, axis);
}

static bool make_plan(const StageFacts *facts, Plan *plan) {
  MlirOperation stage = schedule_find_stage(&facts->recorder->schedule, facts->domain.name);
  const DotProduct *dot = stage_dot_product(facts->target, stage);
  *plan = (Plan){.dot = dot, .lane = last_long_axis(facts, facts->domain.spatial_count)};
  if (!dot || facts->addresses.count != OPERANDS || facts->outputs != 1 || plan->lane < 0)
    return false;
  Index left = facts->addresses.items[LEFT], right = facts->addresses.items[RIGHT];
  if (!walks(facts, left, plan->lane, dot->lanes, 0) ||
      !walks(facts, right, plan->lane, dot->lanes, dot->group))
    return false;
  for (plan->grouped = facts->domain.axes.count - 1;; plan->grouped--) {
    if (plan->grouped < facts->domain.spatial_count)
      return false;
    if (walks(facts, left, plan->grouped, dot->group, 1) &&
        walks(facts, right, plan->grouped, dot->group, 1))
      break;
  }
  find_rows(facts, plan);
  for (int i = 0; i < OPERANDS; i++)
    plan->bytes[i] = shaped_type_bytes(factor_type(stage, i));
  plan->tile = choose_dot_tile(facts->recorder, facts->domain.name, facts->target, dot, plan->rows,
                               axis_extent(facts, plan->lane) / dot->lanes);
  return true;
}

//===--- Steps ---===//

static const char *const *split(const StageFacts *facts, const char *loop, IntList factors) {
  return record(facts->recorder, "split", (Step){.handles = NAMES(loop), .numbers = factors}).items;
}

typedef struct {
  NameList spread, serial; // outside the reduction; the first are fused and run in parallel
  NameList reduced, unrolled;
  const char *group, *lane;
  bool streams; // each parallel iteration reads a new panel of the right operand
} Loops;

static void split_reduction(const StageFacts *facts, const Plan *plan, Loops *loops) {
  for (int axis = facts->domain.spatial_count; axis < facts->domain.axes.count; axis++)
    if (axis != plan->grouped)
      VEC_PUSH(facts->arena, &loops->reduced, facts->loops.items[axis]);

  int64_t group = plan->dot->group;
  int64_t steps = sample_unrolling(facts->recorder, facts->domain.name, 1,
                                   axis_extent(facts, plan->grouped) / group);
  const char *const *parts = split(facts, facts->loops.items[plan->grouped],
                                   steps > 1 ? NUMBERS(steps, group) : NUMBERS(group));
  VEC_PUSH(facts->arena, &loops->reduced, parts[0]);
  if (steps > 1)
    VEC_PUSH(facts->arena, &loops->unrolled, parts[1]);
  loops->group = parts[steps > 1 ? 2 : 1];
}

// `outer` walks the rows, and `columns` the column tiles.
static void arrange(const StageFacts *facts, const Plan *plan, NameList outer, const char *columns,
                    Loops *loops) {
  Arena *arena = facts->arena;
  int64_t cache = facts->target->cache.l2_bytes, row_tiles = 1;
  for (int i = 0; i < outer.count; i++)
    row_tiles *= named_extent(facts, outer.items[i]);
  bool streams =
      plan->bytes[RIGHT] > cache / RIGHT_OPERANDS_IN_L2 || row_tiles < named_extent(facts, columns);
  if (row_tiles > 1)
    streams = sample_flag(facts->recorder, facts->domain.name, "stream_columns", streams);
  if (!streams) {
    // A border is compiled apart only along a loop of its own.
    loops->spread = outer;
    if (facts->conditions.count && outer.count > 1 &&
        row_tiles / named_extent(facts, outer.items[outer.count - 1]) >= LEAST_LINES)
      VEC_PUSH(arena, &loops->serial, outer.items[--loops->spread.count]);
    VEC_PUSH(arena, &loops->serial, columns);
    return;
  }
  int64_t blocks = ceil_div(plan->bytes[LEFT], cache / LEFT_BLOCKS_IN_L2);
  blocks = sample_power(facts->recorder, facts->domain.name, "row_blocks", blocks, 1, row_tiles);
  for (int i = 0; i < outer.count; i++) {
    int64_t extent = named_extent(facts, outer.items[i]);
    const char *loop = outer.items[i];
    if (blocks > 1 && blocks < extent) {
      const char *const *parts = split(facts, loop, NUMBERS(ceil_div(extent, blocks)));
      VEC_PUSH(arena, &loops->spread, parts[0]);
      loop = parts[1];
    }
    VEC_PUSH(arena, blocks >= extent ? &loops->spread : &loops->serial, loop);
    blocks = ceil_div(blocks, extent);
  }
  VEC_PUSH(arena, &loops->spread, columns);
  loops->streams = true;
}

static Loops make_loops(const StageFacts *facts, const Plan *plan) {
  Loops loops = {0};
  split_reduction(facts, plan, &loops);
  NameList outer = {0};
  for (int axis = 0; axis < facts->domain.spatial_count; axis++) {
    if (axis == plan->row) {
      const char *const *rows =
          split(facts, fuse_axes(facts, plan->first_row, plan->row), NUMBERS(plan->tile.rows));
      VEC_PUSH(facts->arena, &outer, rows[0]);
      VEC_PUSH(facts->arena, &loops.unrolled, rows[1]);
    } else if (axis != plan->lane && (axis < plan->first_row || axis > plan->row)) {
      VEC_PUSH(facts->arena, &outer, facts->loops.items[axis]);
    }
  }
  const char *const *columns =
      split(facts, facts->loops.items[plan->lane], NUMBERS(plan->tile.vectors, plan->dot->lanes));
  VEC_PUSH(facts->arena, &loops.unrolled, columns[1]);
  loops.lane = columns[2];
  arrange(facts, plan, outer, columns[0], &loops);
  return loops;
}

// A stage that follows gets copies of the tile's loops, in which the lanes are not yet a vector.
static void attach_epilogue(const StageFacts *facts, const char *loop) {
  finish_in_tile(facts, loop);
  OpList stages = stages_within(facts->arena, schedule_find_loop(&facts->recorder->schedule, loop));
  NameList names = {0};
  for (int i = 0; i < stages.count; i++)
    if (!stage_reduces(stages.items[i]))
      VEC_PUSH(facts->arena, &names, stage_name(stages.items[i]));
  for (int i = 0; i < names.count; i++) {
    NameList own = loops_within(facts, names.items[i], loop);
    recorder_try(facts->recorder, "vectorize", &(Step){.handles = NAMES(own.items[own.count - 1])});
  }
}

bool schedule_dot_product(const StageFacts *facts) {
  Plan plan;
  if (!make_plan(facts, &plan))
    return false;
  Recorder *recorder = facts->recorder;
  Loops loops = make_loops(facts, &plan);
  NameList parts[] = {loops.spread, loops.serial, loops.reduced, loops.unrolled,
                      NAMES(loops.group, loops.lane)};
  NameList order = {0};
  for (int i = 0; i < COUNT_OF(parts); i++)
    for (int k = 0; k < parts[i].count; k++)
      VEC_PUSH(facts->arena, &order, parts[i].items[k]);
  record(recorder, "reorder", (Step){.handles = order});
  for (int i = 0; i < loops.unrolled.count; i++)
    mark_loop(facts, "unroll", loops.unrolled.items[i]);
  const char *tasks = loops.spread.count ? spread_over_threads(facts, loops.spread) : NULL;
  const char *around = loops.serial.count ? loops.serial.items[loops.serial.count - 1] : tasks;
  attach_epilogue(facts, around);
  use_dot_product(recorder, plan.dot, loops.group, loops.lane);
  int64_t ahead = loops.streams ? sample_range(recorder, facts->domain.name, "prefetch",
                                               plan.row >= 0, 0, MOST_PREFETCHED_TASKS)
                                : 0;
  if (ahead)
    recorder_try(
        recorder, "prefetch",
        &(Step){.handles = NAMES(facts->domain.name, tasks), .numbers = NUMBERS(RIGHT, ahead, 1)});
  return true;
}
