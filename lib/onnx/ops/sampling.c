// Operators that sample images at coordinates which are data: grids and regions of interest.
#include "onnx/checks.h"
#include "onnx/operators.h"
#include "onnx/taps.h"
#include "support/integer.h"

#include <math.h>

//===--- Grids ---===//

static MlirValue reflect(OnnxNode *node, MlirValue positions, int64_t size) {
  bool repeats_edge = !onnx_int(node, "align_corners", 0);
  double period = (double)max_i64(2 * (repeats_edge ? size : size - 1), 1);
  MlirValue phase = emit_with_number(node, "graph.mod", positions, period);
  return emit_binary(node, "graph.min", phase, emit_affine(node, phase, -1, period - repeats_edge));
}

// `normalised` is -1 at one end of the dimension and 1 at the other.
static Taps grid_taps(OnnxNode *node, MlirValue normalised, int64_t size) {
  MlirValue at = emit_affine(node, normalised, 1, 1);
  at = onnx_int(node, "align_corners", 0) ? emit_scale(node, at, (double)(size - 1) / 2)
                                          : emit_affine(node, at, (double)size / 2, -0.5);
  bool is_cubic = onnx_string_is(node, "mode", "cubic") || onnx_string_is(node, "mode", "bicubic");
  Taps taps = {0};
  if (onnx_string_is(node, "mode", "nearest"))
    taps.positions = emit_as_int64(node, emit_unary(node, "graph.roundeven", at));
  else
    taps = taps_around(node, at, (Filter){is_cubic, -0.75, 1});
  if (onnx_string_is(node, "padding_mode", "border"))
    taps.positions = emit_clamp(node, taps.positions, 0, (double)(size - 1));
  else if (onnx_string_is(node, "padding_mode", "reflection"))
    taps.positions = reflect(node, taps.positions, size);
  return taps;
}

static MlirValue import_grid_sample(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), grid = onnx_input_of_floats(node, 1, "grid");
  Shape image = value_shape(x), points = shape_or_scalar(grid), result = image;
  int rank = image.rank - 2;
  if (rank < 1 || points.rank != image.rank || points.dims[0] != image.dims[0] ||
      points.dims[rank + 1] != rank)
    return onnx_fail(node, "its grid, %s, does not hold points in its images, %s",
                     shape_text(node->arena, points), shape_text(node->arena, image));
  int64_t count = shape_span(points, 1, rank + 1);
  grid = emit_cast(node, grid, type_widened(value_element(grid)));
  Taps taps = {0};
  for (int d = 0; d < rank; d++) {
    MlirValue normalised = emit_reshape(node, emit_part(node, grid, rank + 1, rank - 1 - d, 1),
                                        SIZES(1, image.dims[0], count));
    Taps along = grid_taps(node, normalised, image.dims[2 + d]);
    along.positions = taps_offsets(node, along.positions, image.dims[2 + d],
                                   shape_span(image, 3 + d, image.rank));
    taps = taps_product(node, taps, along);
    result.dims[2 + d] = points.dims[1 + d];
  }
  MlirValue pixels =
      emit_reshape(node, x, SIZES(image.dims[0], image.dims[1], shape_span(image, 2, image.rank)));
  if (taps.weights.ptr && !mlirTypeIsAFloat(value_element(x)))
    pixels = emit_as_f64(node, pixels);
  MlirValue samples = taps_sample(node, pixels, taps, count, "graph.reduce_sum");
  return emit_reshape(node, emit_as(node, samples, x), result);
}

static MlirValue import_affine_grid(OnnxNode *node) {
  MlirValue theta = onnx_input_of_floats(node, 0, "theta");
  Shape size = onnx_shape(node, onnx_input_ints(node, 1, "size"));
  int rank = size.rank - 2;
  bool is_valid = rank == 2 || rank == 3;
  for (int d = 0; d < size.rank; d++)
    is_valid &= size.dims[d] >= 0;
  if (!is_valid)
    return onnx_fail(node, "its size must be that of a batch of 2-D or 3-D images");
  require_sizes(node, theta, SIZES(size.dims[0], rank, rank + 1), "theta");
  Shape column = shape_along(size.rank, 0, size.dims[0]);
  column.dims[rank + 1] = rank;
  MlirValue grid = emit_reshape(node, emit_part(node, theta, 2, rank, 1), column);
  for (int d = 0; d < rank; d++) {
    double length = (double)size.dims[2 + d];
    MlirValue at = emit_as_f64(node, emit_iota(node, size.rank, 1 + d, size.dims[2 + d]));
    at = onnx_int(node, "align_corners", 0) ? emit_affine(node, at, 2 / fmax(length - 1, 1), -1)
                                            : emit_affine(node, at, 2 / length, (1 / length) - 1);
    MlirValue factor = emit_reshape(node, emit_part(node, theta, 2, rank - 1 - d, 1), column);
    grid = emit_add(node, grid, emit_mul(node, factor, emit_as(node, at, theta)));
  }
  return grid;
}

//===--- RoiAlign ---===//

// How the regions are cut into bins along y (0) or x (1). The tensors have four dimensions: taps,
// regions, and the bins along y and along x.
typedef struct {
  int axis;
  int64_t size, count;    // of the image, and of the bins
  MlirValue start, width; // of each bin
  MlirValue samples;      // in each bin; a float
} Bins;

static int64_t bin_count(OnnxNode *node, int64_t count) {
  if (count < 1 || count > MAX_TABLE_LENGTH)
    onnx_fail(node, "the height and the width of its output must be from 1 to 2^26");
  return node->failed ? 1 : count;
}

// Column `column` of the regions, in the image's pixels.
static MlirValue region_edge(OnnxNode *node, int column) {
  MlirValue regions = onnx_input(node, 1);
  MlirValue edge = emit_reshape(node, emit_part(node, regions, 1, column, 1),
                                shape_along(4, 1, value_shape(regions).dims[0]));
  return emit_scale(node, edge, onnx_float(node, "spatial_scale", 1));
}

static Bins aligned_bins(OnnxNode *node, int axis) {
  bool is_shifted = node->opset >= 16 &&
                    !onnx_string_is(node, "coordinate_transformation_mode", "output_half_pixel");
  Bins bins = {.axis = axis,
               .size = value_shape(onnx_input(node, 0)).dims[2 + axis],
               .count =
                   bin_count(node, onnx_int(node, axis ? "output_width" : "output_height", 1))};
  MlirValue start = emit_affine(node, region_edge(node, 1 - axis), 1, is_shifted ? -0.5 : 0);
  MlirValue extent = emit_sub(
      node, emit_affine(node, region_edge(node, 3 - axis), 1, is_shifted ? -0.5 : 0), start);
  if (!is_shifted)
    extent = emit_with_number(node, "graph.max", extent, 1);
  bins.width = emit_with_number(node, "graph.div", extent, (double)bins.count);
  MlirValue bin = emit_as(node, emit_iota(node, 4, 2 + axis, bins.count), start);
  bins.start = emit_add(node, start, emit_mul(node, bin, bins.width));
  int64_t ratio = onnx_int(node, "sampling_ratio", 0);
  bins.samples = ratio ? emit_number(node, start, (double)ratio)
                       : emit_unary(node, "graph.relu", emit_unary(node, "graph.ceil", bins.width));
  return bins;
}

// Where the samples with these numbers lie. Those up to a pixel outside the image move to its edge,
// and `counts` is false for those further out and those that the bin lacks.
static MlirValue sample_coordinates(OnnxNode *node, const Bins *bins, MlirValue numbers,
                                    MlirValue *counts) {
  MlirValue at = emit_mul(node, emit_affine(node, numbers, 1, 0.5), bins->width);
  at = emit_add(node, bins->start, emit_div(node, at, bins->samples));
  *counts = emit_binary(node, "graph.less", numbers, bins->samples);
  *counts =
      emit_binary(node, "graph.and", *counts, emit_is_within(node, at, -1, (double)bins->size));
  return emit_or_else(node, *counts, emit_clamp(node, at, 0, (double)(bins->size - 1)), 0);
}

// A bin with fewer than `most` samples repeats its last, which changes no maximum.
static Taps bin_taps(OnnxNode *node, const Bins *bins, int64_t most, int64_t stride) {
  MlirValue tap = emit_iota(node, 4, 0, 2 * most), counts;
  MlirValue numbers = emit_as(node, emit_with_number(node, "graph.div", tap, 2), bins->start);
  MlirValue last = emit_unary(node, "graph.relu", emit_affine(node, bins->samples, 1, -1));
  MlirValue at =
      sample_coordinates(node, bins, emit_binary(node, "graph.min", numbers, last), &counts);
  MlirValue side = emit_as(node, emit_with_number(node, "graph.mod", tap, 2), at);
  MlirValue pixel = emit_add(node, emit_unary(node, "graph.floor", at), side);
  MlirValue distance = emit_unary(node, "graph.abs", emit_sub(node, pixel, at));
  Taps taps = {.weights = emit_affine(node, distance, -1, 1)};
  taps.positions = taps_offsets(node, emit_or_else(node, counts, emit_as_int64(node, pixel), -1),
                                bins->size, stride);
  return taps;
}

// Where a bin has as many samples as it spans pixels, those of a region up to twice the image's
// size are provided for.
static int64_t most_samples(OnnxNode *node, const Bins *bins) {
  int64_t ratio = onnx_int(node, "sampling_ratio", 0), most = ceil_div(2 * bins->size, bins->count);
  if (!ratio)
    emit_check(node, emit_as_int64(node, bins->samples), 0, most, "number of samples across a bin");
  return ratio ? ratio : most;
}

// The result is channels x regions x bins x bins, as in the next function.
static MlirValue sample_bins(OnnxNode *node, MlirValue rows, MlirValue first_row,
                             const Bins *bins) {
  Shape image = value_shape(onnx_input(node, 0)), all = shape_or_scalar(rows);
  int64_t width = image.dims[3];
  Taps taps = bin_taps(node, &bins[0], most_samples(node, &bins[0]), width);
  taps.positions = emit_add(node, taps.positions, emit_scale(node, first_row, (double)width));
  taps = taps_product(node, taps, bin_taps(node, &bins[1], most_samples(node, &bins[1]), 1));
  MlirValue pixels = emit_reshape(node, rows, SIZES(1, all.dims[0], shape_span(all, 1, 3)));
  int64_t count = shape_span(shape_or_scalar(taps.positions), 1, 4);
  if (onnx_string_is(node, "mode", "max"))
    return taps_sample(node, pixels, taps, count, "graph.reduce_max");
  double ratio = (double)onnx_int(node, "sampling_ratio", 0);
  return emit_scale(node, taps_sample(node, pixels, taps, count, "graph.reduce_sum"),
                    1 / (ratio * ratio));
}

// The weight of each of `pixels` in each bin's mean, as regions x bins x pixels. Samples are over
// half a pixel apart or alone, so at most eight of them concern one pixel, even at an edge.
static MlirValue mean_weights(OnnxNode *node, Bins bins, MlirValue pixels) {
  enum { NEIGHBOURS = 8 };
  Shape shape = {4, {1, value_shape(onnx_input(node, 1)).dims[0], bins.count, 1}};
  bins.start = emit_reshape(node, bins.start, shape);
  pixels = emit_as(node, pixels, bins.start);
  MlirValue first = emit_sub(node, emit_affine(node, pixels, 1, -1), bins.start), counts;
  first =
      emit_affine(node, emit_div(node, emit_mul(node, first, bins.samples), bins.width), 1, -1.5);
  first = emit_unary(node, "graph.relu", emit_unary(node, "graph.floor", first));
  MlirValue numbers =
      emit_add(node, first, emit_as(node, emit_iota(node, 4, 0, NEIGHBOURS), first));
  MlirValue at = sample_coordinates(node, &bins, numbers, &counts);
  MlirValue distance = emit_unary(node, "graph.abs", emit_sub(node, pixels, at));
  MlirValue weights = emit_unary(node, "graph.relu", emit_affine(node, distance, -1, 1));
  weights = emit_or_else(node, counts, emit_div(node, weights, bins.samples), 0);
  return emit_reduce(node, "graph.reduce_sum", weights, int_repeated(node->arena, 0, 1), false);
}

// With a number of samples that depends on the region, the mean is a product with a matrix of
// weights on either side.
static MlirValue average_bins(OnnxNode *node, MlirValue rows, MlirValue first_row,
                              const Bins *bins) {
  Shape all = shape_or_scalar(rows);
  int64_t regions = value_shape(onnx_input(node, 1)).dims[0];
  MlirValue down =
      mean_weights(node, bins[0], emit_sub(node, emit_iota(node, 4, 3, all.dims[1]), first_row));
  down = emit_reshape(node, down, SIZES(regions * bins[0].count, all.dims[1]));
  MlirValue across = mean_weights(node, bins[1], emit_iota(node, 4, 3, all.dims[2]));
  across = emit_permuted(node, emit_as(node, across, rows), SIZES(0, 2, 1));
  MlirValue lines =
      emit_reshape(node, emit_binary(node, "graph.matmul", emit_as(node, down, rows), rows),
                   SIZES(all.dims[0], regions, bins[0].count, all.dims[2]));
  return emit_binary(node, "graph.matmul", lines, across);
}

// The shape of the images. The regions must have `columns` numbers each.
static Shape check_regions(OnnxNode *node, int64_t columns) {
  onnx_input_of_floats(node, 0, "input");
  Shape image = shape_or_scalar(onnx_input_of_rank(node, 0, "input", 4));
  MlirValue regions = onnx_input_of_floats(node, 1, "rois");
  require_sizes(node, regions, SIZES(shape_or_scalar(regions).dims[0], columns), "rois");
  if (!shape_span(image, 2, 4))
    onnx_fail(node, "its images have no pixels");
  return image;
}

static MlirValue import_roi_align(OnnxNode *node) {
  Shape image = check_regions(node, 4);
  int64_t regions = value_shape(onnx_input(node, 1)).dims[0];
  int64_t ratio = onnx_int(node, "sampling_ratio", 0);
  MlirValue batch = onnx_input_of_integers(node, 2, "batch_indices");
  require_sizes(node, batch, SIZES(regions), "batch_indices");
  if (node->failed || ratio < 0 || ratio > MAX_TABLE_LENGTH)
    return onnx_fail(node, "its sampling_ratio is out of range");
  emit_check(node, batch, 0, image.dims[0] - 1, "batch index");
  MlirValue first_row = emit_scale(node, emit_reshape(node, batch, shape_along(4, 1, regions)),
                                   (double)image.dims[2]);
  // The images of a channel lie one below the other.
  MlirValue rows = emit_permuted(node, onnx_input(node, 0), SIZES(1, 0, 2, 3));
  rows =
      emit_reshape(node, rows, SIZES(image.dims[1], image.dims[0] * image.dims[2], image.dims[3]));
  Bins bins[2];
  for (int axis = 0; axis < 2; axis++)
    bins[axis] = aligned_bins(node, axis);
  if (node->failed)
    return NO_VALUE;
  MlirValue pooled = ratio || onnx_string_is(node, "mode", "max")
                         ? sample_bins(node, rows, first_row, bins)
                         : average_bins(node, rows, first_row, bins);
  pooled = emit_reshape(node, pooled, SIZES(image.dims[1], regions, bins[0].count, bins[1].count));
  return emit_permuted(node, pooled, SIZES(1, 0, 2, 3));
}

//===--- MaxRoiPool ---===//

// Halves round away from zero.
static MlirValue rounded_edge(OnnxNode *node, int column) {
  MlirValue edge = region_edge(node, column);
  MlirValue size = emit_affine(node, emit_unary(node, "graph.abs", edge), 1, 0.5);
  size = emit_unary(node, "graph.floor", size);
  MlirValue is_negative = emit_with_number(node, "graph.less", edge, 0);
  return emit_select(node, is_negative, emit_unary(node, "graph.neg", size), size);
}

// Whether each pixel along y (0) or x (1) is in each bin, as 1 x regions x bins x pixels.
static MlirValue bin_members(OnnxNode *node, int axis, int64_t count, int64_t size) {
  MlirValue start = rounded_edge(node, 2 - axis);
  MlirValue extent = emit_affine(node, emit_sub(node, rounded_edge(node, 4 - axis), start), 1, 1);
  MlirValue width = emit_with_number(node, "graph.div",
                                     emit_with_number(node, "graph.max", extent, 1), (double)count);
  MlirValue bin = emit_as(node, emit_iota(node, 4, 2, count), start);
  MlirValue pixel = emit_sub(node, emit_as(node, emit_iota(node, 4, 3, size), start), start);
  MlirValue low = emit_unary(node, "graph.floor", emit_mul(node, bin, width));
  MlirValue high =
      emit_unary(node, "graph.ceil", emit_mul(node, emit_affine(node, bin, 1, 1), width));
  MlirValue has_begun = emit_binary(node, "graph.less_or_equal", low, pixel);
  return emit_binary(node, "graph.and", has_begun, emit_binary(node, "graph.less", pixel, high));
}

// Pools dimension 2 + axis of regions x channels x height x width. A bin of no pixels gives 0.
static MlirValue pool_members(OnnxNode *node, MlirValue x, int axis, int64_t count) {
  Shape shape = shape_or_scalar(x);
  int64_t regions = value_shape(onnx_input(node, 1)).dims[0], size = shape.dims[2 + axis];
  Shape spread = {5, {shape.dims[0], shape.dims[1], shape.dims[2], shape.dims[2], shape.dims[3]}};
  Shape mask = shape_along(5, 0, regions);
  spread.dims[2 + axis] = 1;
  mask.dims[2 + axis] = count;
  mask.dims[3 + axis] = size;
  MlirValue members = emit_reshape(node, bin_members(node, axis, count, size), mask);
  IntList pixels = int_repeated(node->arena, 3 + axis, 1);
  MlirValue terms = emit_or_else(node, members, emit_reshape(node, x, spread), -INFINITY);
  MlirValue peaks = emit_reduce(node, "graph.reduce_max", terms, pixels, false);
  return emit_or_else(node, emit_reduce(node, "graph.reduce_max", members, pixels, false), peaks,
                      0);
}

static MlirValue import_max_roi_pool(OnnxNode *node) {
  Shape image = check_regions(node, 5);
  IntList counts = onnx_ints(node, "pooled_shape");
  if (node->failed || counts.count != 2)
    return onnx_fail(node, "its pooled_shape must be a height and a width");
  MlirValue x = onnx_input(node, 0), regions = onnx_input(node, 1);
  MlirValue batch = emit_as_int64(node, emit_part(node, regions, 1, 0, 1));
  emit_check(node, batch, 0, image.dims[0] - 1, "batch index");
  if (image.dims[0] != 1)
    x = emit_take(node, x,
                  emit_reshape(node, batch, shape_along(4, 0, value_shape(regions).dims[0])), 0);
  for (int axis = 0; axis < 2; axis++)
    x = pool_members(node, x, axis, bin_count(node, counts.items[axis]));
  return x;
}

#define ALIGN_CORNERS {"align_corners", .kind = ONNX_INT}
#define GRID_RULES(modes)                                                                          \
  ACCEPTS(ALIGN_CORNERS, {"mode", ONNX_STRING, .choices = (modes)},                                \
          {"padding_mode", ONNX_STRING, .choices = "zeros,border,reflection"})
#define SPATIAL_SCALE {"spatial_scale", .kind = ONNX_FLOAT}
#define ROI_ALIGN_RULES                                                                            \
  {"mode", ONNX_STRING, .choices = "avg,max"}, {"output_height", .kind = ONNX_INT},                \
      {"output_width", .kind = ONNX_INT}, {"sampling_ratio", .kind = ONNX_INT}, SPATIAL_SCALE

const OnnxOperator onnx_sampling_operators[] = {
    {"AffineGrid", 2, 2, .import = import_affine_grid, .accumulates = true, ACCEPTS(ALIGN_CORNERS)},
    {"GridSample", 2, 2, .import = import_grid_sample, .accumulates = true,
     GRID_RULES("bilinear,nearest,bicubic")},
    {"GridSample", 2, 2, .import = import_grid_sample, .accumulates = true, .since = 20,
     GRID_RULES("linear,nearest,cubic")},
    {"MaxRoiPool", 2, 2, .import = import_max_roi_pool, .accumulates = true,
     ACCEPTS(SPATIAL_SCALE, {"pooled_shape", ONNX_INTS, .required = true})},
    {"RoiAlign", 3, 3, .import = import_roi_align, .accumulates = true, ACCEPTS(ROI_ALIGN_RULES)},
    {"RoiAlign", 3, 3, .import = import_roi_align, .accumulates = true, .since = 16,
     ACCEPTS(ROI_ALIGN_RULES, {"coordinate_transformation_mode", ONNX_STRING,
                               .choices = "half_pixel,output_half_pixel"})},
    {0},
};
