// Operators that rearrange or repeat the elements of a whole tensor.
#include "onnx/checks.h"
#include "onnx/compose.h"
#include "onnx/operators.h"
#include "support/integer.h"

#include <inttypes.h>

static MlirValue import_identity(OnnxNode *node) { return onnx_input(node, 0); }

// Training drops nothing when the ratio is 0.
static void refuse_random_drops(OnnxNode *node) {
  MlirValue ratio = onnx_input(node, 1), drops = onnx_input(node, 2);
  require_one_bool(node, drops, "training_mode");
  if (node->failed || !drops.ptr ||
      (onnx_is_known(node, drops) && int_list_has(onnx_input_ints(node, 2, "training_mode"), 0)))
    return;
  if (ratio.ptr)
    drops =
        emit_both(node, drops,
                  emit_unary(node, "graph.not", emit_with_number(node, "graph.equal", ratio, 0)));
  if (!onnx_is_known(node, drops))
    emit_check(node, drops, 0, 0, "training_mode, unless the ratio is 0,");
  else if (onnx_constant(node, drops, "training_mode").ptr &&
           int_list_has(constant_ints(node, onnx_constant(node, drops, "training_mode")), 1))
    onnx_fail(node, "training_mode is not supported; export the model in eval mode");
}

// Outside training it drops nothing, whatever its ratio and seed.
static MlirValue import_dropout(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  refuse_random_drops(node);
  if (node->proto->n_output < 2)
    return x;
  Shape shape = value_shape(x);
  MlirType flag = tensor_type((Shape){0}, mlirIntegerTypeGet(node->b.context, 1));
  MlirValue kept =
      node->opset < 10 ? emit_number(node, x, 1) : emit_constant(node, flag, &(bool){true});
  node->outputs[1] = emit_broadcast(node, kept, shape_list(&shape));
  return x;
}

static MlirValue import_flatten(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  int rank = value_shape(x).rank;
  int64_t axis = onnx_int(node, "axis", 1);
  return emit_reshape(
      node, x, flattened_shape(value_shape(x), axis == rank ? rank : onnx_axis(node, axis, rank)));
}

static MlirValue import_reshape(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape source = value_shape(x), shape = onnx_shape(node, onnx_input_ints(node, 1, "shape"));
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] != 0 || onnx_int(node, "allowzero", 0))
      continue;
    if (i >= source.rank)
      return onnx_fail(node, "a 0 in the shape copies dimension %d, which the input %s lacks", i,
                       shape_text(node->arena, source));
    shape.dims[i] = source.dims[i];
  }
  return emit_reshape(node, x, shape);
}

static MlirValue import_squeeze(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape source = value_shape(x), shape = {0};
  IntList axes = onnx_axes(node, onnx_ints_or_input(node, "axes", 1), source.rank);
  for (int i = 0; i < source.rank; i++) {
    bool removed = axes.count ? int_list_has(axes, i) : source.dims[i] == 1;
    if (!removed)
      shape.dims[shape.rank++] = source.dims[i];
    else if (source.dims[i] != 1)
      return onnx_fail(node, "dimension %d of %s is not 1", i, shape_text(node->arena, source));
  }
  return emit_reshape(node, x, shape);
}

static MlirValue import_unsqueeze(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape source = value_shape(x);
  IntList axes = onnx_ints_or_input(node, "axes", 1);
  Shape shape = onnx_shape(node, int_repeated(node->arena, 1, source.rank + axes.count));
  axes = onnx_axes(node, axes, shape.rank);
  for (int i = 0, next = 0; i < shape.rank && !node->failed; i++)
    if (!int_list_has(axes, i))
      shape.dims[i] = source.dims[next++];
  return emit_reshape(node, x, shape);
}

static MlirValue import_expand(OnnxNode *node) {
  return emit_broadcast(node, onnx_input(node, 0), onnx_input_ints(node, 1, "shape"));
}

// Each axis in turn, so that any rank will do.
static MlirValue import_tile(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  IntList repeats = onnx_input_ints(node, 1, "repeats");
  if (repeats.count != shape.rank)
    return onnx_fail(node, "there are %d repeats for %d dimensions", repeats.count, shape.rank);
  for (int i = 0; i < shape.rank && !node->failed; i++) {
    if (repeats.items[i] == 1)
      continue;
    Shape halves = flattened_shape(shape, i);
    x = emit_reshape(node, x, (Shape){3, {halves.dims[0], 1, halves.dims[1]}});
    Shape copies = {3, {halves.dims[0], repeats.items[i], halves.dims[1]}};
    x = emit_broadcast(node, x, shape_list(&copies));
    if (!checked_mul(shape.dims[i], repeats.items[i], &shape.dims[i]))
      onnx_fail(node, "the result is too large");
    x = emit_reshape(node, x, shape);
  }
  return x;
}

// Splits x into six axes, permutes them and merges them again.
static MlirValue shuffle_blocks(OnnxNode *node, Shape split, Shape permutation, Shape result) {
  MlirValue blocks = emit_reshape(node, onnx_input(node, 0), split);
  blocks = EMIT(node, "graph.transpose", OPERANDS(blocks),
                ATTRIBUTES({"perm", required_ints(node, shape_list(&permutation))}));
  return emit_reshape(node, blocks, result);
}

// 1 after failing the node.
static int64_t block_size(OnnxNode *node) {
  int64_t size = onnx_int(node, "blocksize", 0), area;
  if (value_shape(onnx_input(node, 0)).rank != 4)
    onnx_fail(node, "the input must have 4 dimensions");
  if (size < 1 || !checked_mul(size, size, &area) || area > MAX_ELEMENTS)
    onnx_fail(node, "blocksize=%" PRId64 " is out of range", size);
  return node->failed ? 1 : size;
}

static MlirValue import_depth_to_space(OnnxNode *node) {
  Shape x = value_shape(onnx_input(node, 0));
  int64_t b = block_size(node), n = x.dims[0], c = x.dims[1] / (b * b), h = x.dims[2];
  int64_t w = x.dims[3];
  if (node->failed || x.dims[1] % (b * b))
    return onnx_fail(node, "the channels are not a multiple of the square of blocksize");
  Shape result = {4, {n, c, h * b, w * b}};
  if (onnx_string_is(node, "mode", "CRD"))
    return shuffle_blocks(node, (Shape){6, {n, c, b, b, h, w}}, (Shape){6, {0, 1, 4, 2, 5, 3}},
                          result);
  return shuffle_blocks(node, (Shape){6, {n, b, b, c, h, w}}, (Shape){6, {0, 3, 4, 1, 5, 2}},
                        result);
}

static MlirValue import_space_to_depth(OnnxNode *node) {
  Shape x = value_shape(onnx_input(node, 0));
  int64_t b = block_size(node), n = x.dims[0], c = x.dims[1], h = x.dims[2] / b, w = x.dims[3] / b;
  int64_t channels;
  if (node->failed || x.dims[2] % b || x.dims[3] % b || !checked_mul(c, b * b, &channels))
    return onnx_fail(node, "the height and the width are not multiples of blocksize");
  Shape permutation = onnx_string_is(node, "mode", "CRD") ? (Shape){6, {0, 1, 3, 5, 2, 4}}
                                                          : (Shape){6, {0, 3, 5, 1, 2, 4}};
  return shuffle_blocks(node, (Shape){6, {n, c, h, b, w, b}}, permutation,
                        (Shape){4, {n, channels, h, w}});
}

#define BLOCK_ATTRIBUTES                                                                           \
  ACCEPTS({"blocksize", ONNX_INT, .required = true}, {"mode", ONNX_STRING, .choices = "DCR,CRD"})

const OnnxOperator onnx_shape_operators[] = {
    {"DepthToSpace", 1, 1, .import = import_depth_to_space, BLOCK_ATTRIBUTES},
    {"Dropout", 1, 1, .import = import_dropout, .further_outputs = 1,
     ACCEPTS({"ratio", .kind = ONNX_FLOAT})},
    {"Dropout", 1, 3, .import = import_dropout, .further_outputs = 1, .since = 12,
     ACCEPTS({"seed", .kind = ONNX_INT})},
    {"Expand", 2, 2, .import = import_expand},
    {"Flatten", 1, 1, .import = import_flatten, ACCEPTS({"axis", .kind = ONNX_INT})},
    {"Identity", 1, 1, .import = import_identity},
    {"Reshape", 2, 2, .import = import_reshape, ACCEPTS({"allowzero", .kind = ONNX_INT})},
    {"SpaceToDepth", 1, 1, .import = import_space_to_depth, BLOCK_ATTRIBUTES},
    {"Squeeze", 1, 1, .import = import_squeeze, ACCEPTS({"axes", .kind = ONNX_INTS})},
    {"Squeeze", 1, 2, .import = import_squeeze, .since = 13},
    {"Tile", 2, 2, .import = import_tile},
    {"Unsqueeze", 1, 1, .import = import_unsqueeze, ACCEPTS({"axes", ONNX_INTS, .required = true})},
    {"Unsqueeze", 2, 2, .import = import_unsqueeze, .since = 13},
    {0},
};
