#include "passes/graph/reindex.h"

#include "ops/ops.h"

const Index *reindex_axes(Builder *b, Shape shape) {
  Index *axes = ARENA_NEW(b->arena, Index, shape.rank);
  for (int d = 0; d < shape.rank; d++)
    axes[d] = index_placeholder(b->indices, (Range){0, shape.dims[d] - 1});
  return axes;
}

MlirValue reindex(Builder *b, MlirValue source, Shape shape, const Index *axes, Index *from) {
  AtomList dimensions = {0};
  for (int d = 0; d < shape.rank; d++)
    VEC_PUSH(b->arena, &dimensions, axes[d].terms[0].atom);
  IndexList results = {.items = from, .count = value_shape(source).rank};
  MlirAffineMap map = indices_to_map(b->context, b->arena, results, dimensions);
  return GRAPH_VALUE(b, "graph.reindex", OPERANDS(source),
                     ATTRIBUTES({"map", mlirAffineMapAttrGet(map)},
                                {"shape", ints_attribute(b->context, shape.dims, shape.rank)}));
}
