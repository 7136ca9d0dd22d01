// The frame of a graph pass that rewrites for a CPU.
#pragma once

#include "ir/pass.h"
#include "target/target.h"

typedef void CpuRewrite(Builder *b, MlirOperation function, const Target *target);

// Rewrites each function that is not pinned, unless the target is an NPU or a GPU.
bool rewrite_for_cpu(PassRun *run, CpuRewrite *rewrite);
// The same for a rewrite that saves a GPU work too.
bool rewrite_for_cpu_or_gpu(PassRun *run, CpuRewrite *rewrite);
