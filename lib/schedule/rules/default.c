#include "schedule/rules/default.h"

#include "ir/function.h"
#include "schedule/rules/gpu/rules.h"
#include "schedule/rules/npu/npu.h"
#include "schedule/rules/rules.h"

#include <string.h>

const char *schedule_by_default(Recorder *recorder, const Target *target) {
  const Schedule *schedule = &recorder->schedule;
  const char *device = op_string(schedule->kernel, DEVICE_ATTRIBUTE);
  if (target->gpu)
    schedule_for_gpu(recorder, target);
  else if (!device || strcmp(device, "npu") != 0)
    schedule_by_rules(recorder, target);
  else if (target->npu)
    return schedule_for_npu(recorder, target->npu,
                            (int)op_int(schedule->module, VIRTUAL_THREADS_ATTRIBUTE, 0));
  else
    return arena_printf(schedule->builder.arena, "target '%s' has none", target->name);
  return NULL;
}
