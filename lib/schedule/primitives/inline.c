// The primitive that replaces each read of a stage by its formula.
#include "schedule/schedule.h"

#include "ir/arith.h"
#include "schedule/rewrite.h"

static bool lists_equal(IndexList a, IndexList b) {
  for (int i = 0; a.count == b.count && i < a.count; i++)
    if (!index_equal(a.items[i], b.items[i]))
      return false;
  return a.count == b.count;
}

static ValueList formula_at(Builder *b, MlirOperation producer, Access access) {
  // A copy of the whole stage, so that its axes can be replaced in one go.
  MlirOperation copy = ir_clone(b, producer, NULL);
  Substitution axes = {0};
  for (int i = 0; i < access.indices.count; i++)
    substitution_set(b->indices, &axes, op_argument(copy, i), access.indices.items[i]);
  op_substitute(b, copy, &axes);
  // Under the reader's guard the position may lie outside the producer, so the producer's own reads
  // must not happen there.
  stage_guard_loads(b, copy, access.guard);
  ValueList values = stage_terms(b->arena, copy);
  mlirOperationDestroy(op_terminator(copy));
  ir_move_all(b, op_body(copy));
  mlirOperationDestroy(copy);
  return values;
}

typedef struct {
  MlirOperation reader;
  Access access;
  ValueList values; // for each output
} Expansion;

static void inline_loads(Schedule *schedule, MlirOperation producer, OpList loads) {
  // Equal reads share one copy, or a chain of diamonds would double at each step.
  VEC(Expansion) expansions = {0};
  for (int i = 0; i < loads.count; i++) {
    MlirOperation load = loads.items[i];
    Builder b = builder_before(&schedule->builder, load);
    Expansion expansion = {op_parent(load), access_of(b.indices, load), {0}};
    for (int k = 0; k < expansions.count; k++)
      if (op_same(expansions.items[k].reader, expansion.reader) &&
          lists_equal(expansions.items[k].access.indices, expansion.access.indices) &&
          lists_equal(expansions.items[k].access.guard, expansion.access.guard))
        expansion.values = expansions.items[k].values;
    if (!expansion.values.count) {
      expansion.values = formula_at(&b, producer, expansion.access);
      VEC_PUSH(b.arena, &expansions, expansion);
    }
    MlirValue value =
        expansion.values
            .items[value_position(stage_outputs(b.arena, producer), accessed_buffer(load))];
    if (expansion.access.guard.count)
      value = ir_select(&b, ir_conditions(&b, expansion.access.guard), value, read_fallback(load));
    op_replace(load, value);
  }
}

// The fetch of a scan's state reads what the store of that state writes.
static bool require_no_feedback(Schedule *schedule, MlirOperation producer, OpList loads) {
  Arena *arena = schedule->builder.arena;
  ValueList inputs = stage_inputs(arena, producer);
  for (int i = 0; i < loads.count; i++) {
    MlirOperation reader = op_parent(loads.items[i]);
    ValueList outputs = stage_outputs(arena, reader);
    for (int k = 0; k < outputs.count; k++)
      if (value_position(inputs, outputs.items[k]) >= 0)
        return refuse(schedule, "stage '%s' would read its own output through stage '%s'",
                      stage_name(reader), stage_name(producer));
  }
  return true;
}

static bool compute_inline(Schedule *schedule, OpList targets, Step *step) {
  (void)step;
  Arena *arena = schedule->builder.arena;
  MlirOperation stage = targets.items[0];
  if (op_string(stage, "reducer"))
    return refuse(schedule, "stage '%s' is a reduction, which has no formula for one element",
                  stage_name(stage));
  if (!require_only_writer(schedule, stage))
    return false;
  if (!outputs_are_internal(arena, stage))
    return refuse(schedule, "stage '%s' writes a result, which must be stored", stage_name(stage));
  OpList loads = output_loads(arena, stage, schedule->kernel);
  if (!require_alone(schedule, stage) || !require_no_feedback(schedule, stage, loads))
    return false;
  inline_loads(schedule, stage, loads);
  ValueList outputs = stage_outputs(arena, stage);
  mlirOperationDestroy(root_nest(stage));
  for (int i = 0; i < outputs.count; i++)
    mlirOperationDestroy(value_definition(outputs.items[i]));
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.compute_inline",
       .summary = "Replaces each read of an elementwise stage by its formula, and removes the "
                  "stage and its buffer.",
       .example = "schedule.compute_inline %bias",
       .operands = "stage"},
      "s",
      HANDLE_STAGE},
     compute_inline},
};

const OpTable inline_primitives = OP_TABLE(rows);
