// The NPU's part of --graph-fuse.
#pragma once

#include "ir/builder.h"
#include "target/machine.h"

// Groups the legalised operators that are on the NPU. Each group has one 8-bit result.
void fuse_npu_operators(Builder *b, MlirOperation function, const Machine *machine,
                        int64_t max_operators);

// Reorders a function so that it changes between the host and the NPU as seldom as it can.
void gather_npu_runs(Builder *b, MlirOperation function);
