// Modules in the dialects of other compilers: tosa, linalg, tensor, and arith and math on tensors.
#pragma once

#include "ir/builder.h"

// The passes that make such a module a graph.
#define FOREIGN_PASSES "te-fix-dims,convert-tosa-to-graph,convert-linalg-to-graph"
#define OPEN_SHAPE_REMEDY                                                                          \
  "name its open dimensions, as in {npuc.dims = [\"n\"]}, and give them to npu-opt with "          \
  "--te-fix-dims or to npu-compile with --dim; npu-compile also takes --input-shape"

bool op_is_foreign(MlirOperation op);
// Whether such an op stands anywhere in `root`.
bool holds_foreign_ops(MlirOperation root);
// Whether this is a tensor's type, perhaps an open one, that a tensor of the shape can have.
bool type_allows_shape(MlirType type, Shape shape);
// Gives an argument a static shape. Its users keep the type that they know, through a tensor.cast.
void fix_foreign_argument(const Builder *builder, MlirOperation function, int position,
                          Shape shape);
