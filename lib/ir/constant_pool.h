// Tensor constants, each kept once. MLIR does that for `dense` attributes, but not for resources.
#pragma once

#include "ir/ir.h"

// Empty when zeroed.
typedef struct {
  Map by_sample;
} ConstantPool;

// The resource in the pool that has this type and these bytes, or null.
MlirAttribute constant_pool_find(const ConstantPool *pool, MlirType type, const void *data);
// An attribute of the pool that equals `elements`; otherwise `elements`, which joins the pool.
MlirAttribute constant_pool_intern(Arena *arena, ConstantPool *pool, MlirAttribute elements);
