// Resize and Upsample, one axis after another. The tables of positions and weights are written as
// operators, which fold to constants unless a region of interest is an input.
#include "ir/constant.h"
#include "onnx/operators.h"
#include "onnx/taps.h"

#include <math.h>
#include <string.h>

// Up to this many taps are added up in one formula, which leaves the tensor's layout as it is.
enum { MOST_UNROLLED_TAPS = 4 };

typedef struct {
  int axis;
  int64_t input, output;
  double scale;
  MlirValue start, end; // of the region of interest, if it may be less than the whole
} ResizedAxis;

typedef VEC(ResizedAxis) ResizedAxes;

static bool is_nearest(const OnnxNode *node) {
  return strcmp(onnx_string(node, "mode", "nearest"), "nearest") == 0;
}

// Upsample, and Resize as it was first, have one way to place their samples.
static bool is_old(const OnnxNode *node) { return node->op->since < 11; }

static bool transforms_by(const OnnxNode *node, const char *mode) {
  const char *usual = is_old(node) ? "asymmetric" : "half_pixel";
  return strcmp(onnx_string(node, "coordinate_transformation_mode", usual), mode) == 0;
}

//===--- Sizes ---===//

static NumberList given_scales(OnnxNode *node) {
  const AttributeProto *attribute = onnx_attribute(node, "scales");
  if (!attribute)
    return onnx_input_numbers(node, is_old(node) ? 1 : 2, "scales");
  NumberList scales = {0};
  for (size_t i = 0; i < attribute->n_floats; i++)
    VEC_PUSH(node->arena, &scales, attribute->floats[i]);
  return scales;
}

static void keep_aspect_ratio(OnnxNode *node, ResizedAxes axes) {
  bool shrinks = onnx_string_is(node, "keep_aspect_ratio_policy", "not_larger");
  if (!shrinks && !onnx_string_is(node, "keep_aspect_ratio_policy", "not_smaller"))
    return;
  double scale = shrinks ? INFINITY : 0;
  for (int i = 0; i < axes.count; i++)
    scale = (shrinks ? fmin : fmax)(scale, axes.items[i].scale);
  for (int i = 0; i < axes.count; i++) {
    axes.items[i].scale = scale;
    axes.items[i].output = (int64_t)fmin(round(scale * (double)axes.items[i].input), 0x1p60);
  }
}

static ResizedAxes resized_axes(OnnxNode *node) {
  Shape shape = value_shape(onnx_input(node, 0));
  IntList axes = onnx_attribute(node, "axes") ? onnx_axes(node, onnx_ints(node, "axes"), shape.rank)
                                              : int_range(node->arena, 0, shape.rank);
  NumberList scales = given_scales(node);
  IntList sizes = {0};
  if (onnx_input(node, 3).ptr && shape_elements(value_shape(onnx_input(node, 3))))
    sizes = onnx_input_ints(node, 3, "sizes");
  ResizedAxes resized = {0};
  if (sizes.count ? scales.count || sizes.count != axes.count : scales.count != axes.count) {
    onnx_fail(node, "it needs either scales or sizes, one for each of %d axes", axes.count);
    return resized;
  }
  for (int i = 0; i < axes.count && !node->failed; i++) {
    ResizedAxis axis = {.axis = (int)axes.items[i], .input = shape.dims[axes.items[i]]};
    // ONNX's shape inference multiplies in float32.
    double size = sizes.count ? (double)sizes.items[i] : (float)scales.items[i] * (float)axis.input;
    if (!(size >= 0 && size <= MAX_ELEMENTS) || (scales.count && scales.items[i] <= 0) ||
        (size > 0 && !axis.input)) {
      onnx_fail(node, "dimension %d of %s cannot be resized to %g", axis.axis,
                shape_text(node->arena, shape), size);
      break;
    }
    axis.output = (int64_t)size;
    axis.scale = !axis.input ? 1 : sizes.count ? size / (double)axis.input : scales.items[i];
    VEC_PUSH(node->arena, &resized, axis);
  }
  if (sizes.count)
    keep_aspect_ratio(node, resized);
  return resized;
}

static void read_region(OnnxNode *node, ResizedAxes axes) {
  MlirValue region = onnx_input_of_floats(node, 1, "roi");
  if (!region.ptr || !shape_elements(value_shape(region)))
    onnx_fail(node, "tf_crop_and_resize needs a roi");
  require_sizes(node, region, SIZES((int64_t)2 * axes.count), "roi");
  NumberList known = {0};
  if (!node->failed && constant_of(region).ptr)
    known = onnx_input_numbers(node, 1, "roi");
  for (int i = 0; i < axes.count; i++) {
    ResizedAxis *axis = &axes.items[i];
    if (known.count && known.items[i] == 0 && known.items[axes.count + i] == 1 &&
        axis->input == axis->output)
      continue;
    axis->start = emit_part(node, region, 0, i, 1);
    axis->end = emit_part(node, region, 0, axes.count + i, 1);
  }
}

//===--- Coordinates ---===//

static MlirValue cropped_coordinates(OnnxNode *node, ResizedAxis axis, MlirValue at) {
  double last = (double)(axis.input - 1);
  MlirValue start = emit_as(node, axis.start, at);
  MlirValue extent = emit_sub(node, emit_as(node, axis.end, at), start);
  if (axis.output == 1)
    at = emit_affine(node, at, 1, 0.5);
  at = emit_scale(node, emit_mul(node, at, extent), last);
  if (axis.output > 1)
    at = emit_with_number(node, "graph.div", at, (double)(axis.output - 1));
  return emit_add(node, at, emit_scale(node, start, last));
}

// Where in the input each output lies, as 1 x outputs. Which element is nearest can hang on the
// last bit, so that mode computes in float32 as ONNX Runtime and PyTorch do.
static MlirValue source_coordinates(OnnxNode *node, ResizedAxis axis) {
  MlirContext context = node->b.context;
  bool is_narrow = is_nearest(node) && axis.input <= 1 << 22 && axis.output <= 1 << 22;
  MlirValue at = emit_cast(node, emit_iota(node, 2, 1, axis.output),
                           is_narrow ? mlirF32TypeGet(context) : mlirF64TypeGet(context));
  if (axis.start.ptr)
    return cropped_coordinates(node, axis, at);
  if (axis.output == 1 &&
      (transforms_by(node, "align_corners") || transforms_by(node, "pytorch_half_pixel")))
    return at;
  if (transforms_by(node, "align_corners"))
    return emit_with_number(node, "graph.div", emit_scale(node, at, (double)(axis.input - 1)),
                            (double)(axis.output - 1));
  if (transforms_by(node, "asymmetric"))
    return emit_with_number(node, "graph.div", at, axis.scale);
  at = emit_with_number(node, "graph.div", emit_affine(node, at, 1, 0.5), axis.scale);
  if (transforms_by(node, "half_pixel_symmetric"))
    at = emit_affine(node, at, 1, ((double)axis.input - ((double)axis.output / axis.scale)) / 2);
  return transforms_by(node, "tf_half_pixel_for_nn") ? at : emit_affine(node, at, 1, -0.5);
}

static MlirValue nearest_positions(OnnxNode *node, ResizedAxis axis, MlirValue coordinates) {
  const char *oldest = axis.scale < 1 ? "ceil" : "floor";
  const char *mode =
      onnx_string(node, "nearest_mode", is_old(node) ? oldest : "round_prefer_floor");
  bool rounds_up = strcmp(mode, "ceil") == 0 || strcmp(mode, "round_prefer_floor") == 0;
  if (strncmp(mode, "round", strlen("round")) == 0)
    coordinates = emit_affine(node, coordinates, 1, rounds_up ? -0.5 : 0.5);
  MlirValue whole = emit_unary(node, rounds_up ? "graph.ceil" : "graph.floor", coordinates);
  return emit_clamp(node, emit_as_int64(node, whole), 0, (double)(axis.input - 1));
}

static Taps filter_taps(OnnxNode *node, ResizedAxis axis, MlirValue coordinates) {
  Filter filter = {.is_cubic = onnx_string_is(node, "mode", "cubic"),
                   .coefficient = onnx_float(node, "cubic_coeff_a", -0.75),
                   .scale = onnx_int(node, "antialias", 0) ? fmin(axis.scale, 1) : 1};
  Taps taps = taps_around(node, coordinates, filter);
  double last = (double)(axis.input - 1);
  bool excludes = onnx_int(node, "exclude_outside", 0) != 0;
  if (excludes)
    taps.weights =
        emit_or_else(node, emit_is_within(node, taps.positions, 0, last), taps.weights, 0);
  if (excludes || filter.scale < 1)
    taps.weights = emit_div(
        node, taps.weights,
        emit_reduce(node, "graph.reduce_sum", taps.weights, int_repeated(node->arena, 0, 1), true));
  taps.positions = emit_clamp(node, taps.positions, 0, last);
  return taps;
}

//===--- Resampling ---===//

static MlirValue sum_many_taps(OnnxNode *node, MlirValue x, ResizedAxis axis, Taps taps) {
  Shape shape = shape_or_scalar(x);
  Shape table = {4, {1, shape_or_scalar(taps.positions).dims[0], axis.output, 1}};
  x = emit_reshape(node, x,
                   SIZES(shape_span(shape, 0, axis.axis), 1, axis.input,
                         shape_span(shape, axis.axis + 1, shape.rank)));
  MlirValue terms = emit_take(node, x, emit_reshape(node, taps.positions, table), 2);
  terms = emit_mul(node, terms, emit_reshape(node, taps.weights, table));
  shape.dims[axis.axis] = axis.output;
  return emit_reshape(
      node, emit_reduce(node, "graph.reduce_sum", terms, int_repeated(node->arena, 1, 1), false),
      shape);
}

static MlirValue resample(OnnxNode *node, MlirValue x, ResizedAxis axis, MlirValue coordinates) {
  Shape line = shape_along(shape_or_scalar(x).rank, axis.axis, axis.output);
  if (is_nearest(node))
    return emit_take(node, x, emit_reshape(node, nearest_positions(node, axis, coordinates), line),
                     axis.axis);
  Taps taps = filter_taps(node, axis, coordinates);
  taps.weights = emit_as(node, taps.weights, x);
  int64_t count = shape_or_scalar(taps.positions).dims[0];
  if (count > MOST_UNROLLED_TAPS)
    return sum_many_taps(node, x, axis, taps);
  MlirValue sum = NO_VALUE;
  for (int t = 0; t < count; t++) {
    MlirValue at = emit_reshape(node, emit_part(node, taps.positions, 0, t, 1), line);
    MlirValue weight = emit_reshape(node, emit_part(node, taps.weights, 0, t, 1), line);
    MlirValue term = emit_mul(node, emit_take(node, x, at, axis.axis), weight);
    sum = t ? emit_add(node, sum, term) : term;
  }
  return sum;
}

typedef struct {
  MlirValue values;
  MlirValue is_inside; // null when no element is extrapolated
} Resized;

static void resize_axis(OnnxNode *node, Resized *resized, ResizedAxis axis) {
  bool keeps = axis.scale == 1 || transforms_by(node, "tf_crop_and_resize");
  if (axis.input == axis.output && keeps && !axis.start.ptr)
    return;
  if (!axis.output) {
    resized->values = emit_part(node, resized->values, axis.axis, 0, 0);
    return;
  }
  MlirValue coordinates = source_coordinates(node, axis);
  resized->values = resample(node, resized->values, axis, coordinates);
  if (!axis.start.ptr)
    return;
  MlirValue is_inside =
      emit_reshape(node, emit_is_within(node, coordinates, 0, (double)(axis.input - 1)),
                   shape_along(shape_or_scalar(resized->values).rank, axis.axis, axis.output));
  resized->is_inside = resized->is_inside.ptr
                           ? emit_binary(node, "graph.and", resized->is_inside, is_inside)
                           : is_inside;
}

static MlirValue import_resize(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirType element = value_element(x);
  ResizedAxes axes = resized_axes(node);
  if (transforms_by(node, "tf_crop_and_resize"))
    read_region(node, axes);
  bool rounds = !is_nearest(node) && !mlirTypeIsAFloat(element);
  Resized resized = {.values = is_nearest(node) ? x : emit_cast(node, x, type_widened(element))};
  if (rounds)
    resized.values = emit_as_f64(node, x);
  // The last axis, whose taps are scattered, is thus resampled while the tensor is smallest.
  for (int i = 0; i < axes.count; i++)
    if (axes.items[i].scale < 1)
      resize_axis(node, &resized, axes.items[i]);
  for (int i = axes.count - 1; i >= 0; i--)
    if (axes.items[i].scale >= 1)
      resize_axis(node, &resized, axes.items[i]);
  MlirValue y = rounds ? emit_unary(node, "graph.roundeven", resized.values) : resized.values;
  y = emit_cast(node, y, element);
  if (!resized.is_inside.ptr)
    return y;
  double outside = onnx_float(node, "extrapolation_value", 0);
  return emit_select(node, resized.is_inside, y,
                     emit_cast(node, emit_float_table(node, (Shape){0}, &outside), element));
}

#define OLD_MODE {"mode", ONNX_STRING, .choices = "nearest,linear,bilinear"}
#define RESIZE_RULES(transformation)                                                               \
  {"mode", ONNX_STRING, .choices = "nearest,linear,cubic"},                                        \
      {"coordinate_transformation_mode", ONNX_STRING,                                              \
       .choices = "half_pixel,pytorch_half_pixel,align_corners,asymmetric,"                        \
                  "tf_crop_and_resize," transformation},                                           \
      {"nearest_mode", ONNX_STRING, .choices = "round_prefer_floor,round_prefer_ceil,floor,ceil"}, \
      {"cubic_coeff_a", .kind = ONNX_FLOAT}, {"exclude_outside", .kind = ONNX_INT}, {              \
    "extrapolation_value", .kind = ONNX_FLOAT                                                      \
  }

const OnnxOperator onnx_resize_operators[] = {
    {"Resize", 2, 2, .import = import_resize, ACCEPTS(OLD_MODE)},
    {"Resize", 1, 4, .import = import_resize, .since = 11,
     ACCEPTS(RESIZE_RULES("tf_half_pixel_for_nn"))},
    {"Resize", 1, 4, .import = import_resize, .since = 18,
     ACCEPTS(
         RESIZE_RULES("half_pixel_symmetric"), {"antialias", .kind = ONNX_INT},
         {"axes", .kind = ONNX_INTS},
         {"keep_aspect_ratio_policy", ONNX_STRING, .choices = "stretch,not_larger,not_smaller"})},
    {"Upsample", 1, 1, .import = import_resize,
     ACCEPTS(OLD_MODE, {"scales", ONNX_FLOATS, .required = true})},
    {"Upsample", 2, 2, .import = import_resize, .since = 9, ACCEPTS(OLD_MODE)},
    {0},
};
