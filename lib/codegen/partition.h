// Splitting a module into parts that can be compiled apart.
#pragma once

#include "ir/ir.h"

typedef VEC(OpList) Partitions;

// Deals the module's ops into between one and `limit` parts of about equal size, so that no op
// refers to a symbol of another part. Each part keeps the module's order.
Partitions partition_module(Arena *arena, MlirOperation module, int limit);
