// The checks that several primitives share.
#include "dialects/te/bulk.h"
#include "schedule/schedule.h"

#include <string.h>

bool require_independent_iterations(Schedule *schedule, MlirOperation loop) {
  Builder *b = &schedule->builder;
  OpList stages = stages_within(b->arena, loop);
  for (int i = 0; i < stages.count; i++) {
    OpList loads = output_loads(b->arena, stages.items[i], loop);
    for (int k = 0; k < loads.count; k++)
      if (!op_is_within(value_owner(accessed_buffer(loads.items[k])), loop) &&
          !load_is_pointwise(b->indices, loads.items[k]))
        return refuse(schedule,
                      "stage '%s' reads what stage '%s' may have written in another iteration of "
                      "loop '%s'",
                      stage_name(op_parent(loads.items[k])), stage_name(stages.items[i]),
                      loop_name(loop));
  }
  return true;
}

bool require_only_writer(Schedule *schedule, MlirOperation stage) {
  MlirOperation other = other_writer(schedule->builder.arena, stage);
  return (!other.ptr && !stage_continues(stage)) ||
         refuse(schedule,
                "stage '%s' is part of a decomposed reduction; decompose it after it is placed, "
                "cached and factored",
                stage_name(stage));
}

bool require_own_buffers(Schedule *schedule, MlirOperation stage) {
  return outputs_live_within(schedule->builder.arena, stage, op_scope(stage)) ||
         refuse(schedule, "stage '%s' writes what outlives one step of its scan",
                stage_name(stage));
}

bool require_internal_buffers(Schedule *schedule, MlirOperation stage, const char *property) {
  Arena *arena = schedule->builder.arena;
  ValueList buffers = stage_outputs(arena, stage);
  for (int i = 0; i < buffers.count; i++) {
    if (!op_is(value_definition(buffers.items[i]), "loop.alloc"))
      return refuse(schedule,
                    "stage '%s' writes a result, whose %s cannot change; use cache_write first",
                    stage_name(stage), property);
    OpList users = value_users(arena, buffers.items[i]);
    for (int k = 0; k < users.count; k++)
      if (op_is(users.items[k], "loop.launch") || op_is_bulk(users.items[k]))
        return refuse(
            schedule, "stage '%s' is passed to %s, so its %s cannot change", stage_name(stage),
            op_is(users.items[k], "loop.launch") ? "another kernel" : op_name(users.items[k]),
            property);
  }
  return true;
}

// A state that is updated in place has another value after its writer than before.
static bool require_stable_inputs(Schedule *schedule, MlirOperation stage) {
  Builder *b = &schedule->builder;
  MlirOperation scope = op_scope(stage);
  ValueList inputs = op_is(scope, "loop.scan") ? stage_inputs(b->arena, stage) : (ValueList){0};
  for (int i = 0; i < inputs.count; i++) {
    MlirOperation writer = buffer_writer(b->arena, inputs.items[i]);
    if (op_is_within(writer, scope) && !op_is_within(value_owner(inputs.items[i]), scope) &&
        !indices_use(stage_write_indices(b->indices, writer), loop_variable(scope)))
      return refuse(schedule, "stage '%s' reads a state that stage '%s' overwrites in each step",
                    stage_name(stage), stage_name(writer));
  }
  return true;
}

bool require_scope(Schedule *schedule, const char *name, const char **scope) {
  static const char *const scopes[] = {"global",     "shared", "local",      "fragment",
                                       "activation", "weight", "accumulator"};
  for (int i = 0; i < COUNT_OF(scopes); i++)
    if (strcmp(name, scopes[i]) == 0) {
      *scope = i ? name : NULL;
      return true;
    }
  return refuse(
      schedule,
      "there is no scope '%s'; there are global, shared, local and fragment, and an NPU's "
      "activation, weight and accumulator",
      name);
}

bool require_alone(Schedule *schedule, MlirOperation stage) {
  if (!require_only_writer(schedule, stage))
    return false;
  if (!stage_is_alone(schedule->builder.arena, stage))
    return refuse(schedule,
                  "stage '%s' shares its loops with another; move or inline a stage before others "
                  "are placed in its loops, and only once",
                  stage_name(stage));
  return require_own_buffers(schedule, stage) && require_stable_inputs(schedule, stage);
}

bool require_unbound(Schedule *schedule, MlirOperation stage) {
  OpList loops = loops_around(schedule->builder.arena, stage);
  for (int i = 0; i < loops.count; i++)
    if (loop_kind_is_bound(loop_kind(loops.items[i])))
      return refuse(schedule,
                    "stage '%s' gets new loops, and would lose the binding of loop '%s'; bind the "
                    "stage's own loops after this step",
                    stage_name(stage), loop_name(loops.items[i]));
  return true;
}

bool buffer_is_complete_before(Arena *arena, MlirValue buffer, MlirOperation nest) {
  OpList users = value_users(arena, buffer);
  for (int i = 0; i < users.count; i++) {
    // What writes from outside this scope does not run while the scope does.
    MlirOperation writer = op_ancestor_in(users.items[i], mlirOperationGetBlock(nest));
    if (!op_is(users.items[i], "loop.load") && writer.ptr &&
        !mlirOperationIsBeforeInBlock(writer, nest))
      return false;
  }
  return true;
}
