// Layouts: where each element of a logical tensor is stored.
//
//   tensor<1x24x8x8xf32, #graph.layout<(d0, d1, d2, d3) -> (d0, d1 floordiv 8, d2, d3, d1 mod 8),
//                                      low = [0, 0, 1, 1], high = [0, 0, 1, 1], value = 0>>
#pragma once

#include "ir/index.h"
#include "ir/types.h"

// One storage index: ((logical index + low padding) floordiv stride) mod radix.
typedef struct {
  int dimension;
  int64_t stride;
  int64_t radix; // 0 for the highest digit of its dimension, which has no mod
} Digit;

typedef struct {
  int rank, storage_rank;
  Digit digits[MAX_RANK];
  int64_t low[MAX_RANK], high[MAX_RANK];
  double pad_value; // of every stored element that lies outside the logical tensor
} Layout;

extern const BridgeAttribute graph_attributes[];

// NULL, or why the map is no layout. Each symbol of the map stands for `symbol_value`.
const char *layout_from_map(MlirAffineMap map, int64_t symbol_value, Layout *layout);
// Row-major for a tensor without an encoding.
Layout layout_of(MlirType tensor);
static inline bool type_has_layout(MlirType type) {
  return mlirTypeIsARankedTensor(type) && mlirRankedTensorTypeGetEncoding(type).ptr;
}
// A row-major layout gives a type without an encoding.
MlirType type_with_layout(MlirType tensor, const Layout *layout);
// Any other type is returned as it is.
MlirType type_without_layout(MlirType type);
// NULL for a tensor type of the graph level; otherwise what is wrong, in words that follow it.
const char *graph_type_problem(MlirType type);

Shape layout_storage_shape(const Layout *layout, Shape logical);
// The type that the tensor has below the graph level.
MlirType storage_type(MlirType tensor);
// Whether two layouts of one tensor fill memory alike, whatever their storage shapes.
bool types_store_alike(MlirType a, MlirType b);

IndexList layout_to_storage(IndexContext *context, const Layout *layout, const Index *logical);
// In the padding, the results lie outside the logical shape.
IndexList layout_to_logical(IndexContext *context, const Layout *layout, const Index *storage);
