// How --loop-inject-virtual-threads treats a GPU's kernels.
#pragma once

#include "ir/builder.h"

// Replaces the loop by a copy, for each iteration, of just the innermost work that varies with it.
// What is the same for all, such as a cooperative fetch, is done once.
void merge_virtual_threads(const Builder *builder, MlirOperation loop);
