// Primitives that give a loop a kind. They only mark it; later passes act on the mark.
#include "schedule/schedule.h"

#include "analysis/variation.h"

#include <inttypes.h>

static bool require_unmarked(Schedule *schedule, MlirOperation loop, LoopKind kind) {
  return loop_kind(loop) == LOOP_SERIAL || loop_kind(loop) == kind ||
         refuse(schedule, "loop '%s' is already %s", loop_name(loop),
                loop_kind_name(loop_kind(loop)));
}

static bool require_short(Schedule *schedule, MlirOperation loop, LoopKind kind, int64_t limit) {
  return loop_extent(loop) <= limit ||
         refuse(schedule,
                "loop '%s' has %" PRId64 " iterations, and at most %" PRId64
                " can be %s; split it first",
                loop_name(loop), loop_extent(loop), limit, loop_kind_name(kind));
}

// Iterations may run at once when no two of them write one element. Only the threads of a block
// can combine their terms of a reduction.
static bool require_disjoint_writes(Schedule *schedule, MlirOperation loop, LoopKind kind) {
  Builder *b = &schedule->builder;
  OpList stages = stages_within(b->arena, loop);
  for (int i = 0; i < stages.count && loop_extent(loop) > 1; i++) {
    MlirOperation stage = stages.items[i];
    if (outputs_live_within(b->arena, stage, loop))
      continue;
    LoopRole role = loop_role(b->indices, stage, loop);
    if (role == ROLE_REDUCED && loop_kind_is_thread(kind)) {
      if (stage_is_ordered(stage))
        return refuse(
            schedule,
            "loop '%s' cannot be %s: the reducer of stage '%s' depends on the order of its terms",
            loop_name(loop), loop_kind_name(kind), stage_name(stage));
    } else if (role != ROLE_SPATIAL)
      return refuse(schedule,
                    "loop '%s' cannot be %s: its %" PRId64
                    " iterations all write the same elements of stage '%s'",
                    loop_name(loop), loop_kind_name(kind), loop_extent(loop), stage_name(stage));
  }
  return require_independent_iterations(schedule, loop);
}

static bool require_only_vector_loop(Schedule *schedule, MlirOperation loop) {
  Arena *arena = schedule->builder.arena;
  OpList stages = stages_within(arena, loop);
  if (stages.count != 1 || op_collect(arena, loop, "loop.alloc").count)
    return refuse(schedule,
                  "loop '%s' must hold exactly one stage, and no buffer, to be vectorized",
                  loop_name(loop));
  OpList loops = loops_around(arena, stages.items[0]);
  for (int i = 0; i < loops.count; i++)
    if (!op_same(loops.items[i], loop) && loop_kind(loops.items[i]) == LOOP_VECTORIZED)
      return refuse(schedule, "stage '%s' already has the vectorized loop '%s'",
                    stage_name(stages.items[0]), loop_name(loops.items[i]));
  return true;
}

static bool parallel(Schedule *schedule, OpList targets, Step *step) {
  (void)step;
  MlirOperation loop = targets.items[0];
  if (!require_unmarked(schedule, loop, LOOP_PARALLEL) ||
      !require_disjoint_writes(schedule, loop, LOOP_PARALLEL))
    return false;
  loop_set_kind(loop, LOOP_PARALLEL);
  return true;
}

// The threads of `outer` can take on the iterations of `inner` if each would do the same there.
static bool require_cooperation(Schedule *schedule, MlirOperation outer, MlirOperation inner,
                                LoopKind kind) {
  Arena *arena = schedule->builder.arena;
  Variation variation = variation_over(arena, outer);
  OpList stages = stages_within(arena, inner);
  for (int i = 0; i < stages.count; i++)
    if (op_varies(&variation, stages.items[i]))
      return refuse(schedule,
                    "loops '%s' and '%s' cannot both be %s: stage '%s' computes another part in "
                    "each iteration of '%s'; threads share a stage that has the scope \"shared\" "
                    "when it is placed, and is placed after they are bound",
                    loop_name(outer), loop_name(inner), loop_kind_name(kind),
                    stage_name(stages.items[i]), loop_name(outer));
  return true;
}

static bool require_free_axis(Schedule *schedule, MlirOperation loop, LoopKind kind) {
  Arena *arena = schedule->builder.arena;
  OpList nests[] = {loops_around(arena, loop), op_collect(arena, loop, "loop.for")};
  for (int n = 0; n < COUNT_OF(nests) && kind != LOOP_VTHREAD; n++)
    for (int i = 0; i < nests[n].count; i++) {
      MlirOperation other = nests[n].items[i];
      if (loop_kind(other) != kind)
        continue;
      if (loop_kind_is_block(kind))
        return refuse(schedule, "loop '%s' cannot be %s: loop '%s' of the same nest already is",
                      loop_name(loop), loop_kind_name(kind), loop_name(other));
      if (!require_cooperation(schedule, n ? loop : other, n ? other : loop, kind))
        return false;
    }
  return true;
}

static bool bind(Schedule *schedule, OpList targets, Step *step) {
  MlirOperation loop = targets.items[0];
  LoopKind kind = loop_kind_bound_to(step->text);
  if (kind == LOOP_SERIAL)
    return refuse(schedule, "there is no thread axis '%s'; there are " THREAD_AXES, step->text);
  if (!require_unmarked(schedule, loop, kind) || !require_free_axis(schedule, loop, kind) ||
      !require_disjoint_writes(schedule, loop, kind))
    return false;
  loop_set_kind(loop, kind);
  return true;
}

static bool vectorize(Schedule *schedule, OpList targets, Step *step) {
  (void)step;
  MlirOperation loop = targets.items[0];
  if (!require_unmarked(schedule, loop, LOOP_VECTORIZED) ||
      !require_short(schedule, loop, LOOP_VECTORIZED, MOST_LANES) ||
      !require_only_vector_loop(schedule, loop) ||
      !require_disjoint_writes(schedule, loop, LOOP_VECTORIZED))
    return false;
  loop_set_kind(loop, LOOP_VECTORIZED);
  return true;
}

static bool unroll(Schedule *schedule, OpList targets, Step *step) {
  (void)step;
  MlirOperation loop = targets.items[0];
  if (!require_unmarked(schedule, loop, LOOP_UNROLLED) ||
      !require_short(schedule, loop, LOOP_UNROLLED, MOST_UNROLLED_COPIES))
    return false;
  loop_set_kind(loop, LOOP_UNROLLED);
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.parallel",
       .summary = "Spreads a spatial loop's iterations over threads. Directly nested parallel "
                  "loops are shared out as one; one that lies deeper inside another runs serially.",
       .example = "schedule.parallel %io",
       .operands = "loop"},
      "l",
      HANDLE_LOOP},
     parallel},
    {{{.name = "schedule.bind",
       .summary = "Binds a spatial loop to a thread axis, or a reduced one to `thread.x`, `.y` or "
                  "`.z`. Within a loop of threads, only the loops of a stage that those threads "
                  "share may be bound to their axis again. A CPU runs a bound loop in order.",
       .example = "schedule.bind %io \"block.x\"",
       .operands = "loop",
       ATTRIBUTE_DEFS(STEP_TEXT("One of " THREAD_AXES "."))},
      "l",
      HANDLE_LOOP},
     bind},
    {{{.name = "schedule.vectorize",
       .summary = "Runs a spatial loop's iterations as the lanes of a vector.",
       .example = "schedule.vectorize %ji",
       .operands = "loop"},
      "l",
      HANDLE_LOOP},
     vectorize},
    {{{.name = "schedule.unroll",
       .summary = "Replaces a loop by one copy of its body for each iteration.",
       .example = "schedule.unroll %ii",
       .operands = "loop"},
      "l",
      HANDLE_LOOP},
     unroll},
};

const OpTable mark_primitives = OP_TABLE(rows);
