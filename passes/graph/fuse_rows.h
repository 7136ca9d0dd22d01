// Groups for normalisations, whose reductions lie in the middle of their elementwise operators.
#pragma once

#include "ir/builder.h"

// Makes a group of each chain of operators that reduces along rows and has one result, of the
// rows' own shape.
void fuse_rows(const Builder *builder, MlirOperation function, int64_t max_operators);
