// Operators that keep every element and change how they are arranged.
#include "ops/formula.h"

#include <inttypes.h>

// The attribute `shape`, whose sizes are at least `least`.
static Shape shape_attribute(Node *node, int64_t least) {
  int rank = node_ints(node, "shape").count;
  if (rank > MAX_RANK) {
    node_refuse(node, "'shape' has %d dimensions; at most %d are supported", rank, MAX_RANK);
    return (Shape){0};
  }
  IntList sizes = node_sizes(node, "shape", rank, least, 1);
  Shape shape = {.rank = rank};
  for (int d = 0; d < rank; d++)
    shape.dims[d] = sizes.items[d];
  return shape;
}

static MlirType infer_reshape(Node *node) {
  Shape input = node_shape(node, 0), wanted = shape_attribute(node, -1), shape = wanted;
  int open = -1;
  for (int d = 0; d < shape.rank; d++) {
    if (shape.dims[d] != -1)
      continue;
    if (open >= 0)
      return node_refuse(node, "'shape' may have only one -1");
    open = d;
    shape.dims[d] = 1;
  }
  int64_t count = shape_elements(input), known = shape_elements(shape);
  if (open >= 0 && !known)
    return node_refuse(node, "'shape' has a 0, so its -1 could be any size");
  if (open >= 0)
    shape.dims[open] = count / known;
  if (shape_elements(shape) != count)
    return node_refuse(node, "cannot arrange the %" PRId64 " elements of %s as %s", count,
                       shape_text(node->arena, input), shape_text(node->arena, wanted));
  return tensor_type(shape, node_element(node, 0));
}

static void lower_reshape(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  Index position = index_constant(0), at[MAX_RANK];
  for (int d = 0; d < s->shape.rank; d++)
    if (s->shape.dims[d] > 1)
      position = index_scale_add(s->indices, position, s->shape.dims[d], s->at[d]);
  Shape input = node_shape(f->node, 0), strides = shape_strides(input);
  for (int d = 0; d < input.rank; d++)
    at[d] =
        index_mod(s->indices, index_floordiv(s->indices, position, strides.dims[d]), input.dims[d]);
  stage_finish(s, stage_read(s, f->operands[0], at));
}

static IntList permutation(Node *node) {
  int rank = node_shape(node, 0).rank;
  IntList order = node_axes(node, "perm", rank, rank);
  if (order.count != rank)
    node_refuse(node, "'perm' must have %d values, not %d", rank, order.count);
  if (!node_attribute(node, "perm").ptr)
    for (int d = 0; d < rank; d++)
      order.items[d] = rank - 1 - d;
  return order;
}

static MlirType infer_transpose(Node *node) {
  Shape input = node_shape(node, 0), shape = input;
  IntList order = permutation(node);
  for (int d = 0; !node->problem && d < shape.rank; d++)
    shape.dims[d] = input.dims[order.items[d]];
  return tensor_type(shape, node_element(node, 0));
}

static void lower_transpose(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  IntList order = permutation(f->node);
  Index at[MAX_RANK];
  for (int d = 0; d < order.count; d++)
    at[order.items[d]] = s->at[d];
  stage_finish(s, stage_read(s, f->operands[0], at));
}

static MlirType infer_broadcast(Node *node) {
  return tensor_type(broadcast_shapes(node, node_shape(node, 0), shape_attribute(node, 0)),
                     node_element(node, 0));
}

static MlirType infer_relayout(Node *node) { return type_without_layout(node->operands.items[0]); }

static void lower_copy(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  stage_finish(s, stage_read_broadcast(s, f->operands[0]));
}

static const GraphOp ops[] = {
    {OPERATOR("reshape", .summary = "The same elements, in row-major order, in another shape.",
              .example = "%y = graph.reshape %x {shape = [2, -1]} : tensor<2x3x4xf32>",
              .operands = "x",
              ATTRIBUTE_DEFS({"shape", ATTRIBUTE_INTS, false,
                              "The result's sizes. One may be -1, for whatever is left; 0 is 0."})),
     .fusion = FUSION_INJECTIVE, .infer = infer_reshape, .lower = lower_reshape},
    {OPERATOR(
         "transpose", .summary = "Reorders the dimensions.",
         .example = "%y = graph.transpose %x {perm = [0, 2, 1]} : tensor<2x3x4xf32>",
         .operands = "x",
         ATTRIBUTE_DEFS({"perm", ATTRIBUTE_INTS, true,
                         "For each dimension of the result, that of x; reversed by default."})),
     .onnx = "Transpose", .fusion = FUSION_INJECTIVE, .infer = infer_transpose,
     .lower = lower_transpose},
    {OPERATOR("broadcast", .summary = "Repeats x as if it were added to a tensor of `shape`.",
              .example = "%y = graph.broadcast %x {shape = [4, 8]} : tensor<8xf32>",
              .operands = "x",
              ATTRIBUTE_DEFS({"shape", ATTRIBUTE_INTS, false, "The shape to broadcast with."})),
     .fusion = FUSION_ELEMENTWISE, .keeps_dimensions = true, .infer = infer_broadcast,
     .lower = lower_copy},
    {OPERATOR("relayout", .summary = "The same tensor in the layout of the result's type.",
              .example = "%y = graph.relayout %x : tensor<4x8xf32>\n"
                         "    -> tensor<4x8xf32, #graph.layout<(i, j) -> (j, i)>>",
              .operands = "x"),
     .fusion = FUSION_INJECTIVE, .infer = infer_relayout, .lower = lower_copy},
};

const OpTable shape_ops = OP_TABLE(ops);
