// Keeping the threads of a block together where they must meet.
#pragma once

#include "dialects/loop/gpu.h"

// Whether the index may differ between the threads of a block.
bool index_diverges(Arena *arena, Index index);
// Whether the op is a loop.if at which the threads of a block may part.
bool branch_diverges(IndexContext *context, MlirOperation op);

// Splits each such branch around the barriers and shuffles inside it, which all threads then reach.
// A load from private memory that only feeds a shuffle stays with that. Returns false after it has
// reported an error.
bool converge_threads(const Builder *builder, MlirOperation grid);
