// Tensors whose size depends on data. Such a dimension has its upper bound in the tensor's type,
// and its true size in a scalar. The elements beyond that size hold nothing in particular.
#pragma once

#include "onnx/node.h"

typedef struct {
  MlirValue count;    // a tensor<i64>
  const char *origin; // the label of the node that made the size depend on data
} TrueSize;

typedef struct {
  const TrueSize *sizes[MAX_RANK]; // NULL where the type has the true size
} Bounds;

// All NULL for an ordinary tensor, and for a null value.
Bounds bounds_of(const Importer *importer, MlirValue x);
// NULL when no dimension is bounded.
const TrueSize *first_true_size(Bounds bounds);
// `origin` is NULL for the node itself.
const TrueSize *new_true_size(OnnxNode *node, MlirValue count, const char *origin);
// x as a tensor with these bounds.
MlirValue with_bounds(OnnxNode *node, MlirValue x, Bounds bounds);
// Which elements of x are within its true shape, as bools that broadcast to it. Null when all are.
MlirValue emit_within_bounds(OnnxNode *node, MlirValue x);
// Either size, which may be NULL, after a check that both are equal.
const TrueSize *agreed_size(OnnxNode *node, const TrueSize *a, const TrueSize *b);

// Imports a node that reads such a tensor, or refuses it (bounded_uses.c). `import` builds it as if
// every bound were a size, and fills in its outputs.
void import_with_bounds(OnnxNode *node, void (*import)(OnnxNode *node));

//===--- Shapes as values (size_lists.c) ---===//

// The true sizes of dimensions [first, end) of x.
MlirValue emit_size_list(OnnxNode *node, MlirValue x, int first, int end);
// After a node is imported: notes where in its output the true sizes of such a list have gone.
void follow_size_lists(OnnxNode *node);
// If an input is such a list, replaces it by its upper bounds and gives its true sizes.
Bounds take_size_list(OnnxNode *node, int position);
