// Primitives that reshape loops: split, fuse, reorder and tile.
#include "schedule/schedule.h"

#include "support/integer.h"

#include <assert.h>
#include <inttypes.h>

static bool require_serial(Schedule *schedule, MlirOperation loop) {
  return loop_kind(loop) == LOOP_SERIAL ||
         refuse(schedule, "loop '%s' is already %s; reshape loops before marking them",
                loop_name(loop), loop_kind_name(loop_kind(loop)));
}

static bool require_directly_nested(Schedule *schedule, MlirOperation outer, MlirOperation inner) {
  if (!op_same(op_parent(inner), outer))
    return refuse(schedule, "loop '%s' is not directly inside loop '%s'", loop_name(inner),
                  loop_name(outer));
  return block_only_op(op_body(outer)).ptr ||
         refuse(schedule, "loop '%s' holds more than loop '%s'", loop_name(outer),
                loop_name(inner));
}

// Moves the body of `innermost` to the builder, in new variables, and erases `outermost`.
static void replace_loops(Builder *b, MlirOperation outermost, MlirOperation innermost,
                          const Substitution *variables) {
  FOR_EACH_OP (op, op_body(innermost)) {
    ir_move(b, op);
    op_substitute(b, op, variables);
  }
  mlirOperationDestroy(outermost);
}

static bool check_split(Schedule *schedule, MlirOperation loop, IntList factors) {
  if (!require_serial(schedule, loop))
    return false;
  if (!factors.count)
    return refuse(schedule, "needs at least one factor for loop '%s'", loop_name(loop));
  int64_t product = 1;
  for (int i = 0; i < factors.count; i++) {
    if (factors.items[i] < 1)
      return refuse(schedule, "cannot split loop '%s' by %" PRId64 "; a factor must be positive",
                    loop_name(loop), factors.items[i]);
    if (!checked_mul(product, factors.items[i], &product) || product > INT32_MAX)
      return refuse(schedule, "the factors for loop '%s' multiply to 2^31 or more",
                    loop_name(loop));
  }
  return true;
}

// `names` has one more than `factors`.
static void split_loop(Schedule *schedule, MlirOperation loop, IntList factors,
                       const char *const *names) {
  Builder b = builder_before(&schedule->builder, loop);
  int64_t extent = loop_extent(loop), product = 1;
  for (int i = 0; i < factors.count; i++)
    product *= factors.items[i];
  Index position = loop_enter(&b, names[0], ceil_div(extent, product), LOOP_SERIAL);
  for (int i = 0; i < factors.count; i++) {
    Index inner = loop_enter(&b, names[i + 1], factors.items[i], LOOP_SERIAL);
    position = index_scale_add(b.indices, position, factors.items[i], inner);
  }
  Substitution variables = {0};
  substitution_set(b.indices, &variables, loop_variable(loop), position);
  OpList stages = stages_within(b.arena, loop);
  replace_loops(&b, loop, loop, &variables);
  // An empty reduction still starts, which a guard that never holds would prevent.
  for (int i = 0; extent > 0 && i < stages.count; i++) {
    Access placement = access_of(b.indices, stages.items[i]);
    VEC_PUSH(b.arena, &placement.guard, index_below(b.indices, position, extent));
    access_set(b.indices, stages.items[i], placement);
  }
}

static const char *name_part(Schedule *schedule, Step *step, MlirOperation loop, const char *part) {
  return step_new_name(schedule, step, HANDLE_LOOP,
                       arena_printf(schedule->builder.arena, "%s_%s", loop_name(loop), part));
}

static bool split(Schedule *schedule, OpList targets, Step *step) {
  MlirOperation loop = targets.items[0];
  if (!check_split(schedule, loop, step->numbers))
    return false;
  name_part(schedule, step, loop, "o");
  for (int i = 1; i <= step->numbers.count; i++)
    name_part(schedule, step, loop, i == step->numbers.count ? "i" : "m");
  split_loop(schedule, loop, step->numbers, step->results.items);
  return true;
}

static bool check_fusable_roles(Schedule *schedule, OpList loops) {
  Builder *b = &schedule->builder;
  OpList stages = stages_within(b->arena, loops.items[0]);
  for (int i = 0; i < stages.count; i++) {
    const char *names[] = {[ROLE_NONE] = NULL, [ROLE_SPATIAL] = NULL, [ROLE_REDUCED] = NULL};
    for (int k = 0; k < loops.count; k++)
      names[loop_role(b->indices, stages.items[i], loops.items[k])] = loop_name(loops.items[k]);
    if (names[ROLE_SPATIAL] && names[ROLE_REDUCED])
      return refuse(schedule,
                    "loop '%s' is spatial and loop '%s' is reduced in stage '%s'; only loops of "
                    "one role can be fused",
                    names[ROLE_SPATIAL], names[ROLE_REDUCED], stage_name(stages.items[i]));
  }
  return true;
}

static bool fuse(Schedule *schedule, OpList loops, Step *step) {
  Text name = {.arena = schedule->builder.arena};
  int64_t extent = 1;
  for (int i = 0; i < loops.count; i++) {
    if (!require_serial(schedule, loops.items[i]) ||
        (i && !require_directly_nested(schedule, loops.items[i - 1], loops.items[i])))
      return false;
    if (!loop_extent(loops.items[i]))
      return refuse(schedule, "loop '%s' has no iterations", loop_name(loops.items[i]));
    if (!checked_mul(extent, loop_extent(loops.items[i]), &extent) || extent > MAX_ELEMENTS)
      return refuse(schedule, "the fused loop would have more than 2^40 iterations");
    text_printf(&name, "%s%s", i ? "_" : "", loop_name(loops.items[i]));
  }
  if (!check_fusable_roles(schedule, loops))
    return false;

  Builder b = builder_before(&schedule->builder, loops.items[0]);
  Index rest = loop_enter(&b, step_new_name(schedule, step, HANDLE_LOOP, text_string(&name)),
                          extent, LOOP_SERIAL);
  Substitution variables = {0};
  for (int i = loops.count - 1; i >= 0; i--) {
    int64_t radix = loop_extent(loops.items[i]);
    substitution_set(b.indices, &variables, loop_variable(loops.items[i]),
                     i ? index_mod(b.indices, rest, radix) : rest);
    rest = index_floordiv(b.indices, rest, radix);
  }
  replace_loops(&b, loops.items[0], loops.items[loops.count - 1], &variables);
  return true;
}

static int position_in(OpList ops, MlirOperation op) {
  for (int i = 0; i < ops.count; i++)
    if (op_same(ops.items[i], op))
      return i;
  return -1;
}

// Finds the perfect nest from the outermost of `loops` to the innermost.
static bool find_chain(Schedule *schedule, OpList loops, OpList *chain) {
  Arena *arena = schedule->builder.arena;
  assert(loops.count > 0 && loops.items);
  MlirOperation innermost = loops.items[0];
  for (int i = 1; i < loops.count; i++)
    if (op_is_within(loops.items[i], innermost))
      innermost = loops.items[i];
  OpList all = loops_around(arena, innermost);
  VEC_PUSH(arena, &all, innermost);
  int first = all.count;
  for (int i = 0; i < loops.count; i++) {
    int at = position_in(all, loops.items[i]);
    if (position_in(loops, loops.items[i]) != i)
      return refuse(schedule, "loop '%s' is named twice", loop_name(loops.items[i]));
    if (at < 0)
      return refuse(schedule, "loops '%s' and '%s' are not one inside the other",
                    loop_name(loops.items[i]), loop_name(innermost));
    first = at < first ? at : first;
  }
  *chain = (OpList){.items = all.items + first, .count = all.count - first};
  for (int i = 1; i < chain->count; i++)
    if (!require_directly_nested(schedule, chain->items[i - 1], chain->items[i]))
      return false;
  return require_independent_iterations(schedule, chain->items[0]);
}

// The first stage in the loop whose ordered reducer the loop feeds, or null.
static MlirOperation ordered_stage(Schedule *schedule, MlirOperation loop) {
  OpList stages = stages_within(schedule->builder.arena, loop);
  for (int i = 0; i < stages.count && loop_extent(loop) > 1; i++)
    if (stage_is_ordered(stages.items[i]) &&
        loop_role(schedule->builder.indices, stages.items[i], loop) == ROLE_REDUCED)
      return stages.items[i];
  return NO_OP;
}

static bool require_order_kept(Schedule *schedule, OpList chain, OpList order) {
  MlirOperation previous = NO_OP;
  for (int i = 0; i < order.count; i++) {
    MlirOperation loop = order.items[i], stage = ordered_stage(schedule, loop);
    if (stage.ptr && previous.ptr && position_in(chain, previous) > position_in(chain, loop))
      return refuse(schedule,
                    "loops '%s' and '%s' cannot be swapped: the reducer of stage '%s' depends on "
                    "the order of its terms",
                    loop_name(loop), loop_name(previous), stage_name(stage));
    previous = stage.ptr ? loop : previous;
  }
  return true;
}

static bool reorder(Schedule *schedule, OpList loops, Step *step) {
  (void)step;
  OpList chain = {0};
  if (!find_chain(schedule, loops, &chain))
    return false;
  assert(chain.count > 0 && chain.items && loops.items);
  Builder b = builder_before(&schedule->builder, chain.items[0]);
  OpList order = {0};
  for (int i = 0, next = 0; i < chain.count; i++)
    VEC_PUSH(b.arena, &order,
             position_in(loops, chain.items[i]) < 0 ? chain.items[i] : loops.items[next++]);
  if (!require_order_kept(schedule, chain, order))
    return false;
  Substitution variables = {0};
  for (int i = 0; i < order.count; i++) {
    MlirOperation loop = order.items[i];
    Index copy = loop_enter(&b, loop_name(loop), loop_extent(loop), loop_kind(loop));
    substitution_set(b.indices, &variables, loop_variable(loop), copy);
  }
  replace_loops(&b, chain.items[0], chain.items[chain.count - 1], &variables);
  return true;
}

static bool tile(Schedule *schedule, OpList loops, Step *step) {
  if (step->numbers.count != loops.count)
    return refuse(schedule, "has %d sizes for %d loops", step->numbers.count, loops.count);
  OpList chain = {0};
  if (!find_chain(schedule, loops, &chain))
    return false;
  for (int i = 0; i < loops.count; i++)
    if (!check_split(schedule, loops.items[i], (IntList){step->numbers.items + i, 1, 1}))
      return false;

  for (int i = 0; i < loops.count; i++) {
    // A loop of one iteration counts here, since its inner part may be longer.
    OpList stages = stages_within(schedule->builder.arena, loops.items[i]);
    for (int k = 0; k < stages.count; k++)
      if (stage_is_ordered(stages.items[k]) &&
          loop_role(schedule->builder.indices, stages.items[k], loops.items[i]) == ROLE_REDUCED)
        return refuse(schedule,
                      "loop '%s' cannot be tiled: the reducer of stage '%s' depends on the order "
                      "of its terms",
                      loop_name(loops.items[i]), stage_name(stages.items[k]));
  }

  for (int i = 0; i < 2 * loops.count; i++)
    name_part(schedule, step, loops.items[i % loops.count], i < loops.count ? "o" : "i");
  const char *const *names = step->results.items;
  for (int i = 0; i < loops.count; i++)
    split_loop(schedule, schedule_find_loop(schedule, step->handles.items[i]),
               (IntList){step->numbers.items + i, 1, 1},
               (const char *const[]){names[i], names[loops.count + i]});
  OpList tiles = {0};
  for (int i = 0; i < step->results.count; i++)
    VEC_PUSH(schedule->builder.arena, &tiles, schedule_find_loop(schedule, names[i]));
  return reorder(schedule, tiles, step);
}

static const Primitive rows[] = {
    {{{.name = "schedule.split",
       .summary = "Splits a loop into an outer loop and one inner loop for each factor. Where the "
                  "factors do not divide the extent, the stages inside get a guard.",
       .example = "%io, %im, %ii = schedule.split %i [4, 8]",
       .operands = "loop factors...",
       .results = "loops...",
       ATTRIBUTE_DEFS(STEP_NUMBERS("The extents of the inner loops."), STEP_NAMES),
       .name_result = step_result_name},
      "l",
      HANDLE_LOOP},
     split},
    {{{.name = "schedule.fuse",
       .summary = "Makes one loop of directly nested ones, all spatial or all reduced.",
       .example = "%ij = schedule.fuse %i, %j",
       .operands = "loops...",
       .results = "loop?",
       ATTRIBUTE_DEFS(STEP_NAMES),
       .name_result = step_result_name},
      "ll+",
      HANDLE_LOOP},
     fuse},
    {{{.name = "schedule.reorder",
       .summary = "Puts loops of one perfect nest in the given order, outermost first. Loops "
                  "between them keep their places.",
       .example = "schedule.reorder %i, %k, %j",
       .operands = "loops..."},
      "l+",
      HANDLE_LOOP},
     reorder},
    {{{.name = "schedule.tile",
       .summary = "Splits each loop by its size, and puts all the outer parts before the inner.",
       .example = "%io, %jo, %ii, %ji = schedule.tile %i, %j [6, 16]",
       .operands = "loops...",
       .results = "loops...",
       ATTRIBUTE_DEFS(STEP_NUMBERS("The size of a tile along each loop."), STEP_NAMES),
       .name_result = step_result_name},
      "l+",
      HANDLE_LOOP},
     tile},
};

const OpTable loop_primitives = OP_TABLE(rows);
