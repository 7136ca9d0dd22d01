// Undoing changes to a kernel's body.
#pragma once

#include "schedule/schedule.h"

typedef struct {
  MlirOperation kernel; // a copy, in no module
  int module_ops;       // tensorize appends intrinsics to the module
  Map loop_names, stage_names;
} Checkpoint;

Checkpoint checkpoint_take(const Schedule *schedule);
// Replaces every op of the kernel's body by its copy.
void checkpoint_restore(Schedule *schedule, const Checkpoint *checkpoint);
// Whether or not it was restored.
void checkpoint_free(const Checkpoint *checkpoint);
