// A GPU's kernels as source text. See docs/gpu/source.md.
#pragma once

#include "ir/ir.h"
#include "target/target.h"

// The functions of a device module, in the language of the target, which is a GPU. NULL after an
// error has been reported.
const char *gpu_source(Arena *arena, MlirOperation device_module, const Target *target);
