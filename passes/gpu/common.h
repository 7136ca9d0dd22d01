// What several of the GPU's passes need.
#pragma once

#include "dialects/loop/gpu.h"
#include "ir/pass.h"
#include "target/gpu.h"

// As pass_each_function, with the target's Gpu as the data. It does nothing for any other target.
bool pass_each_gpu_function(PassRun *run,
                            bool (*visit)(Builder *b, MlirOperation function, void *gpu));

// Whether a load or a store stays within its buffer without the help of any condition.
bool access_stays_in_bounds(IndexContext *context, MlirOperation access);
