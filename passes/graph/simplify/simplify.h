// The parts of --graph-simplify.
#pragma once

#include "ops/ops.h"

// An operator that its writer has given no layout and no device.
bool is_plain_operator(MlirOperation op);

static inline bool op_rearranges(MlirOperation op) {
  return (op_is(op, "graph.reshape") || op_is(op, "graph.transpose")) && is_plain_operator(op);
}

//===--- Chains of reshapes and transposes (chains.c) ---===//

// Dimension d of a transposed tensor is dimension `dims[d]` of the original.
typedef Shape Permutation;

Permutation permutation_of_transpose(Arena *arena, MlirOperation transpose);
Permutation permutation_inverse(Permutation order);
// Also composes: transposing by p and then by q is transposing by shape_permuted(p, q).
Shape shape_permuted(Shape shape, Permutation order);
// False when only dimensions of size 1 move, so that a reshape would do.
bool permutation_moves_elements(Permutation order, Shape shape);

// Each gives `x` itself where that is the result.
MlirValue build_reshaped(Builder *b, MlirValue x, Shape shape);
MlirValue build_transposed(Builder *b, MlirValue x, Permutation order);

// The result of the chain that ends in `op`, in fewer or simpler steps; or null.
MlirValue shorten_chain(Builder *b, MlirOperation op);

//===--- Regions (regions.c) ---===//

typedef enum { REARRANGE_BY_TRANSPOSE, REARRANGE_BY_RESHAPE } Rearrangement;

// Rearranges each connected region of indifferent operators, where fewer elements would then be
// moved at its border. It leaves chains there to be shortened. Returns whether anything changed.
bool rearrange_regions(Builder *b, MlirOperation function, Rearrangement kind);
