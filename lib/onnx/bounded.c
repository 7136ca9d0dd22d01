#include "onnx/bounded.h"

#include "onnx/checks.h"
#include "onnx/compose.h"
#include "onnx/narrow.h"

Bounds bounds_of(const Importer *importer, MlirValue x) {
  const Bounds *bounds = x.ptr ? map_get(&importer->bounds, x.ptr) : NULL;
  return bounds ? *bounds : (Bounds){0};
}

const TrueSize *first_true_size(Bounds bounds) {
  for (int d = 0; d < MAX_RANK; d++)
    if (bounds.sizes[d])
      return bounds.sizes[d];
  return NULL;
}

const TrueSize *new_true_size(OnnxNode *node, MlirValue count, const char *origin) {
  TrueSize size = {count, origin ? origin : node->label};
  if (count.ptr)
    map_put(node->arena, &node->importer->size_origins, count.ptr, (void *)size.origin);
  return arena_copy(node->arena, &size, 1, sizeof size);
}

MlirValue with_bounds(OnnxNode *node, MlirValue x, Bounds bounds) {
  Shape shape = shape_or_scalar(x);
  for (int d = 0; d < MAX_RANK; d++)
    if (d >= shape.rank || !shape.dims[d])
      bounds.sizes[d] = NULL;
  if (node->failed || !first_true_size(bounds))
    return x;
  Importer *importer = node->importer;
  if (importer->open_conditions || !mlirBlockEqual(node->b.block, op_body(importer->function)))
    return onnx_fail(node, "the size of its result depends on data, which is not supported in a "
                           "loop or under a condition that is computed at run time");
  const NarrowType *narrow = narrow_type_of(importer, x);
  // A value of its own, since x may stand for an ordinary tensor too.
  x = IR_VALUE(&node->b, "graph.reshape", OPERANDS(x), RESULT(value_type(x)),
               ATTRIBUTES({"shape", required_ints(node, shape_list(&shape))}));
  if (narrow)
    map_put(node->arena, &importer->narrow_types, x.ptr, (void *)narrow);
  map_put(node->arena, &importer->bounds, x.ptr,
          arena_copy(node->arena, &bounds, 1, sizeof bounds));
  return x;
}

MlirValue emit_within_bounds(OnnxNode *node, MlirValue x) {
  Bounds bounds = bounds_of(node->importer, x);
  Shape shape = shape_or_scalar(x);
  MlirValue within = NO_VALUE;
  for (int d = 0; d < shape.rank; d++) {
    if (!bounds.sizes[d])
      continue;
    IntList dims = int_repeated(node->arena, 1, shape.rank);
    dims.items[d] = shape.dims[d];
    MlirValue at = emit_reshape(node, emit_positions(node, shape.dims[d]), onnx_shape(node, dims));
    within = emit_both(node, within, emit_binary(node, "graph.less", at, bounds.sizes[d]->count));
  }
  return within;
}

const TrueSize *agreed_size(OnnxNode *node, const TrueSize *a, const TrueSize *b) {
  if (a && b && a != b) {
    MlirValue same = emit_binary(node, "graph.equal", a->count, b->count);
    emit_requirement(node, same, b->count,
                     arena_printf(node->arena,
                                  "the size that node '%s' gave must equal the one "
                                  "that node '%s' gave",
                                  b->origin, a->origin));
  }
  return a ? a : b;
}
