// For the passes that apply one primitive to a stage that an option names.
#pragma once

#include "ir/pass.h"
#include "schedule/schedule.h"

// Returns false with the schedule's refusal set. `loops` are those around the stage.
typedef bool StageAction(Schedule *schedule, const char *stage, NameList loops, const void *data);

// Acts in every kernel that has the stage. Reports a refusal, and a name that no kernel has.
bool apply_to_named_stage(PassRun *run, const char *stage, StageAction *action, const void *data);
