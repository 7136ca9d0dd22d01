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
#include "passes/partition/placement.h"
#include "passes/passes.h"
#include "schedule/rules/default.h"
#include "schedule/space.h"
#include "support/input_limits.h"

#include <string.h>

typedef struct {
  Target *target;
  Map scripted;
  bool notes_points;
} Context;

static bool write_script(Builder *b, MlirOperation kernel, void *data) {
  const Context *context = data;
  Recorder recorder;
  int stages = stages_within(b->arena, kernel).count;
  if (stages > MOST_STAGES)
    return ir_error(op_location(kernel),
                    "@%s has %d stages, and the limit is %d; divide it into several functions",
                    function_name(kernel), stages, MOST_STAGES);
  if (map_get_string(&context->scripted, function_name(kernel)) ||
      !space_exists(b->arena, kernel) || !recorder_open(&recorder, b, kernel))
    return true;
  Sampler sampler = {0};
  recorder.notes_points = context->notes_points;
  recorder.schedule.sampler = context->notes_points ? &sampler : NULL;
  if (context->notes_points)
    op_set_attribute(recorder_script(&recorder), "npuc.key",
                     string_attribute(b->context, kernel_key(b->arena, kernel)));
  const char *problem = schedule_by_default(&recorder, context->target);
  recorder_close(&recorder);
  return !problem || ir_error(op_location(kernel), "cannot schedule @%s for the NPU: %s",
                              function_name(kernel), problem);
}

static bool run(PassRun *run) {
  int64_t threads = op_int(run->module, VIRTUAL_THREADS_ATTRIBUTE, 0);
  if (threads < 0 || threads > MAX_VIRTUAL_THREADS)
    return ir_error(op_location(run->module), "'" VIRTUAL_THREADS_ATTRIBUTE "' must be 1 to %d",
                    MAX_VIRTUAL_THREADS);
  bool notes_points;
  if (!pass_option_bool(run, "points", &notes_points))
    return false;
  Context context = {.target = module_target(run->module), .notes_points = notes_points};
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
    PASS_OPTIONS(
        {"points",
         "Whether to note the rules' sampling points in the scripts, and each kernel's key.",
         "false"}),
    .run = run,
};
