// --loop-collapse-parallel makes one loop of directly nested parallel ones, so that threads share
// all of their iterations.
//
//   loop.for %i < 2 parallel {                 loop.for %i_j < 6 parallel {
//     loop.for %j < 3 parallel {         ->      ... %i_j floordiv 3 ... %i_j mod 3 ...
//       ... %i ... %j ... }}                   }
#include "dialects/loop/loop.h"
#include "passes/passes.h"
#include "support/integer.h"

static bool is_parallel(MlirOperation op) {
  return op_is(op, "loop.for") && loop_kind(op) == LOOP_PARALLEL && loop_extent(op) > 0;
}

static void collapse_into_parent(const Builder *builder, MlirOperation inner) {
  MlirOperation outer = op_parent(inner);
  int64_t extent;
  if (!is_parallel(inner) || !is_parallel(outer) || !block_only_op(op_body(outer)).ptr ||
      !checked_mul(loop_extent(outer), loop_extent(inner), &extent) || extent > MAX_ELEMENTS)
    return;
  Builder b = builder_before(builder, outer);
  const char *name = arena_printf(b.arena, "%s_%s", loop_name(outer), loop_name(inner));
  Index both = loop_enter(&b, name, extent, LOOP_PARALLEL);
  Substitution variables = {0};
  substitution_set(b.indices, &variables, loop_variable(outer),
                   index_floordiv(b.indices, both, loop_extent(inner)));
  substitution_set(b.indices, &variables, loop_variable(inner),
                   index_mod(b.indices, both, loop_extent(inner)));
  ir_move_all(&b, op_body(inner));
  op_substitute(&b, mlirBlockGetParentOperation(b.block), &variables);
  mlirOperationDestroy(outer);
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  // Outer loops come first, so the two that a collapse erases have both been visited.
  OpList loops = op_collect(b->arena, function, "loop.for");
  for (int i = 0; i < loops.count; i++)
    collapse_into_parent(b, loops.items[i]);
  return true;
}

static bool run(PassRun *run) { return pass_each_function(run, visit, NULL); }

const PassDef collapse_parallel_pass = {
    .name = "loop-collapse-parallel",
    .summary = "Makes one loop of directly nested parallel loops.",
    .run = run,
};
