// What this CPU can do at best, to set a kernel's speed against.
#pragma once

#include "npuc/runtime.h"

// The float32 GFLOP/s of a loop of nothing but multiply-adds, in the vectors that the model was
// compiled for, on so many threads at once. It takes a few hundredths of a second.
NPUC_MUST_USE NpucError *measure_peak(const NpucModel *model, size_t threads, double *gflops);
