// A buffer of the scope `fragment` is a matrix that the lanes of a warp hold together. In each 8x8
// piece of its last two dimensions, lane 4 * row + column / 2 holds element (row, column). That is
// how NVIDIA's tensor cores take their sums.
#pragma once

#include "dialects/te/intrinsic.h"

#include <string.h>

#define SCOPE_FRAGMENT "fragment"

enum {
  FRAGMENT_LANES = 32,
  FRAGMENT_SIDE = 8, // of a piece
  FRAGMENT_RUN = 2,  // neighbours in a row that one lane holds
};

static inline bool buffer_is_fragment(MlirValue buffer) {
  const char *scope = buffer_scope(value_type(buffer));
  return scope && strcmp(scope, SCOPE_FRAGMENT) == 0;
}

// Such an intrinsic writes a fragment, and has two spatial axes: its rows and its columns.
static inline bool intrinsic_takes_a_warp(const Intrinsic *intrinsic) {
  return strcmp(intrinsic->operands.items[0].scope, SCOPE_FRAGMENT) == 0;
}
