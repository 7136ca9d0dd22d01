#include "tune/footprints.h"

#include "analysis/stages.h"

#include <assert.h>
#include <math.h>

// Doubles, so that no product can overflow.
typedef struct {
  double low, high;
} Interval;

// The loops in [first, end) take their values, or with `is_step` just the value 1. Others are 0.
typedef struct {
  const StageNest *nest;
  int first, end;
  bool is_step;
} Sweep;

static Interval interval_of(const Sweep *sweep, Index index);

static Interval atom_interval(const Sweep *sweep, const Atom *atom) {
  if (atom->kind == ATOM_VARIABLE) {
    for (int i = sweep->first; i < sweep->end; i++) {
      const NestLoop *loop = &sweep->nest->loops.items[i];
      if (value_same(loop_variable(loop->op), atom->variable))
        return sweep->is_step ? (Interval){1, 1} : (Interval){0, loop->extent - 1};
    }
    return (Interval){0, 0};
  }
  Interval operand = interval_of(sweep, atom->operand);
  double divisor = (double)atom->divisor;
  Interval quotient = {floor(operand.low / divisor), floor(operand.high / divisor)};
  if (atom->kind == ATOM_FLOORDIV)
    return quotient;
  if (quotient.low != quotient.high)
    return (Interval){0, divisor - 1};
  return (Interval){operand.low - (quotient.low * divisor),
                    operand.high - (quotient.low * divisor)};
}

static Interval interval_of(const Sweep *sweep, Index index) {
  Interval sum = {(double)index.constant, (double)index.constant};
  for (int i = 0; i < index.count; i++) {
    Interval atom = atom_interval(sweep, index.terms[i].atom);
    double coefficient = (double)index.terms[i].coefficient;
    sum.low += coefficient * (coefficient > 0 ? atom.low : atom.high);
    sum.high += coefficient * (coefficient > 0 ? atom.high : atom.low);
  }
  return sum;
}

static double width_at(const StageNest *nest, int level, Index index, int64_t extent) {
  Interval interval = interval_of(&(Sweep){nest, level, nest->loops.count, false}, index);
  return fmax(1, fmin(interval.high - interval.low + 1, (double)extent));
}

static void measure_levels(const StageNest *nest, IndexList indices, Shape shape,
                           const double *stored, Footprint *footprint) {
  assert(shape.rank >= 0 && shape.rank <= MAX_RANK);
  double visits = 1;
  for (int level = nest->loops.count; level >= 0; level--) {
    // The loops around an allocation use its memory again.
    int from = level > footprint->home ? level : footprint->home;
    if (level == from && level < nest->loops.count && footprint->moves[level])
      visits *= nest->loops.items[level].extent;
    double box = 1, run = 1;
    bool is_contiguous = true;
    for (int d = shape.rank - 1; d >= 0; d--) {
      double width = width_at(nest, from, indices.items[d], shape.dims[d]);
      box *= width;
      run *= is_contiguous ? width : 1;
      is_contiguous &= width == stored[d];
    }
    footprint->elements[level] = fmin(box, visits);
    footprint->runs[level] = fmin(run, visits);
  }
}

static Footprint footprint_of(Arena *arena, const StageNest *nest, MlirValue buffer,
                              IndexList indices) {
  int depth = nest->loops.count;
  const char *scope = buffer_scope(value_type(buffer));
  Footprint footprint = {.buffer = buffer,
                         .scope = scope ? scope : "",
                         .element_bytes = (double)element_bytes(element_of(value_type(buffer))),
                         .moves = ARENA_NEW(arena, bool, depth),
                         .strides = ARENA_NEW(arena, double, depth),
                         .elements = ARENA_NEW(arena, double, depth + 1),
                         .runs = ARENA_NEW(arena, double, depth + 1)};
  while (footprint.home < depth &&
         op_is_within(value_owner(buffer), nest->loops.items[footprint.home].op))
    footprint.home++;
  // The shape to which bounds inference will shrink the buffer.
  Shape shape = value_shape(buffer);
  double stored[MAX_RANK];
  for (int d = 0; d < shape.rank; d++)
    stored[d] = footprint.home ? width_at(nest, footprint.home, indices.items[d], shape.dims[d])
                               : (double)shape.dims[d];
  for (int i = 0; i < depth; i++) {
    footprint.moves[i] = indices_use(indices, loop_variable(nest->loops.items[i].op));
    double stride = 0;
    for (int d = 0; footprint.moves[i] && d < shape.rank; d++)
      stride = (stride * stored[d]) +
               interval_of(&(Sweep){nest, i, i + 1, true}, indices.items[d]).low -
               interval_of(&(Sweep){nest, 0, 0, true}, indices.items[d]).low;
    footprint.strides[i] = fabs(stride);
  }
  measure_levels(nest, indices, shape, stored, &footprint);
  return footprint;
}

static bool has_footprint(const StageNest *nest, MlirValue buffer) {
  for (int i = 0; i < nest->footprints.count; i++)
    if (value_same(nest->footprints.items[i].buffer, buffer))
      return true;
  return false;
}

// The first load of each buffer stands for all, which are mostly its neighbours.
static void read_formula(IndexContext *context, StageNest *nest) {
  Arena *arena = context->arena;
  Footprint written = footprint_of(arena, nest, stage_output(nest->stage),
                                   stage_write_indices(context, nest->stage));
  written.is_written = true;
  VEC_PUSH(arena, &nest->footprints, written);
  FOR_EACH_OP (op, op_body(nest->stage)) {
    if (!op_is(op, "loop.load")) {
      nest->operations += op_result_count(op) && op_operand_count(op) && !op_is(op, "affine.apply");
    } else if (!has_footprint(nest, accessed_buffer(op))) {
      Footprint read =
          footprint_of(arena, nest, accessed_buffer(op), load_indices_in_loops(context, op));
      read.is_guarded = access_of(context, op).guard.count;
      VEC_PUSH(arena, &nest->footprints, read);
    }
  }
  nest->operations += op_attribute(nest->stage, "reducer").ptr != NULL;
}

static void read_loops(Arena *arena, StageNest *nest) {
  OpList around = {0};
  for (MlirOperation op = op_parent(nest->stage); op.ptr; op = op_parent(op))
    if (op_is(op, "loop.for") || op_is(op, "loop.scan"))
      VEC_PUSH(arena, &around, op);
  int own = 0;
  while (own < around.count && block_only_op(op_body(around.items[own])).ptr)
    own++;
  bool is_tensorized = false;
  for (int i = around.count - 1; i >= 0; i--) {
    MlirOperation op = around.items[i];
    is_tensorized |= loop_intrinsic(op) != NULL;
    if (loop_extent(op) <= 1)
      continue;
    LoopKind kind = op_is(op, "loop.for") ? loop_kind(op) : LOOP_SERIAL;
    VEC_PUSH(arena, &nest->loops, (NestLoop){op, kind, (double)loop_extent(op), is_tensorized});
    // The loops of a whole nest that is shared out or interleaved are not one piece of work.
    if (i >= own || kind == LOOP_PARALLEL || loop_kind_is_block(kind) || kind == LOOP_VTHREAD)
      nest->own_level = nest->loops.count;
  }
  nest->passes = ARENA_NEW(arena, double, nest->loops.count + 1);
  nest->passes[0] = 1;
  for (int i = 0; i < nest->loops.count; i++)
    nest->passes[i + 1] = nest->passes[i] * nest->loops.items[i].extent;
}

StageNests stage_nests(Arena *arena, MlirOperation kernel) {
  IndexContext context = {.arena = arena};
  OpList stages = stages_within(arena, kernel);
  StageNests nests = {0};
  for (int i = 0; i < stages.count; i++) {
    StageNest nest = {.stage = stages.items[i]};
    nest.points = (double)stage_points(arena, nest.stage);
    if (!nest.points)
      continue;
    nest.guards = access_of(&context, nest.stage).guard.count;
    read_loops(arena, &nest);
    read_formula(&context, &nest);
    VEC_PUSH(arena, &nests, nest);
  }
  return nests;
}
