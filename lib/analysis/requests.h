// Whether the requests of dialects/loop/requests.h can be met. The primitives ask before and after
// every step, and the passes that meet them ask again.
//
// Each `_problem` is NULL, or says what stands in the way.
#pragma once

#include "analysis/stages.h"
#include "dialects/loop/requests.h"

// The name of a loop.alloc, for messages.
const char *alloc_name(MlirOperation alloc);

// The strides of a buffer of this shape under the alignments. False when it grows too large.
bool aligned_strides(Shape shape, AlignmentList alignments, Shape *strides);
const char *aligned_buffer_problem(Arena *arena, MlirOperation alloc, AlignmentList alignments);

// The ops of a loop's body that fill its double buffers, and those whose results they use.
OpList double_buffer_producers(Arena *arena, MlirOperation loop);
const char *double_buffer_problem(Arena *arena, MlirOperation alloc);

// The loads that a prefetch serves; none when the loop has no such stage, or that no such buffer.
OpList prefetch_loads(Arena *arena, MlirOperation loop, Prefetch prefetch);
const char *prefetch_problem(IndexContext *context, MlirOperation loop, Prefetch prefetch);
