// Building a graph.reindex from index expressions.
#pragma once

#include "ir/builder.h"

// A variable for each dimension of the result.
const Index *reindex_axes(Builder *b, Shape shape);
// The tensor of `shape` whose element at `axes` is that of `source` at `from`.
MlirValue reindex(Builder *b, MlirValue source, Shape shape, const Index *axes, Index *from);
