// Portable intrinsics that drawn programs often match: copies, sums and sums of products.
#pragma once

#include "formula.h"

// The extent is fixed when the two are equal, and a parameter otherwise.
typedef struct {
  int least, most;
} ExtentRange;

// Its term is what it reads, or the product of two reads. It adds along its reduced axes, if any.
typedef struct {
  const char *name;
  Element written;
  int read_count;
  Element reads[2];
  int spatial_count, reduced_count;
  ExtentRange extents[3];
  bool has_reset;
} PortableIntrinsic;

extern const PortableIntrinsic portable_intrinsics[];
extern const int portable_intrinsic_count;

// Every stride is a parameter, and the lowering is plain loops.
const char *intrinsic_text(Arena *arena, const PortableIntrinsic *intrinsic);
