// The primitive that marks loops for an intrinsic, and the check that keeps other steps off them.
#include "schedule/schedule.h"

#include "ir/function.h"
#include "schedule/intrinsics/library.h"
#include "schedule/intrinsics/match.h"

#include <assert.h>
#include <string.h>

static int64_t longest_extent(const Intrinsic *intrinsic, const Match *match, MlirOperation loop) {
  for (int i = 0; i < intrinsic->axes.count; i++)
    if (op_same(match->loops[i], loop))
      return intrinsic_extents(intrinsic, i).high;
  return 1;
}

// Not through schedule_apply: requests are checked, and undone, for tensorize as a whole.
static bool apply_part(Schedule *schedule, const char *primitive, Step *step) {
  Arena *arena = schedule->builder.arena;
  OpList loops = {0};
  for (int i = 0; i < step->handles.count; i++)
    VEC_PUSH(arena, &loops, schedule_find_loop(schedule, step->handles.items[i]));
  return primitive_find(&schedule->builder, primitive)->apply(schedule, loops, step);
}

// Splits the loops that are longer than their axes, and moves the outer parts out of the nest.
static bool cut_and_mark(Schedule *schedule, const Intrinsic *intrinsic, const Match *match) {
  Arena *arena = schedule->builder.arena;
  assert(match->nest.count > 0);
  NameList inner = {0}, order = {0};
  IntList factors = {0};
  for (int i = 0; i < match->nest.count; i++) {
    MlirOperation loop = match->nest.items[i];
    int64_t longest = longest_extent(intrinsic, match, loop);
    VEC_PUSH(arena, &inner, loop_name(loop));
    VEC_PUSH(arena, &factors, loop_extent(loop) > longest ? longest : 0);
  }
  for (int i = 0; i < inner.count; i++) {
    if (!factors.items[i])
      continue;
    Step split = {.handles = {inner.items + i, 1, 1}, .numbers = {factors.items + i, 1, 1}};
    if (!apply_part(schedule, "split", &split))
      return false;
    VEC_PUSH(arena, &order, split.results.items[0]);
    inner.items[i] = split.results.items[1];
  }
  for (int i = 0; order.count && i < inner.count; i++)
    VEC_PUSH(arena, &order, inner.items[i]);
  if (order.count && !apply_part(schedule, "reorder", &(Step){.handles = order}))
    return false;
  loop_set_intrinsic(schedule_find_loop(schedule, inner.items[0]), intrinsic->name);
  return true;
}

static bool apply_intrinsic(Schedule *schedule, MlirOperation loop, MlirOperation op) {
  Intrinsic intrinsic = intrinsic_of(schedule->builder.arena, op);
  Match match;
  const char *problem = intrinsic_match(schedule->builder.indices, &intrinsic, loop, &match);
  if (problem)
    return refuse(schedule, "loop '%s' does not match @%s: %s", loop_name(loop), intrinsic.name,
                  problem);
  return cut_and_mark(schedule, &intrinsic, &match);
}

static bool tensorize(Schedule *schedule, OpList targets, Step *step) {
  Arena *arena = schedule->builder.arena;
  MlirOperation loop = targets.items[0];
  if (loop_intrinsic(loop))
    return refuse(schedule, "loop '%s' is already tensorized", loop_name(loop));
  Map symbols = module_symbols(arena, schedule->module);
  MlirOperation own = symbols_find(&symbols, step->text);
  if (own.ptr)
    return op_is(own, "te.intrinsic")
               ? apply_intrinsic(schedule, loop, own)
               : refuse(schedule, "@%s is a '%s', not an intrinsic", step->text, op_name(own));
  MlirOperation builtin = intrinsic_builtin(arena, schedule->module, step->text);
  if (!builtin.ptr)
    return refuse(schedule, "there is no intrinsic @%s; there are %s", step->text,
                  intrinsic_names(arena, schedule->module));
  bool applied = apply_intrinsic(schedule, loop, builtin);
  if (applied)
    mlirBlockAppendOwnedOperation(op_body(schedule->module), builtin);
  else
    mlirOperationDestroy(builtin);
  return applied;
}

static NameList nest_names(Arena *arena, MlirOperation loop) {
  NameList names = {0};
  for (; op_is(loop, "loop.for"); loop = block_only_op(op_body(loop)))
    VEC_PUSH(arena, &names, loop_name(loop));
  return names;
}

TensorizedNests tensorized_nests(const Schedule *schedule) {
  Arena *arena = schedule->builder.arena;
  OpList loops = tensorized_loops(arena, schedule->kernel);
  TensorizedNests nests = {0};
  for (int i = 0; i < loops.count; i++)
    VEC_PUSH(arena, &nests, nest_names(arena, loops.items[i]));
  return nests;
}

static bool same_names(NameList a, NameList b) {
  bool same = a.count == b.count;
  for (int i = 0; same && i < a.count; i++)
    same = strcmp(a.items[i], b.items[i]) == 0;
  return same;
}

bool require_still_tensorized(Schedule *schedule, TensorizedNests nests) {
  // The step has erased loops that the schedule's own context may have seen.
  IndexContext indices = {.arena = schedule->builder.arena};
  for (int i = 0; i < nests.count; i++) {
    const char *name = nests.items[i].items[0];
    MlirOperation loop = schedule_find_loop(schedule, name);
    if (!loop.ptr || !loop_intrinsic(loop) ||
        !same_names(nests.items[i], nest_names(indices.arena, loop)))
      return refuse(schedule,
                    "would reshape the tensorized loops from '%s' inward; take this step before "
                    "tensorize",
                    name);
    Intrinsic intrinsic;
    Match match;
    const char *problem = tensorized_match(&indices, schedule->module, loop, &intrinsic, &match);
    if (problem)
      return refuse(schedule, "loop '%s' would no longer match @%s: %s", name, loop_intrinsic(loop),
                    problem);
  }
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.tensorize",
       .summary = "Has an intrinsic compute the nest from this loop inward. A loop that is longer "
                  "than the intrinsic's axis is split first, and leftovers are peeled.",
       .example = "schedule.tensorize %lane @x86_avx512_vnni",
       .operands = "loop",
       ATTRIBUTE_DEFS(
           STEP_SYMBOL("A `te.intrinsic` of the module, a built-in one or a plugin's."))},
      "l",
      HANDLE_LOOP},
     tensorize},
};

const OpTable tensorize_primitives = OP_TABLE(rows);
