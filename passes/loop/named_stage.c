#include "passes/loop/named_stage.h"

#include <string.h>

typedef struct {
  const char *pass, *stage;
  StageAction *action;
  const void *data;
  bool found;
} Request;

static bool act(Schedule *schedule, Builder *b, MlirOperation stage, const Request *request) {
  if (!schedule_open(schedule, b, op_enclosing(stage, "func.func")))
    return false;
  OpList loops = loops_around(b->arena, stage);
  NameList names = {0};
  for (int i = 0; i < loops.count; i++)
    VEC_PUSH(b->arena, &names, loop_name(loops.items[i]));
  return request->action(schedule, request->stage, names, request->data);
}

static bool visit(Builder *b, MlirOperation kernel, void *data) {
  Request *request = data;
  OpList stages = stages_within(b->arena, kernel);
  for (int i = 0; i < stages.count; i++) {
    if (strcmp(stage_name(stages.items[i]), request->stage) != 0)
      continue;
    request->found = true;
    // A step that is undone leaves other ops than it found.
    MlirLocation location = op_location(stages.items[i]);
    Schedule schedule;
    return act(&schedule, b, stages.items[i], request) ||
           ir_error(location, "%s: %s", request->pass, schedule.refusal);
  }
  return true;
}

bool apply_to_named_stage(PassRun *run, const char *stage, StageAction *action, const void *data) {
  Request request = {run->def->name, stage, action, data, false};
  if (!pass_each_function(run, visit, &request))
    return false;
  return request.found || ir_error(op_location(run->module), "%s: no loop.stage is called '%s'",
                                   request.pass, stage);
}
