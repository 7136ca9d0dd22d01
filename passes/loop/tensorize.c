// --loop-tensorize applies schedule.tensorize to the loops of a stage.
//
//   --loop-tensorize='stage=C intrinsic=dot':   loop.for %k < 8   ->   ... < 8 tensorized @dot
#include "passes/loop/named_stage.h"
#include "passes/passes.h"

#include <string.h>

typedef struct {
  const char *intrinsic, *loop;
} Request;

static bool tensorize_stage(Schedule *schedule, const char *stage, NameList loops,
                            const void *data) {
  const Request *request = data;
  Text refusals = {.arena = schedule->builder.arena};
  for (int i = 0; i < loops.count; i++) {
    if (*request->loop && strcmp(loops.items[i], request->loop) != 0)
      continue;
    const char *previous = schedule->refusal;
    Step step = {.handles = {&loops.items[i], 1, 1}, .text = request->intrinsic};
    if (schedule_apply(schedule, primitive_find(&schedule->builder, "tensorize"), &step))
      return true;
    if (!previous || strcmp(previous, schedule->refusal) != 0)
      text_printf(&refusals, "%s%s", previous ? "\n" : "", schedule->refusal);
  }
  if (refusals.length)
    return refuse(schedule, "%s", text_string(&refusals));
  if (!*request->loop)
    return refuse(schedule, "stage '%s' has no loops", stage);
  return refuse(schedule, "stage '%s' is in no loop called '%s'", stage, request->loop);
}

static bool run(PassRun *run) {
  const char *stage = pass_option(run, "stage");
  Request request = {.intrinsic = pass_option(run, "intrinsic"), .loop = pass_option(run, "loop")};
  request.intrinsic += *request.intrinsic == '@';
  if (!*stage || !*request.intrinsic)
    return ir_error(op_location(run->module), "loop-tensorize: needs a stage and an intrinsic, as "
                                              "in --loop-tensorize='stage=C intrinsic=dot'");
  return apply_to_named_stage(run, stage, tensorize_stage, &request);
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
