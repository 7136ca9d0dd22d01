// The work of two passes on one function, for a pass that needs it done first.
#pragma once

#include "ir/builder.h"

// Returns false after it has reported an error.
bool lower_stages(Builder *b, MlirOperation function);
// The part of that which replaces each loop.scatter and loop.argsort by its loops.
void lower_bulk_ops(const Builder *builder, MlirOperation function);
// Reports why a reduction cannot start before `loops`, which begin with its outermost reduced loop.
bool reduction_can_start(IndexContext *context, MlirOperation stage, OpList loops);
void infer_bounds(Builder *b, MlirOperation function);
