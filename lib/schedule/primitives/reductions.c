// Primitives that make two stages of one reduction.
#include "ir/function.h"
#include "schedule/rewrite.h"
#include "schedule/schedule.h"
#include "support/integer.h"

// The loops around the stage from `outermost` inwards; none if that is the stage itself.
static OpList loops_from(Arena *arena, MlirOperation stage, MlirOperation outermost) {
  OpList loops = loops_around(arena, stage);
  while (loops.count && !op_same(loops.items[0], outermost)) {
    loops.items++;
    loops.count--;
  }
  return loops;
}

static bool require_unreduced_around(Schedule *schedule, MlirOperation stage, MlirOperation nest,
                                     const char *what) {
  Builder *b = &schedule->builder;
  OpList loops = loops_around(b->arena, nest);
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loops.items[i];
    bool reduces = loop_role(b->indices, stage, loop) == ROLE_REDUCED;
    if (reduces || loop_kind(loop) == LOOP_VECTORIZED)
      return refuse(schedule, "the %s of stage '%s' cannot stand inside loop '%s', %s", what,
                    stage_name(stage), loop_name(loop),
                    reduces ? "over which it reduces" : "which is vectorized");
  }
  return true;
}

static void add_other_outputs(Arena *arena, MlirOperation stage, ValueList outputs) {
  for (int i = 1; i < outputs.count; i++)
    stage_add_output(arena, stage, outputs.items[i]);
}

//===--- rfactor ---===//

typedef struct {
  MlirOperation stage, loop;
  int position;
  MlirOperation nest; // the partial results are complete after it
  OpList reduced;     // the stage's reduced loops, with `loop` among them
  IndexList terms;    // what depends on those: the values of the reduced axes, then conditions
  IndexList guard;    // the other conditions
} Factoring;

// The outermost op around the stage that holds none of its buffers and readers.
static MlirOperation private_nest(Arena *arena, MlirOperation stage) {
  ValueList outputs = stage_outputs(arena, stage);
  MlirOperation nest = stage;
  for (MlirOperation loop = op_parent(stage); op_is(loop, "loop.for"); loop = op_parent(loop)) {
    bool is_shared = output_loads(arena, stage, loop).count > 0;
    for (int i = 0; i < outputs.count; i++)
      is_shared |= op_is_within(value_owner(outputs.items[i]), loop);
    if (is_shared)
      break;
    nest = loop;
  }
  return nest;
}

// How many of the index's variables belong to the loops; `others` gets how many do not.
static int count_variables(Arena *arena, Index index, OpList loops, int *others) {
  AtomList variables = {0};
  index_variables(arena, index, &variables);
  int count = 0;
  for (int i = 0; i < loops.count; i++)
    count += index_uses(index, loop_variable(loops.items[i]));
  *others = variables.count - count;
  return count;
}

static bool sort_placement(Schedule *schedule, Factoring *f) {
  Builder *b = &schedule->builder;
  OpList loops = loops_around(b->arena, f->stage);
  for (int i = 0; i < loops.count; i++)
    if (loop_role(b->indices, f->stage, loops.items[i]) == ROLE_REDUCED)
      VEC_PUSH(b->arena, &f->reduced, loops.items[i]);
  Access placement = access_of(b->indices, f->stage);
  for (int i = value_shape(stage_output(f->stage)).rank; i < placement.indices.count; i++)
    VEC_PUSH(b->arena, &f->terms, placement.indices.items[i]);
  for (int i = 0; i < placement.guard.count; i++) {
    int others, reduced = count_variables(b->arena, placement.guard.items[i], f->reduced, &others);
    if (reduced && others)
      return refuse(schedule, "a condition of stage '%s' ties a reduced loop to another loop",
                    stage_name(f->stage));
    IndexList *conditions = reduced ? &f->terms : &f->guard;
    VEC_PUSH(b->arena, conditions, placement.guard.items[i]);
  }
  return true;
}

static bool check_rfactor(Schedule *schedule, const Step *step, Factoring *f) {
  Builder *b = &schedule->builder;
  OpList stages = stages_within(b->arena, f->loop);
  for (int i = 0; i < stages.count; i++) {
    if (loop_role(b->indices, stages.items[i], f->loop) != ROLE_REDUCED)
      continue;
    if (f->stage.ptr)
      return refuse(schedule, "stages '%s' and '%s' both reduce over loop '%s'",
                    stage_name(f->stage), stage_name(stages.items[i]), loop_name(f->loop));
    f->stage = stages.items[i];
  }
  if (!f->stage.ptr)
    return refuse(schedule, "no stage reduces over loop '%s'", loop_name(f->loop));
  for (MlirOperation at = f->loop; at.ptr; at = op_enclosing(at, "loop.for"))
    if (loop_intrinsic(at))
      return refuse(schedule, "loop '%s' is a reduced axis of @%s; take this step before tensorize",
                    loop_name(f->loop), loop_intrinsic(at));
  const char *name = stage_name(f->stage);
  if (stage_is_ordered(f->stage))
    return refuse(schedule, "stage '%s' has an ordered reducer, so its terms cannot be regrouped",
                  name);
  Shape shape = value_shape(stage_output(f->stage));
  int64_t position = step->numbers.count ? step->numbers.items[0] : 0;
  if (step->numbers.count > 1 || position < 0 || position > shape.rank)
    return refuse(schedule, "give one position for the new axis of stage '%s', from 0 to %d", name,
                  shape.rank);
  f->position = (int)position;
  int64_t elements = max_i64(loop_extent(f->loop), 1);
  for (int i = 0; i < shape.rank; i++)
    if (!checked_mul(elements, max_i64(shape.dims[i], 1), &elements))
      elements = INT64_MAX;
  if (shape.rank == MAX_RANK || elements > MAX_ELEMENTS)
    return refuse(schedule,
                  "the partial results of stage '%s' would have more than %d dimensions or 2^40 "
                  "elements",
                  name, MAX_RANK);
  f->nest = private_nest(b->arena, f->stage);
  return require_only_writer(schedule, f->stage) && require_own_buffers(schedule, f->stage) &&
         require_unreduced_around(schedule, f->stage, f->nest, "end") &&
         sort_placement(schedule, f);
}

static IndexList with_inserted(Arena *arena, const Index *indices, int count, int position,
                               Index extra) {
  IndexList all = {0};
  for (int i = 0; i <= count; i++)
    VEC_PUSH(arena, &all, i == position ? extra : indices[i - (i > position)]);
  return all;
}

static Axis axis_for(Arena *arena, MlirOperation loop) {
  return (Axis){arena_printf(arena, "v%s", loop_name(loop)), loop_extent(loop)};
}

static ValueList allocate_partials(const Builder *builder, const Factoring *f, const char *name) {
  Builder b = builder_at_start(builder, mlirOperationGetBlock(f->nest));
  b.location = op_location(f->stage);
  ValueList outputs = stage_outputs(b.arena, f->stage), partials = {0};
  Shape old = value_shape(outputs.items[0]), shape = {.rank = old.rank + 1};
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = i == f->position ? loop_extent(f->loop) : old.dims[i - (i > f->position)];
  for (int i = 0; i < outputs.count; i++)
    VEC_PUSH(
        b.arena, &partials,
        loop_alloc(&b, name, buffer_type(shape, element_of(value_type(outputs.items[i])), NULL)));
  return partials;
}

// At the root it gets plain loops; within other loops, copies of those that say which part is due.
static void add_final_stage(Schedule *schedule, const Factoring *f, ValueList partials) {
  Builder b = builder_after(&schedule->builder, f->nest);
  b.location = op_location(f->stage);
  Domain domain = stage_domain(b.arena, f->stage);
  domain.axes.count = domain.spatial_count;
  VEC_PUSH(b.arena, &domain.axes, axis_for(b.arena, f->loop));
  Access placement = {0};
  if (op_is(op_parent(f->nest), "loop.for"))
    placement = copy_spatial_loops(&b, f->stage, loops_from(b.arena, f->stage, f->nest),
                                   &schedule->loop_names);
  for (int i = placement.indices.count; i < domain.axes.count; i++) {
    Axis axis = domain.axes.items[i];
    const char *name = unique_name(b.arena, &schedule->loop_names, axis_loop_name(axis.name));
    VEC_PUSH(b.arena, &placement.indices, loop_enter(&b, name, axis.extent, LOOP_SERIAL));
  }
  ValueList outputs = stage_outputs(b.arena, f->stage), terms = {0};
  MlirOperation final = loop_stage(&b, domain, outputs.items[0], placement);
  add_other_outputs(b.arena, final, outputs);
  b = builder_at_end(&b, op_body(final));
  IndexList axes = stage_axes(b.indices, final);
  Access partial = {.indices = with_inserted(b.arena, axes.items, domain.spatial_count, f->position,
                                             axes.items[domain.spatial_count])};
  for (int i = 0; i < partials.count; i++)
    VEC_PUSH(b.arena, &terms, loop_load(&b, partials.items[i], partial, NO_VALUE));
  loop_yield_all(&b, terms);
}

// Each reduced loop becomes an axis, and the conditions on them go to `where`. So a tail skips
// terms but no element, and every partial result starts from the identity.
static void make_partial(Builder *b, const Factoring *f) {
  MlirOperation stage = f->stage;
  Domain old = stage_domain(b->arena, stage);
  IndexList spatial = stage_write_indices(b->indices, stage);
  IndexList bindings = with_inserted(b->arena, spatial.items, spatial.count, f->position,
                                     index_of_value(b->indices, loop_variable(f->loop)));
  AxisList axes = {0};
  for (int i = 0; i < bindings.count; i++)
    VEC_PUSH(b->arena, &axes,
             i == f->position ? axis_for(b->arena, f->loop)
                              : old.axes.items[i - (i > f->position)]);
  for (int i = 0; i < f->reduced.count; i++)
    if (!op_same(f->reduced.items[i], f->loop)) {
      VEC_PUSH(b->arena, &axes, axis_for(b->arena, f->reduced.items[i]));
      VEC_PUSH(b->arena, &bindings, index_of_value(b->indices, loop_variable(f->reduced.items[i])));
    }

  IndexList variables = stage_add_axes(b, stage, axes), values = {0};
  Substitution loops = {0};
  for (int i = 0, next = spatial.count + 1; i < f->reduced.count; i++)
    substitution_set(b->indices, &loops, loop_variable(f->reduced.items[i]),
                     variables.items[op_same(f->reduced.items[i], f->loop) ? f->position : next++]);
  for (int i = 0; i < spatial.count; i++)
    VEC_PUSH(b->arena, &values, variables.items[i + (i >= f->position)]);
  IndexList terms = indices_substitute(b->indices, f->terms, &loops);
  int reduced_axes = old.axes.count - spatial.count;
  for (int i = 0; i < reduced_axes; i++)
    VEC_PUSH(b->arena, &values, terms.items[i]);
  stage_remove_old_axes(b, stage, values);
  IndexList where = stage_where(b->indices, stage);
  for (int i = reduced_axes; i < terms.count; i++)
    VEC_PUSH(b->arena, &where, terms.items[i]);
  stage_set_where(b->indices, stage, where);
  access_set(b->indices, stage, (Access){bindings, f->guard});
}

static bool rfactor(Schedule *schedule, OpList targets, Step *step) {
  Builder *b = &schedule->builder;
  Factoring f = {.loop = targets.items[0]};
  if (!check_rfactor(schedule, step, &f))
    return false;
  const char *name = step_new_name(schedule, step, HANDLE_STAGE,
                                   arena_printf(b->arena, "%s_partial", stage_name(f.stage)));
  ValueList partials = allocate_partials(b, &f, name);
  access_set(b->indices, f.stage, (Access){access_of(b->indices, f.stage).indices, f.guard});
  add_final_stage(schedule, &f, partials);
  make_partial(b, &f);
  for (int i = 0; i < partials.count; i++)
    mlirOperationSetOperand(f.stage, i, partials.items[i]);
  op_set_attribute(f.stage, "name", string_attribute(b->context, name));
  return true;
}

//===--- decompose_reduction ---===//

static bool check_decompose(Schedule *schedule, MlirOperation stage, MlirOperation loop) {
  Builder *b = &schedule->builder;
  const char *name = stage_name(stage);
  if (!stage_reduces(stage))
    return refuse(schedule, "stage '%s' is no reduction", name);
  if (!op_is_within(stage, loop))
    return refuse(schedule, "stage '%s' is not inside loop '%s'", name, loop_name(loop));
  ValueList outputs = stage_outputs(b->arena, stage);
  for (int i = 0; i < outputs.count; i++)
    if (op_is_within(value_owner(outputs.items[i]), loop))
      return refuse(schedule, "stage '%s' has a buffer of its own in each iteration of loop '%s'",
                    name, loop_name(loop));
  if (!require_only_writer(schedule, stage) ||
      !require_unreduced_around(schedule, stage, loop, "start"))
    return false;
  return guard_admits_first_step(b->indices, stage, loops_from(b->arena, stage, loop)) ||
         refuse(schedule, "the 'if' of stage '%s' excludes the first step of its reduction", name);
}

static bool decompose_reduction(Schedule *schedule, OpList targets, Step *step) {
  MlirOperation stage = targets.items[0], loop = targets.items[1];
  if (!check_decompose(schedule, stage, loop))
    return false;
  Builder b = builder_before(&schedule->builder, loop);
  b.location = op_location(stage);
  Domain domain = stage_domain(b.arena, stage);
  domain.axes.count = domain.spatial_count;
  domain.reducer = NULL;
  domain.name =
      step_new_name(schedule, step, HANDLE_STAGE, arena_printf(b.arena, "%s_start", domain.name));
  Access placement =
      copy_spatial_loops(&b, stage, loops_from(b.arena, stage, loop), &schedule->loop_names);
  ValueList outputs = stage_outputs(b.arena, stage);
  MlirOperation start = loop_stage(&b, domain, outputs.items[0], placement);
  add_other_outputs(b.arena, start, outputs);
  b = builder_at_end(&b, op_body(start));
  loop_yield_all(&b, stage_identity(&b, stage));
  op_set_attribute(stage, "continuing", mlirBoolAttrGet(b.context, true));
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.rfactor",
       .summary = "Makes a reduced loop a spatial axis of a new stage of partial results, which it "
                  "gives. That keeps the loops; the old stage gets new ones, in which it reduces "
                  "the partial results.",
       .example = "%partial = schedule.rfactor %ki [1]",
       .operands = "loop position?",
       .results = "partial?",
       ATTRIBUTE_DEFS({"numbers", ATTRIBUTE_ANY, true,
                       "The new axis's position among the spatial ones; by default 0, the first."},
                      STEP_NAMES),
       .name_result = step_result_name},
      "l",
      HANDLE_STAGE},
     rfactor},
    {{{.name = "schedule.decompose_reduction",
       .summary = "Makes the start of a reduction a stage of its own, before a loop, and gives "
                  "that. The old stage is then `continuing`. Neither can be moved, cached or "
                  "factored afterwards.",
       .example = "%start = schedule.decompose_reduction %C, %jo",
       .operands = "stage loop",
       .results = "start?",
       ATTRIBUTE_DEFS(STEP_NAMES),
       .name_result = step_result_name},
      "sl",
      HANDLE_STAGE},
     decompose_reduction},
};

const OpTable reduction_primitives = OP_TABLE(rows);
