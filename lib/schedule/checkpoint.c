#include "schedule/checkpoint.h"

Checkpoint checkpoint_take(const Schedule *schedule) {
  Arena *arena = schedule->builder.arena;
  int module_ops = 0;
  FOR_EACH_OP (op, op_body(schedule->module))
    module_ops++;
  return (Checkpoint){mlirOperationClone(schedule->kernel), module_ops,
                      map_copy(arena, &schedule->loop_names),
                      map_copy(arena, &schedule->stage_names)};
}

void checkpoint_restore(Schedule *schedule, const Checkpoint *checkpoint) {
  mlirRegionTakeBody(mlirOperationGetRegion(schedule->kernel, 0),
                     mlirOperationGetRegion(checkpoint->kernel, 0));
  int position = 0;
  FOR_EACH_OP (op, op_body(schedule->module))
    if (position++ >= checkpoint->module_ops)
      mlirOperationDestroy(op);
  schedule->loop_names = checkpoint->loop_names;
  schedule->stage_names = checkpoint->stage_names;
}

void checkpoint_free(const Checkpoint *checkpoint) { mlirOperationDestroy(checkpoint->kernel); }
