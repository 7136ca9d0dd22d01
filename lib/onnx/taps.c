#include "onnx/taps.h"

#include <math.h>

// Keys' cubic convolution.
static MlirValue cubic_weights(OnnxNode *node, MlirValue distance, double a) {
  MlirValue near = emit_mul(node, emit_affine(node, distance, a + 2, -(a + 3)), distance);
  near = emit_affine(node, emit_mul(node, near, distance), 1, 1);
  MlirValue far = emit_mul(node, emit_affine(node, distance, 1, -5), distance);
  far = emit_affine(node, emit_mul(node, emit_affine(node, far, 1, 8), distance), a, -4 * a);
  far = emit_or_else(node, emit_with_number(node, "graph.less", distance, 2), far, 0);
  return emit_select(node, emit_with_number(node, "graph.greater", distance, 1), far, near);
}

Taps taps_around(OnnxNode *node, MlirValue coordinates, Filter filter) {
  double reach = fmin(ceil((filter.is_cubic ? 2 : 1) / filter.scale), MAX_TABLE_LENGTH);
  MlirValue steps = emit_iota(node, shape_or_scalar(coordinates).rank, 0, 2 * (int64_t)reach);
  steps = emit_affine(node, steps, 1, 1 - reach);
  MlirValue below = emit_unary(node, "graph.floor", coordinates);
  MlirValue fraction = emit_sub(node, coordinates, below);
  MlirValue distance = emit_sub(node, emit_as(node, steps, coordinates), fraction);
  distance = emit_scale(node, emit_unary(node, "graph.abs", distance), filter.scale);
  Taps taps;
  taps.weights = filter.is_cubic
                     ? cubic_weights(node, distance, filter.coefficient)
                     : emit_unary(node, "graph.relu", emit_affine(node, distance, -1, 1));
  below = emit_clamp(node, below, -0x1p60, 0x1p60);
  taps.positions = emit_add(node, emit_as_int64(node, below), steps);
  return taps;
}

MlirValue taps_offsets(OnnxNode *node, MlirValue positions, int64_t size, int64_t stride) {
  MlirValue is_inside = emit_is_within(node, positions, 0, (double)(size - 1));
  return emit_or_else(node, is_inside, emit_scale(node, positions, (double)stride),
                      -2.0 * MAX_ELEMENTS);
}

static MlirValue pair_up(OnnxNode *node, const char *op, MlirValue a, MlirValue b) {
  a = emit_with_axis(node, a, 1);
  MlirValue pairs = emit_binary(node, op, a, emit_with_axis(node, b, 0));
  Shape shape = shape_or_scalar(pairs), merged = {1, {shape_span(shape, 0, 2)}};
  for (int d = 2; d < shape.rank; d++)
    merged.dims[merged.rank++] = shape.dims[d];
  return emit_reshape(node, pairs, merged);
}

Taps taps_product(OnnxNode *node, Taps a, Taps b) {
  if (!a.positions.ptr)
    return b;
  Taps product = {.positions = pair_up(node, "graph.add", a.positions, b.positions)};
  if (a.weights.ptr)
    product.weights = pair_up(node, "graph.mul", a.weights, b.weights);
  return product;
}

MlirValue taps_sample(OnnxNode *node, MlirValue images, Taps taps, int64_t count,
                      const char *reduction) {
  Shape image = shape_or_scalar(images);
  Shape table = {4, {shape_or_scalar(taps.positions).dims[0], image.dims[0], 1, count}};
  MlirValue positions = emit_reshape(node, taps.positions, table);
  MlirValue terms = emit_take(node, emit_with_axis(node, images, 0), positions, 3);
  if (!taps.weights.ptr)
    return emit_reshape(node, terms, SIZES(image.dims[0], image.dims[1], count));
  MlirValue weights = emit_reshape(node, emit_as(node, taps.weights, images), table);
  return emit_reduce(node, reduction, emit_mul(node, terms, weights),
                     int_repeated(node->arena, 0, 1), false);
}
