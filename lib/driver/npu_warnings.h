// Warnings that work which seems meant for the NPU runs on the host.
#pragma once

#include "driver/session.h"

// Before the scripts have run.
void warn_about_unplaced_kernels(Session *session);
// After --graph-partition.
void warn_about_placement(Session *session);
