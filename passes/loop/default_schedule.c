// --loop-default-schedule writes a script for each kernel that has none, by the target's rules.
// It changes no kernel, so the scripts can be read and edited before they are applied.
//
//   func.func private @relu(...)   ->   func.func private @relu(...)
//                                       schedule.script @relu {
//                                         ...
//                                         schedule.vectorize %i_i
//                                       }
#include "ir/function.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "schedule/rules/rules.h"

typedef struct {
  Target *target;
  Map scripted;
} Context;

static bool write_script(Builder *b, MlirOperation kernel, void *data) {
  const Context *context = data;
  Recorder recorder;
  if (map_get_string(&context->scripted, function_name(kernel)) ||
      op_attribute(kernel, SCHEDULED_ATTRIBUTE).ptr || !stages_within(b->arena, kernel).count ||
      !recorder_open(&recorder, b, kernel))
    return true;
  schedule_by_rules(&recorder, context->target);
  recorder_close(&recorder);
  return true;
}

static bool run(PassRun *run) {
  Context context = {.target = module_target(run->module)};
  if (!context.target)
    return false;
  FOR_EACH_OP (op, op_body(run->module))
    if (op_is(op, "schedule.script"))
      map_put_string(run->arena, &context.scripted, script_kernel(op), op.ptr);
  bool succeeded = pass_each_function(run, write_script, &context);
  target_free(context.target);
  return succeeded;
}

const PassDef default_schedule_pass = {
    .name = "loop-default-schedule",
    .summary = "Writes a schedule script for each kernel that has none, by the target's rules.",
    .run = run,
};
