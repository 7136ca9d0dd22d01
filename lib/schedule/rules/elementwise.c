// The rule for a stage that reduces nothing: vectors along its last axis, threads over the rest.
#include "schedule/rules/rules.h"

#include "ir/approximable.h"
#include "support/integer.h"

// A long row is cut into pieces of this many vectors, so that threads can share it.
enum { VECTORS_IN_A_PIECE = 64, MOST_UNROLLED_RUNS = 16 };
// With fewer lines in use at once, a transpose finds them all in L1 again.
enum { LEAST_TRANSPOSED_LINES = 128 };
enum { LEAST_STEPS_IN_A_PIECE = 8, MOST_STEPS_IN_A_PIECE = 4096 }; // for a tuner
// What one vector keeps in registers while a function is evaluated.
enum { REGISTERS_FOR_A_CHAIN = 4, MOST_CHAINS = 4, MOST_SAMPLED_CHAINS = 8 };

int64_t interleaved_lanes(const StageFacts *facts, int64_t usual) {
  MlirOperation stage = schedule_find_stage(&facts->recorder->schedule, facts->domain.name);
  int64_t vectors = usual;
  // Only these are short enough to be worth the copies of their code.
  FOR_EACH_OP (op, op_body(stage))
    if (op_is_approximable(op))
      vectors = min_i64(facts->target->vector.registers / REGISTERS_FOR_A_CHAIN, MOST_CHAINS);
  vectors = sample_power(facts->recorder, facts->domain.name, "interleave", max_i64(vectors, 1), 1,
                         min_i64(MOST_SAMPLED_CHAINS, facts->points / facts->lanes));
  return min_i64(vectors * facts->lanes, MOST_LANES);
}

// The length of the pieces into which a load divides the axis, if vectors would straddle them and
// so need a division in each lane; otherwise 0.
static int64_t ragged_period(const StageFacts *facts, int axis, int64_t lanes) {
  for (int i = 0; i < facts->addresses.count; i++)
    for (int t = 0; t < facts->addresses.items[i].count; t++) {
      const Atom *atom = facts->addresses.items[i].terms[t].atom;
      if (atom->kind == ATOM_FLOORDIV && index_equal(atom->operand, facts->axes.items[axis]) &&
          atom->divisor > lanes && atom->divisor % lanes)
        return atom->divisor;
    }
  return 0;
}

// Whether the stage computes nothing but positions and conditions.
static bool only_moves(const StageFacts *facts) {
  MlirOperation stage = schedule_find_stage(&facts->recorder->schedule, facts->domain.name);
  FOR_EACH_OP (op, op_body(stage)) {
    if (!op_result_count(op) || !op_operand_count(op) || op_is(op, "loop.load") ||
        op_is(op, "arith.select"))
      continue;
    MlirType operand = value_type(op_operand(op, 0));
    if (!mlirTypeIsAIndex(operand) && !type_is_bool(operand))
      return false;
  }
  return true;
}

// The length of the runs in which a copy reads along the axis, if they are shorter than a vector;
// otherwise 0. Vectors of that length spare a gather.
static int64_t short_run(const StageFacts *facts, int axis) {
  if (facts->addresses.count != 1 || !only_moves(facts))
    return 0;
  for (int t = 0; t < facts->addresses.items[0].count; t++) {
    Term term = facts->addresses.items[0].terms[t];
    if (term.coefficient == 1 && term.atom->kind == ATOM_MOD && term.atom->divisor < facts->lanes &&
        index_equal(term.atom->operand, facts->axes.items[axis]))
      return term.atom->divisor;
  }
  return 0;
}

// An outer axis along which a load walks through memory, while each step of a long last axis takes
// it to another cache line; otherwise -1.
static int transposed_axis(const StageFacts *facts, int last, int64_t line) {
  for (int i = 0; i < facts->addresses.count && axis_extent(facts, last) >= LEAST_TRANSPOSED_LINES;
       i++)
    for (int axis = last_long_axis(facts, last); axis >= 0; axis = last_long_axis(facts, axis))
      if (axis_stride(facts, facts->addresses.items[i], axis) == 1 &&
          axis_stride(facts, facts->addresses.items[i], last) >= line &&
          axis_extent(facts, axis) >= line)
        return axis;
  return -1;
}

// Goes through squares of a cache line's side, so that the lines of both sides are used up at once.
static bool schedule_transpose(const StageFacts *facts, int last) {
  int64_t line = max_i64(facts->target->cache.line_bytes / facts->element_bytes, facts->lanes);
  int across = transposed_axis(facts, last, line);
  if (across < 0)
    return false;
  NameList rows = split_loop(facts, facts->loops.items[across], line), outer = {0};
  NameList columns = record(facts->recorder, "split",
                            (Step){.handles = NAMES(facts->loops.items[last]),
                                   .numbers = NUMBERS(line / facts->lanes, facts->lanes)});
  for (int axis = 0; axis < last; axis++)
    VEC_PUSH(facts->arena, &outer, axis == across ? rows.items[0] : facts->loops.items[axis]);
  NameList order = {0};
  for (int i = 0; i < outer.count; i++)
    VEC_PUSH(facts->arena, &order, outer.items[i]);
  NameList square = NAMES(columns.items[0], columns.items[1], rows.items[1], columns.items[2]);
  for (int i = 0; i < square.count; i++)
    VEC_PUSH(facts->arena, &order, square.items[i]);
  record(facts->recorder, "reorder", (Step){.handles = order});
  mark_loop(facts, "vectorize", columns.items[2]);
  spread_over_threads(facts, outer);
  return true;
}

void schedule_elementwise(const StageFacts *facts) {
  Recorder *recorder = facts->recorder;
  int count = facts->domain.spatial_count;
  int last = last_long_axis(facts, count), first = contiguous_run_start(facts, last);
  if (first == last && schedule_transpose(facts, last))
    return;
  int64_t length = 1;
  for (int axis = first; axis < count; axis++)
    length *= axis_extent(facts, axis);

  int64_t lanes = interleaved_lanes(facts, 1), steps = VECTORS_IN_A_PIECE * facts->lanes / lanes;
  steps = sample_power(recorder, facts->domain.name, "piece", steps, LEAST_STEPS_IN_A_PIECE,
                       min_i64(length / lanes, MOST_STEPS_IN_A_PIECE));
  NameList outer = {0};
  for (int axis = 0; axis < first; axis++)
    VEC_PUSH(facts->arena, &outer, facts->loops.items[axis]);
  const char *lane = fuse_axes(facts, first, count - 1);
  int64_t period = first == last ? ragged_period(facts, last, lanes) : 0;
  if (period) {
    NameList parts = split_loop(facts, lane, period);
    VEC_PUSH(facts->arena, &outer, parts.items[0]);
    lane = parts.items[1];
    length = period;
  }
  int64_t run = first == last && !period && length <= lanes * steps ? short_run(facts, last) : 0;
  if (run) {
    NameList parts = split_loop(facts, lane, run);
    if (length / run <= MOST_UNROLLED_RUNS)
      mark_loop(facts, "unroll", parts.items[0]);
    lane = parts.items[1];
  } else if (length > lanes * steps) {
    NameList parts =
        record(recorder, "split", (Step){.handles = NAMES(lane), .numbers = NUMBERS(steps, lanes)});
    VEC_PUSH(facts->arena, &outer, parts.items[0]);
    lane = parts.items[2];
  } else if (length > lanes) {
    lane = record(recorder, "split", (Step){.handles = NAMES(lane), .numbers = NUMBERS(lanes)})
               .items[1];
  }
  record(recorder, "vectorize", (Step){.handles = NAMES(lane)});
  if (outer.count)
    spread_over_threads(facts, outer);
}
