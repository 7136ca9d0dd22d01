// The device module as code for an NVIDIA GPU. Both functions leave it as it is, and return NULL
// after they have reported an error.
#pragma once

#include "ir/ir.h"
#include "target/target.h"

const char *gpu_ptx(Arena *arena, MlirOperation device_module, const Target *target);
// The optimised LLVM IR that the PTX is made from.
const char *gpu_llvm_ir(Arena *arena, MlirOperation device_module, const Target *target);
