// The work of two passes on one function, for a pass that needs it done first.
#pragma once

#include "ir/builder.h"

// Returns false after it has reported an error.
bool lower_stages(Builder *b, MlirOperation function);
// The part of that which replaces each loop.scatter and loop.argsort by its loops.
void lower_bulk_ops(const Builder *builder, MlirOperation function);
void infer_bounds(Builder *b, MlirOperation function);
