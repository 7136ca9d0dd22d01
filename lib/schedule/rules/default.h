// Which rules take a kernel.
#pragma once

#include "schedule/recorder.h"
#include "target/target.h"

// Records the steps of the rules for the kernel's device. Returns NULL, or why an accelerator has
// no schedule for it.
const char *schedule_by_default(Recorder *recorder, const Target *target);
