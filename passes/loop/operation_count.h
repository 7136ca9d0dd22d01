// The arithmetic of a kernel, which profiles and reports show.
#pragma once

#include "analysis/stages.h"

// `total` and the stage's operations, or INT64_MAX if that is more.
int64_t add_operations(const Builder *b, int64_t total, MlirOperation stage);
