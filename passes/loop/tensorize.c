// --loop-tensorize applies schedule.tensorize to the loops of a stage.
//
//   --loop-tensorize='stage=C intrinsic=dot':   loop.for %k < 8   ->   ... < 8 tensorized @dot
#include "passes/passes.h"
#include "schedule/schedule.h"

#include <string.h>

typedef struct {
  const char *stage, *intrinsic, *loop;
  bool found;
} Request;

static bool tensorize_stage(Builder *b, MlirOperation kernel, MlirOperation stage,
                            const Request *request) {
  Schedule schedule;
  if (!schedule_open(&schedule, b, kernel))
    return ir_error(op_location(stage), "loop-tensorize: %s", schedule.refusal);
  OpList loops = loops_around(b->arena, stage);
  // A step that is undone leaves other ops than it found.
  MlirLocation location = op_location(stage);
  NameList names = {0};
  for (int i = 0; i < loops.count; i++)
    VEC_PUSH(b->arena, &names, loop_name(loops.items[i]));
  Text refusals = {.arena = b->arena};
  for (int i = 0; i < loops.count; i++) {
    const char *name = names.items[i];
    if (*request->loop && strcmp(name, request->loop) != 0)
      continue;
    const char *previous = schedule.refusal;
    Step step = {.handles = {&name, 1, 1}, .text = request->intrinsic};
    if (schedule_apply(&schedule, primitive_find(b, "tensorize"), &step))
      return true;
    if (!previous || strcmp(previous, schedule.refusal) != 0)
      text_printf(&refusals, "%s%s", previous ? "\n" : "", schedule.refusal);
  }
  if (refusals.length)
    return ir_error(location, "loop-tensorize: %s", text_string(&refusals));
  if (!*request->loop)
    return ir_error(op_location(stage), "loop-tensorize: stage '%s' has no loops", request->stage);
  return ir_error(op_location(stage), "loop-tensorize: stage '%s' is in no loop called '%s'",
                  request->stage, request->loop);
}

static bool visit(Builder *b, MlirOperation kernel, void *data) {
  Request *request = data;
  OpList stages = stages_within(b->arena, kernel);
  for (int i = 0; i < stages.count; i++)
    if (strcmp(stage_name(stages.items[i]), request->stage) == 0) {
      request->found = true;
      return tensorize_stage(b, kernel, stages.items[i], request);
    }
  return true;
}

static bool run(PassRun *run) {
  Request request = {.stage = pass_option(run, "stage"),
                     .intrinsic = pass_option(run, "intrinsic"),
                     .loop = pass_option(run, "loop")};
  request.intrinsic += *request.intrinsic == '@';
  if (!*request.stage || !*request.intrinsic)
    return ir_error(op_location(run->module), "loop-tensorize: needs a stage and an intrinsic, as "
                                              "in --loop-tensorize='stage=C intrinsic=dot'");
  if (!pass_each_function(run, visit, &request))
    return false;
  return request.found || ir_error(op_location(run->module),
                                   "loop-tensorize: no loop.stage is called '%s'", request.stage);
}

const PassDef tensorize_pass = {
    .name = "loop-tensorize",
    .summary = "Applies `schedule.tensorize` to the loops of a stage.",
    PASS_OPTIONS(
        {"stage", "The stage's name, in every kernel that has it.", NULL},
        {"intrinsic", "The name of an intrinsic of the module, or a built-in one.", NULL},
        {"loop", "Where the nest begins; otherwise the outermost loop that matches.", NULL}),
    .run = run,
};
