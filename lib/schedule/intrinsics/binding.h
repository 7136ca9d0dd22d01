// Binding an intrinsic's extents and strides to those of loops and their accesses.
#pragma once

#include "dialects/te/intrinsic.h"

typedef struct {
  IndexContext *indices;
  const Intrinsic *intrinsic;
  const MlirOperation *loops; // for each axis; null for one that takes a single step
  int64_t *values;            // for each parameter; the least of its range until it is bound
  bool *is_bound;
} Binding;

Binding binding_new(IndexContext *indices, const Intrinsic *intrinsic, const MlirOperation *loops);

// These return NULL, or why the loops and the intrinsic disagree.
const char *bind_extent(Binding *binding, int axis, int64_t extent);
// `position` counts the elements before the one that is accessed. The axis has a loop.
const char *bind_stride(Binding *binding, int operand, int axis, Index position);
