// The frame of a graph pass that rewrites for a CPU alone.
#pragma once

#include "ir/pass.h"
#include "target/target.h"

typedef void CpuRewrite(Builder *b, MlirOperation function, const Target *target);

// Rewrites each function that is not pinned, unless the target has an NPU.
bool rewrite_for_cpu(PassRun *run, CpuRewrite *rewrite);
