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
#include "schedule/rules/gpu/rules.h"
#include "schedule/rules/npu/npu.h"
#include "schedule/rules/rules.h"

#include <string.h>

enum { MOST_VIRTUAL_THREADS = 8 };

typedef struct {
  Target *target;
  Map scripted;
  int threads;
} Context;

static bool write_script(Builder *b, MlirOperation kernel, void *data) {
  const Context *context = data;
  Recorder recorder;
  if (map_get_string(&context->scripted, function_name(kernel)) ||
      op_attribute(kernel, SCHEDULED_ATTRIBUTE).ptr || !stages_within(b->arena, kernel).count ||
      !recorder_open(&recorder, b, kernel))
    return true;
  const char *device = op_string(kernel, DEVICE_ATTRIBUTE), *problem = NULL;
  if (context->target->gpu)
    schedule_for_gpu(&recorder, context->target);
  else if (!device || strcmp(device, "npu") != 0)
    schedule_by_rules(&recorder, context->target);
  else if (context->target->npu)
    problem = schedule_for_npu(&recorder, context->target->npu, context->threads);
  else
    problem = arena_printf(b->arena, "target '%s' has none", context->target->name);
  recorder_close(&recorder);
  return !problem || ir_error(op_location(kernel), "cannot schedule @%s for the NPU: %s",
                              function_name(kernel), problem);
}

static bool run(PassRun *run) {
  int64_t threads = op_int(run->module, VIRTUAL_THREADS_ATTRIBUTE, 0);
  if (threads < 0 || threads > MOST_VIRTUAL_THREADS)
    return ir_error(op_location(run->module), "'" VIRTUAL_THREADS_ATTRIBUTE "' must be 1 to %d",
                    MOST_VIRTUAL_THREADS);
  Context context = {.target = module_target(run->module), .threads = (int)threads};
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
