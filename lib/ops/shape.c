// Operators that keep every element and change how they are arranged.
#include "ops/formula.h"
#include "support/integer.h"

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

//===--- Spreading an image out ---===//

// The first operand, with each spatial dimension times its factor.
static Shape enlarged(Node *node, IntList *factors) {
  Shape shape = node_shape(node, 0);
  *factors = node_sizes(node, "factors", spatial_rank(node), 1, 1);
  for (int i = 0; !node->problem && i < factors->count; i++)
    if (!checked_mul(shape.dims[2 + i], factors->items[i], &shape.dims[2 + i]) ||
        shape.dims[2 + i] > MAX_ELEMENTS)
      node_refuse(node, "would give a dimension of more than 2^40");
  return node->problem ? node_shape(node, 0) : shape;
}

static MlirType infer_upsample(Node *node) {
  return tensor_type(enlarged(node, &(IntList){0}), node_element(node, 0));
}

static void lower_upsample(Formula *f) {
  Stage *s =
      stage_for_result(f, image_axis_names(f->node->arena, node_shape(f->node, 0).rank), NULL);
  IntList factors = node_ints(f->node, "factors");
  Index *at = indices_copy(s, s->at, s->shape.rank);
  for (int i = 0; i < factors.count; i++)
    at[2 + i] = index_floordiv(s->indices, at[2 + i], factors.items[i]);
  stage_finish(s, stage_read(s, f->operands[0], at));
}

static MlirType infer_interleave(Node *node) {
  IntList factors;
  Shape shape = enlarged(node, &factors);
  IntList crops = node_sizes(node, "crops", 2 * factors.count, 0, 0);
  int64_t block = node_int(node, "block", 1);
  for (int i = 0; !node->problem && i < factors.count; i++) {
    if (shape.dims[1] % factors.items[i])
      return node_refuse(node, "needs a multiple of the product of 'factors' as its channels");
    shape.dims[1] /= factors.items[i];
    shape.dims[2 + i] -= crops.items[i] + crops.items[factors.count + i];
    if (shape.dims[2 + i] < 0)
      return node_refuse(node, "'crops' takes more than dimension %d has", 2 + i);
  }
  if (!node->problem && (block < 1 || shape.dims[1] % block))
    return node_refuse(node, "'block' must divide the result's %" PRId64 " channels",
                       shape.dims[1]);
  return tensor_type(shape, node_element(node, 0));
}

static void lower_interleave(Formula *f) {
  Stage *s =
      stage_for_result(f, image_axis_names(f->node->arena, node_shape(f->node, 0).rank), NULL);
  IndexContext *context = s->indices;
  IntList factors = node_ints(f->node, "factors");
  IntList crops = node_sizes(f->node, "crops", 2 * factors.count, 0, 0);
  int64_t block = node_int(f->node, "block", 1);
  Index *at = indices_copy(s, s->at, s->shape.rank);
  at[1] = index_floordiv(context, s->at[1], block);
  for (int i = 0; i < factors.count; i++) {
    int64_t factor = factors.items[i];
    Index position = index_offset(context, s->at[2 + i], crops.items[i]);
    at[1] = index_scale_add(context, at[1], factor, index_mod(context, position, factor));
    at[2 + i] = index_floordiv(context, position, factor);
  }
  at[1] = index_scale_add(context, at[1], block, index_mod(context, s->at[1], block));
  stage_finish(s, stage_read(s, f->operands[0], at));
}

#define FACTORS_ATTRIBUTE_DEF                                                                      \
  {"factors", ATTRIBUTE_INTS, false, "How many times longer each spatial dimension becomes."}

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
    {OPERATOR("upsample",
              .summary = "Repeats each element of N x C x spatial dimensions along the latter.",
              .example = "%y = graph.upsample %x {factors = [2, 2]} : tensor<1x3x4x4xi8>",
              .operands = "x", ATTRIBUTE_DEFS(FACTORS_ATTRIBUTE_DEF)),
     .fusion = FUSION_INJECTIVE, .infer = infer_upsample, .lower = lower_upsample},
    {OPERATOR("interleave",
              .summary = "Depth to space: each position becomes a patch, whose elements, the "
                         "phases, come from the channels in row-major order.",
              .example = "%y = graph.interleave %x {factors = [2, 2]} : tensor<1x12x4x4xi8>",
              .operands = "x",
              ATTRIBUTE_DEFS(FACTORS_ATTRIBUTE_DEF,
                             {"block", ATTRIBUTE_INT, true,
                              "How many channels of one phase follow each other; 1 by default."},
                             {"crops", ATTRIBUTE_INTS, true,
                              "What is taken off the result before each spatial dimension, then "
                              "after each; 0 by default."})),
     .fusion = FUSION_INJECTIVE, .infer = infer_interleave, .lower = lower_interleave},
    {OPERATOR("relayout", .summary = "The same tensor in the layout of the result's type.",
              .example = "%y = graph.relayout %x : tensor<4x8xf32>\n"
                         "    -> tensor<4x8xf32, #graph.layout<(i, j) -> (j, i)>>",
              .operands = "x"),
     .fusion = FUSION_INJECTIVE, .infer = infer_relayout, .lower = lower_copy},
};

const OpTable shape_ops = OP_TABLE(ops);
