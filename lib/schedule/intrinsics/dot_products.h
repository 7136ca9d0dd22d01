// The built-in intrinsics that add a few products in each lane: C[lane] += A[k] * B[lane][k].
#pragma once

#include "npuc/types.h"
#include "target/target.h"

typedef struct {
  const char *intrinsic, *feature;
  NpucElementType left, right; // of A and of B
  int64_t lanes, group;        // the extents of `lane` and of `k`
  int right_registers;         // that one vector of B takes, once it is ready for use
} DotProduct;

// The widest that the target has for these operands, or NULL.
const DotProduct *dot_product_for(const Target *target, NpucElementType left,
                                  NpucElementType right);
