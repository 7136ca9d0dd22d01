// The checks that several primitives share.
#include "schedule/schedule.h"

#include <string.h>

bool require_independent_iterations(Schedule *schedule, MlirOperation loop) {
  Builder *b = &schedule->builder;
  OpList stages = stages_within(b->arena, loop);
  for (int i = 0; i < stages.count; i++) {
    MlirValue buffer = stage_output(stages.items[i]);
    if (op_is_within(value_owner(buffer), loop))
      continue;
    OpList loads = buffer_loads(b->arena, buffer, loop);
    for (int k = 0; k < loads.count; k++)
      if (!load_is_pointwise(b->indices, loads.items[k]))
        return refuse(schedule,
                      "stage '%s' reads what stage '%s' may have written in another iteration of "
                      "loop '%s'",
                      stage_name(op_parent(loads.items[k])), stage_name(stages.items[i]),
                      loop_name(loop));
  }
  return true;
}

bool require_alone(Schedule *schedule, MlirOperation stage) {
  return stage_is_alone(schedule->builder.arena, stage) ||
         refuse(schedule,
                "stage '%s' shares its loops with another; move or inline a stage before others "
                "are placed in its loops, and only once",
                stage_name(stage));
}

bool require_internal_buffers(Schedule *schedule, MlirOperation stage, const char *property) {
  Arena *arena = schedule->builder.arena;
  ValueList buffers = written_buffers(arena, stage);
  for (int i = 0; i < buffers.count; i++) {
    if (!op_is(value_definition(buffers.items[i]), "loop.alloc"))
      return refuse(schedule,
                    "stage '%s' writes a result, whose %s cannot change; use cache_write first",
                    stage_name(stage), property);
    OpList users = value_users(arena, buffers.items[i]);
    for (int k = 0; k < users.count; k++)
      if (op_is(users.items[k], "loop.launch"))
        return refuse(schedule, "stage '%s' is passed to another kernel, so its %s cannot change",
                      stage_name(stage), property);
  }
  return true;
}

bool require_scope(Schedule *schedule, const char *name, const char **scope) {
  *scope = strcmp(name, "global") == 0 ? NULL : name;
  return !*scope || strcmp(name, "shared") == 0 || strcmp(name, "local") == 0 ||
         refuse(schedule, "there is no scope '%s'; there are global, shared and local", name);
}

bool buffer_is_complete_before(Arena *arena, MlirValue buffer, MlirOperation nest) {
  OpList users = value_users(arena, buffer);
  for (int i = 0; i < users.count; i++)
    if (!op_is(users.items[i], "loop.load") &&
        !mlirOperationIsBeforeInBlock(root_nest(users.items[i]), nest))
      return false;
  return true;
}
