// Operators that need the position of each tap of a sliding window, and the Lp pools.
#include "onnx/checks.h"
#include "onnx/operators.h"
#include "onnx/ops/window.h"
#include "onnx/taps.h"
#include "support/integer.h"

#include <inttypes.h>

// A window, and its numbers of taps and of places along each spatial dimension.
typedef struct {
  WindowAttributes window;
  Shape taps, places;
} Patches;

static Patches patches_of(OnnxNode *node, WindowAttributes window) {
  Patches patches = {window, onnx_shape(node, window.kernel), {.rank = window.rank}};
  for (int d = 0; d < window.rank; d++) {
    int64_t padded =
        window.pads.items[d] + window.input.dims[2 + d] + window.pads.items[window.rank + d];
    int64_t room = padded - window_reach(node, &window, d, 1);
    patches.places.dims[d] = max_i64(floor_div(room, window.strides.items[d]) + 1, 0);
  }
  return patches;
}

// Index `d` of each element of the shape, times `step`, along `axis` of three.
static MlirValue digit(OnnxNode *node, Shape shape, int d, int axis, int64_t step) {
  MlirValue at = emit_iota(node, 3, axis, shape_elements(shape));
  at = emit_with_number(node, "graph.div", at, (double)shape_span(shape, d + 1, shape.rank));
  return emit_scale(node, emit_with_number(node, "graph.mod", at, (double)shape.dims[d]),
                    (double)step);
}

// Where each tap lies along a spatial dimension, as 1 x taps x places.
static MlirValue tap_coordinates(OnnxNode *node, const Patches *patches, int d) {
  const WindowAttributes *window = &patches->window;
  MlirValue within = emit_affine(node, digit(node, patches->taps, d, 1, window->dilations.items[d]),
                                 1, (double)-window->pads.items[d]);
  return emit_add(node, within, digit(node, patches->places, d, 2, window->strides.items[d]));
}

// The same in a whole row-major image; negative in the padding.
static MlirValue tap_offsets(OnnxNode *node, const Patches *patches) {
  Shape input = patches->window.input;
  MlirValue sum = NO_VALUE;
  for (int d = 0; d < patches->window.rank; d++) {
    MlirValue offsets = taps_offsets(node, tap_coordinates(node, patches, d), input.dims[2 + d],
                                     shape_span(input, 3 + d, input.rank));
    sum = d ? emit_add(node, sum, offsets) : offsets;
  }
  return sum;
}

static Shape batch_of(int64_t batch, int64_t channels, Shape spatial) {
  Shape shape = {2, {batch, channels}};
  for (int d = 0; d < spatial.rank; d++)
    shape.dims[shape.rank++] = spatial.dims[d];
  return shape;
}

//===--- MaxPool and MaxUnpool ---===//

static MlirValue in_column_major_order(OnnxNode *node, MlirValue offsets, Shape input) {
  MlirValue sum = NO_VALUE;
  for (int d = input.rank - 1; d >= 2; d--) {
    double size = (double)input.dims[d];
    MlirValue index = emit_with_number(node, "graph.mod", offsets, size);
    offsets = emit_with_number(node, "graph.div", offsets, size);
    sum = sum.ptr ? emit_add(node, emit_scale(node, sum, size), index) : index;
  }
  return sum;
}

// Where in the whole input each window has its first maximum, or its first NaN.
static MlirValue peak_indices(OnnxNode *node, MlirValue x, MlirValue peaks) {
  Patches patches = patches_of(node, sliding_window_of(node));
  Shape input = value_shape(x), shape = shape_or_scalar(peaks);
  for (int d = 0; d < patches.places.rank; d++)
    patches.places.dims[d] = shape.dims[2 + d];
  int64_t images = shape_span(input, 0, 2), pixels = shape_span(input, 2, input.rank);
  MlirValue offsets = tap_offsets(node, &patches);
  MlirValue taps = emit_take(node, emit_reshape(node, x, SIZES(images, 1, pixels)), offsets, 2);
  peaks = emit_reshape(node, peaks, SIZES(images, 1, shape_elements(patches.places)));
  MlirValue is_nan = emit_unary(node, "graph.not", emit_binary(node, "graph.equal", taps, taps));
  MlirValue is_peak =
      emit_binary(node, "graph.or", is_nan, emit_binary(node, "graph.equal", taps, peaks));
  is_peak = emit_binary(node, "graph.and", is_peak,
                        emit_with_number(node, "graph.greater_or_equal", offsets, 0));
  MlirValue first =
      emit_reduce(node, "graph.reduce_min", emit_or_else(node, is_peak, offsets, (double)pixels),
                  int_repeated(node->arena, 1, 1), false);
  if (onnx_int(node, "storage_order", 0))
    first = in_column_major_order(node, first, input);
  MlirValue image_starts = emit_scale(node, emit_iota(node, 2, 0, images), (double)pixels);
  return emit_reshape(node, emit_add(node, first, image_starts), shape);
}

static MlirValue import_max_pool(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), peaks = emit_pool(node, x);
  const NodeProto *proto = node->proto;
  if (!node->failed && proto->n_output > 1 && *proto->output[1])
    node->outputs[1] = peak_indices(node, x, peaks);
  return peaks;
}

static WindowAttributes window_over(OnnxNode *node, Shape input, IntList kernel) {
  WindowAttributes window = {.rank = input.rank - 2, .input = input, .kernel = kernel};
  window.strides = sizes_attribute(node, "strides", window.rank, 1);
  window.dilations = sizes_attribute(node, "dilations", window.rank, 1);
  window.pads = sizes_attribute(node, "pads", 2 * window.rank, 0);
  return window;
}

static MlirValue import_max_unpool(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), indices = onnx_input_of_integers(node, 1, "indices");
  Shape shape = value_shape(x);
  int rank = spatial_rank_of_input(node);
  require_sizes(node, indices, shape, "indices");
  if (node->failed)
    return NO_VALUE;
  WindowAttributes window =
      window_over(node, shape, sizes_attribute(node, "kernel_shape", rank, 1));
  for (int d = 0; d < rank; d++)
    shape.dims[2 + d] = window_reach(node, &window, d, shape.dims[2 + d]) - window.pads.items[d] -
                        window.pads.items[rank + d];
  if (onnx_input(node, 2).ptr)
    shape = onnx_shape(node, onnx_input_ints(node, 2, "output_shape"));
  if (shape.rank != 2 + rank)
    return onnx_fail(node, "its output_shape must have %d sizes", 2 + rank);
  MlirValue zeros = emit_broadcast(node, emit_number(node, x, 0), shape_list(&shape));
  emit_check(node, indices, 0, shape_elements(shape_or_scalar(zeros)) - 1, "index");
  return emit_scatter(node, zeros, indices, x, NULL);
}

//===--- Lp pools ---===//

static MlirValue powers(OnnxNode *node) {
  int64_t p = onnx_int(node, "p", 2);
  if (p < 1)
    return onnx_fail(node, "p=%" PRId64 " is no norm", p);
  MlirValue x = emit_unary(node, "graph.abs", onnx_input_of_floats(node, 0, "input"));
  if (p <= 2)
    return p == 1 ? x : emit_mul(node, x, x);
  return emit_with_number(node, "graph.pow", x, (double)p);
}

static MlirValue root(OnnxNode *node, MlirValue sum) {
  int64_t p = onnx_int(node, "p", 2);
  if (p <= 2)
    return p == 1 ? sum : emit_unary(node, "graph.sqrt", sum);
  return emit_with_number(node, "graph.pow", sum, 1 / (double)p);
}

static MlirValue import_lp_pool(OnnxNode *node) {
  return root(node, emit_pool(node, powers(node)));
}

static MlirValue import_global_lp_pool(OnnxNode *node) {
  IntList axes = int_range(node->arena, 2, 2 + spatial_rank_of_input(node));
  return root(node, emit_reduce(node, "graph.reduce_sum", powers(node), axes, true));
}

//===--- Col2Im and DeformConv ---===//

static Shape positive_sizes(OnnxNode *node, int position, const char *role) {
  IntList sizes = onnx_input_ints(node, position, role);
  bool is_valid = sizes.count >= 1 && sizes.count <= MAX_RANK - 2;
  for (int i = 0; i < sizes.count; i++)
    is_valid &= sizes.items[i] >= 1 && sizes.items[i] <= MAX_ELEMENTS;
  if (!is_valid)
    onnx_fail(node, "its %s must be 1 to %d positive sizes", role, MAX_RANK - 2);
  return onnx_shape(node, sizes);
}

// All images move together, as the columns of one matrix.
static MlirValue import_col2im(OnnxNode *node) {
  MlirValue x = onnx_input_of_rank(node, 0, "input", 3);
  Shape image = positive_sizes(node, 1, "image_shape"),
        block = positive_sizes(node, 2, "block_shape");
  if (node->failed || image.rank != block.rank)
    return onnx_fail(node, "its image_shape and its block_shape must have one length");
  Shape given = value_shape(x);
  int64_t taps = shape_elements(block);
  Shape result = batch_of(given.dims[0], given.dims[1] / taps, image);
  Patches patches = patches_of(node, window_over(node, result, shape_list(&block)));
  int64_t places = shape_elements(patches.places), images = shape_span(result, 0, 2);
  if (given.dims[1] % taps || given.dims[2] != places)
    return onnx_fail(node, "its input, %s, does not hold %" PRId64 " blocks of %s for each channel",
                     shape_text(node->arena, given), places, shape_text(node->arena, block));
  MlirValue offsets = emit_reshape(node, tap_offsets(node, &patches), SIZES(taps, places));
  MlirValue updates =
      emit_permuted(node, emit_reshape(node, x, SIZES(images, taps, places)), SIZES(1, 2, 0));
  Shape columns = {2, {shape_elements(image), images}};
  MlirValue zeros = emit_broadcast(node, emit_number(node, x, 0), shape_list(&columns));
  MlirValue sums = emit_scatter(node, zeros, offsets, updates, "add");
  return emit_reshape(node, emit_permuted(node, sums, SIZES(1, 0)), result);
}

// Each tap of each window, as (batch * groups) x channels of a group x (taps * places).
static MlirValue deformed_taps(OnnxNode *node, const Patches *patches, int64_t groups) {
  Shape input = patches->window.input;
  int rank = patches->window.rank;
  int64_t taps = shape_elements(patches->taps), places = shape_elements(patches->places), count,
          sets;
  if (!checked_mul(taps, places, &count) || !checked_mul(taps, groups, &sets) ||
      sets > MAX_ELEMENTS)
    return onnx_fail(node, "its windows have more than 2^40 taps");
  MlirValue shifts = onnx_input(node, 2), mask = onnx_input(node, 4);
  require_sizes(node, shifts, batch_of(input.dims[0], sets * rank, patches->places), "offset");
  require_sizes(node, mask, batch_of(input.dims[0], sets, patches->places), "mask");
  int64_t batch = input.dims[0] * groups;
  shifts = emit_reshape(node, shifts, SIZES(batch, taps, rank, places));
  Taps around = {0};
  for (int d = 0; d < rank; d++) {
    MlirValue shift =
        emit_reshape(node, emit_part(node, shifts, 2, d, 1), SIZES(1, batch, taps, places));
    MlirValue at = emit_add(node, shift, emit_as(node, tap_coordinates(node, patches, d), shift));
    Taps along = taps_around(node, at, LINEAR_FILTER);
    along.positions = taps_offsets(node, along.positions, input.dims[2 + d],
                                   shape_span(input, 3 + d, input.rank));
    around = taps_product(node, around, along);
  }
  if (mask.ptr)
    around.weights =
        emit_mul(node, around.weights, emit_reshape(node, mask, SIZES(batch, taps, places)));
  MlirValue images =
      emit_reshape(node, onnx_input(node, 0),
                   SIZES(batch, input.dims[1] / groups, shape_span(input, 2, input.rank)));
  return taps_sample(node, images, around, count, "graph.reduce_sum");
}

static MlirValue import_deform_conv(OnnxNode *node) {
  onnx_input_of_floats(node, 0, "input");
  WindowAttributes window = sliding_window_of(node);
  Shape input = window.input, weight = value_shape(onnx_input(node, 1));
  int64_t groups = onnx_int(node, "group", 1), offset_groups = onnx_int(node, "offset_group", 1);
  if (node->failed || groups < 1 || offset_groups < 1 || offset_groups > input.dims[1] ||
      input.dims[1] % groups || input.dims[1] % offset_groups || weight.dims[0] % groups ||
      weight.dims[1] != input.dims[1] / groups)
    return onnx_fail(node,
                     "its input, %s, and its weight, %s, do not fit its group and offset_group",
                     shape_text(node->arena, input), shape_text(node->arena, weight));
  Patches patches = patches_of(node, window);
  int64_t depth = shape_span(weight, 1, weight.rank);
  MlirValue columns =
      emit_reshape(node, deformed_taps(node, &patches, offset_groups),
                   SIZES(input.dims[0], groups, depth, shape_elements(patches.places)));
  MlirValue filters =
      emit_reshape(node, onnx_input(node, 1), SIZES(groups, weight.dims[0] / groups, depth));
  MlirValue y = emit_reshape(node, emit_binary(node, "graph.matmul", filters, columns),
                             batch_of(input.dims[0], weight.dims[0], patches.places));
  MlirValue bias = onnx_input(node, 3);
  return bias.ptr ? emit_add(node, y, emit_per_channel(node, bias, y, "bias")) : y;
}

#define STEP_RULES                                                                                 \
  {"pads", .kind = ONNX_INTS}, { "strides", .kind = ONNX_INTS }
#define DILATIONS {"dilations", .kind = ONNX_INTS}
#define NORM {"p", .kind = ONNX_INT}

const OnnxOperator onnx_patch_operators[] = {
    {"Col2Im", 3, 3, .import = import_col2im, .accumulates = true, ACCEPTS(STEP_RULES, DILATIONS)},
    {"DeformConv", 3, 5, .import = import_deform_conv, .accumulates = true,
     ACCEPTS(STEP_RULES, DILATIONS, {"kernel_shape", .kind = ONNX_INTS},
             {"group", .kind = ONNX_INT}, {"offset_group", .kind = ONNX_INT})},
    {"GlobalLpPool", 1, 1, .import = import_global_lp_pool, .accumulates = true, ACCEPTS(NORM)},
    {"LpPool", 1, 1, .import = import_lp_pool, .graph_op = "graph.sum_pool", .accumulates = true,
     ACCEPTS(POOL_RULES, NORM)},
    {"MaxPool", 1, 1, .import = import_max_pool, .graph_op = "graph.max_pool", .further_outputs = 1,
     ACCEPTS(POOL_RULES, {"storage_order", ONNX_INT, .choices = "0,1"})},
    {"MaxUnpool", 2, 3, .import = import_max_unpool,
     ACCEPTS(STEP_RULES, {"kernel_shape", ONNX_INTS, .required = true})},
    {0},
};
