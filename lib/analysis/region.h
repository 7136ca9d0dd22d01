// Bounds inference: which part of a buffer some accesses touch while inner loops run.
#pragma once

#include "ir/index.h"
#include "ir/types.h"

// The dimensions [first, end) of the buffer, taken as one row-major run, of which the positions
// [low, low + extent) may be touched. That may reach outside the buffer where a guard protects it.
typedef struct {
  int first, end;
  Index low;
  int64_t extent;
} Span;

typedef VEC(Span) Region;
typedef VEC(IndexList) AccessList;

// The smallest region found that holds all of the accesses, in terms of the variables that are
// defined outside `block`. Neighbouring dimensions share a span where that is tighter, as it is
// under a loop that was fused and split again. A placeholder takes all of its values.
Region region_of_accesses(IndexContext *context, Shape shape, AccessList accesses, MlirBlock block);

// The same with one span for each dimension.
Region region_by_dimension(IndexContext *context, Shape shape, AccessList accesses,
                           MlirBlock block);

bool region_equal(Region a, Region b);

// The number of elements in dimensions [first, end).
int64_t span_length(Shape shape, int first, int end);
// The position of an element within dimensions [first, end), in row-major order.
Index index_flatten(IndexContext *context, Shape shape, IndexList indices, int first, int end);
// The reverse: appends the index of each of those dimensions.
void index_unflatten(IndexContext *context, Shape shape, Index position, int first, int end,
                     IndexList *indices);
