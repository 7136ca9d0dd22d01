#include "schedule/rules/views.h"

#include "analysis/region.h"
#include "analysis/stages.h"

// A reduction that is broken into runs is a few per cent slower, and much slower if they are short.
// A copy costs less than that once each of its elements is read often enough.
enum { SHORTEST_RUN = 16, MOST_READS_IN_RUNS = 256 };

// The stage's load if it does nothing but copy, or null.
static MlirOperation copied_load(Builder *b, MlirOperation stage) {
  MlirOperation load = mlirBlockGetFirstOperation(op_body(stage));
  bool copies = !stage_reduces(stage) && op_is(load, "loop.load") &&
                op_same(op_next(load), op_terminator(stage)) &&
                !access_of(b->indices, load).guard.count;
  return copies ? load : NO_OP;
}

static Index load_address(Builder *b, MlirOperation load) {
  Shape shape = value_shape(accessed_buffer(load));
  return index_flatten(b->indices, shape, access_of(b->indices, load).indices, 0, shape.rank);
}

// Whether the stage copies a contiguous part of a larger buffer.
static bool is_shift(Builder *b, MlirOperation stage, MlirOperation load) {
  Shape from = value_shape(accessed_buffer(load)), to = value_shape(stage_output(stage));
  Index own = index_flatten(b->indices, to, stage_axes(b->indices, stage), 0, to.rank);
  return from.rank == to.rank && shape_elements(from) > shape_elements(to) &&
         index_is_constant(index_sub(b->indices, load_address(b, load), own));
}

static Index at_step(Builder *b, Index address, MlirValue axis, int64_t step) {
  Substitution fixed = {0};
  substitution_set(b->indices, &fixed, axis, index_constant(step));
  return index_substitute(b->indices, address, &fixed);
}

// Whether the axis walks through memory in runs that a split of its loop can tell apart.
static bool walks_in_runs(Builder *b, Index address, MlirValue axis, bool may_break) {
  for (int i = 0; i < address.count; i++) {
    const Atom *atom = address.terms[i].atom;
    if (atom->kind != ATOM_VARIABLE && atom_uses(atom, axis) &&
        (!may_break || !index_equal(atom->operand, index_of_value(b->indices, axis)) ||
         atom->divisor < SHORTEST_RUN || atom->divisor > MOST_LANES))
      return false;
  }
  Index stride = index_sub(b->indices, at_step(b, address, axis, 1), at_step(b, address, axis, 0));
  return index_equal(stride, index_constant(1));
}

// A product broadcasts the elements of its rows one by one, so it matters little where a row lies.
static bool gives_rows(Builder *b, MlirOperation stage, MlirOperation load, MlirOperation kernel) {
  OpList reads = output_loads(b->arena, stage, kernel);
  if (reads.count != 1 || op_enclosing(stage, "loop.scan").ptr)
    return false;
  MlirOperation product = op_parent(reads.items[0]);
  Access read = access_of(b->indices, reads.items[0]);
  int rank = value_shape(stage_output(product)).rank;
  if (read.guard.count || !rank || op_argument_count(product) != rank + 1)
    return false;
  Substitution position = {0};
  for (int i = 0; i < read.indices.count; i++)
    substitution_set(b->indices, &position, op_argument(stage, i), read.indices.items[i]);
  Index address = index_substitute(b->indices, load_address(b, load), &position);
  bool may_break =
      stage_points(b->arena, product) / MOST_READS_IN_RUNS <= stage_points(b->arena, stage);
  return !index_uses(address, op_argument(product, rank - 1)) &&
         walks_in_runs(b, address, op_argument(product, rank), may_break);
}

bool is_free_view(Builder *b, MlirOperation stage, MlirOperation kernel) {
  MlirOperation load = copied_load(b, stage);
  return load.ptr && (is_shift(b, stage, load) || gives_rows(b, stage, load, kernel));
}
