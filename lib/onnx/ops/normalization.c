// The normalisations.
#include "onnx/compose.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
  MlirValue mean, centred, variance;
} Moments;

static MlirValue mean_square(OnnxNode *node, MlirValue x, IntList axes) {
  return emit_reduce(node, "graph.reduce_mean", emit_mul(node, x, x), axes, true);
}

// The variance is taken of the centred elements, so that a large mean does not cancel it.
static Moments moments_of(OnnxNode *node, MlirValue x, IntList axes) {
  require_floats(node, x, "input");
  Moments moments = {.mean = emit_reduce(node, "graph.reduce_mean", x, axes, true)};
  moments.centred = emit_sub(node, x, moments.mean);
  moments.variance = mean_square(node, moments.centred, axes);
  return moments;
}

static MlirValue deviation_of(OnnxNode *node, MlirValue variance, double usual_epsilon) {
  double epsilon = onnx_float(node, "epsilon", usual_epsilon);
  return emit_unary(node, "graph.sqrt", emit_with_number(node, "graph.add", variance, epsilon));
}

static MlirValue reciprocal_of(OnnxNode *node, MlirValue x) {
  return emit_div(node, emit_number(node, x, 1), x);
}

// Parameters may have other float types than what they apply to.
static MlirValue in_type_of(OnnxNode *node, MlirValue x, MlirValue like) {
  return !node->failed && x.ptr && mlirTypeIsAFloat(value_element(x))
             ? emit_cast(node, x, value_element(like))
             : x;
}

//===--- Over the last dimensions ---===//

typedef struct {
  MlirValue y, mean, factor;
} Normalized;

// `bias` may be null. Halves are computed, and y is left, in float32.
static Normalized normalize_layer(OnnxNode *node, MlirValue x, MlirValue scale, MlirValue bias,
                                  bool centres, double usual_epsilon) {
  require_floats(node, x, "input");
  if (node->failed)
    return (Normalized){0};
  int rank = value_shape(x).rank;
  IntList axes = int_range(node->arena, onnx_axis(node, onnx_int(node, "axis", -1), rank), rank);
  x = emit_cast(node, x, type_widened(value_element(x)));
  Moments moments = centres ? moments_of(node, x, axes)
                            : (Moments){.centred = x, .variance = mean_square(node, x, axes)};
  MlirValue factor = reciprocal_of(node, deviation_of(node, moments.variance, usual_epsilon));
  require_broadcasts_to(node, scale, x, "scale");
  require_broadcasts_to(node, bias, x, "bias");
  MlirValue y = emit_mul(node, moments.centred, factor);
  y = emit_mul(node, y, in_type_of(node, scale, x));
  return (Normalized){emit_biased(node, y, in_type_of(node, bias, x)), moments.mean, factor};
}

static MlirValue in_stash_type(OnnxNode *node, MlirValue x) {
  NpucElementType code = (NpucElementType)onnx_int(node, "stash_type", NPUC_FLOAT32);
  return emit_cast(node, x, element_from_code(node->b.context, code));
}

static MlirValue import_layer_normalization(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Normalized n = normalize_layer(node, x, onnx_input(node, 1), onnx_input(node, 2), true, 1e-5);
  onnx_set_output(node, 1, in_stash_type(node, n.mean));
  onnx_set_output(node, 2, in_stash_type(node, n.factor));
  return in_type_of(node, n.y, x);
}

static MlirValue import_rms_normalization(OnnxNode *node) {
  MlirValue scale = onnx_input(node, 1);
  require_floats(node, scale, "scale");
  Normalized n = normalize_layer(node, onnx_input(node, 0), scale, NO_VALUE, false, 1e-5);
  onnx_set_output(node, 1, in_stash_type(node, n.factor));
  return in_type_of(node, n.y, scale);
}

// ONNX Runtime's: the normalisation of input + skip + bias, which is an output too.
static MlirValue import_skip(OnnxNode *node, bool centres) {
  MlirValue x = onnx_input(node, 0), skip = onnx_input(node, 1);
  MlirValue bias = onnx_input(node, centres ? 4 : 3);
  require_broadcasts_to(node, skip, x, "skip");
  require_broadcasts_to(node, bias, x, "bias");
  MlirValue wide = emit_cast(node, x, type_widened(value_element(x)));
  MlirValue sum = emit_add(node, wide, in_type_of(node, skip, wide));
  sum = emit_biased(node, sum, in_type_of(node, bias, wide));
  Normalized n = normalize_layer(node, sum, onnx_input(node, 2),
                                 centres ? onnx_input(node, 3) : NO_VALUE, centres, 1e-12);
  MlirValue mean = centres ? n.mean : emit_filled(node, wide, shape_or_scalar(n.factor), 0);
  onnx_set_output(node, 1, in_stash_type(node, mean));
  onnx_set_output(node, 2, in_stash_type(node, n.factor));
  onnx_set_output(node, 3, in_type_of(node, sum, x));
  return in_type_of(node, n.y, x);
}

static MlirValue import_skip_layer(OnnxNode *node) { return import_skip(node, true); }
static MlirValue import_skip_simplified(OnnxNode *node) { return import_skip(node, false); }

//===--- With parameters for each channel ---===//

static MlirValue channel_input(OnnxNode *node, int position, MlirValue like, const char *role) {
  return emit_per_channel(node, in_type_of(node, onnx_input(node, position), like), like, role);
}

// With the inputs 1 and 2 as the scale and the bias.
static MlirValue normalize_channels(OnnxNode *node, Moments moments) {
  MlirValue scale = channel_input(node, 1, moments.centred, "scale");
  MlirValue bias = channel_input(node, 2, moments.centred, "bias");
  scale = emit_div(node, scale, deviation_of(node, moments.variance, 1e-5));
  return emit_add(node, emit_mul(node, moments.centred, scale), bias);
}

static MlirValue import_instance_normalization(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  return normalize_channels(node,
                            moments_of(node, x, int_range(node->arena, 2, value_shape(x).rank)));
}

// Before opset 21, the scale and the bias have an element for each group.
static MlirValue import_group_normalization(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  int64_t groups = onnx_int(node, "num_groups", 0);
  if (shape.rank < 2 || groups < 1 || shape.dims[1] % groups)
    return onnx_fail(node, "the channels of %s do not divide into %" PRId64 " groups",
                     shape_text(node->arena, shape), groups);
  int64_t members = shape.dims[1] / groups;
  x = emit_reshape(node, x,
                   SIZES(shape.dims[0], groups, members, flattened_shape(shape, 2).dims[1]));
  Moments moments = moments_of(node, x, int_range(node->arena, 2, 4));
  Shape each = SIZES(groups, node->opset < 21 ? 1 : members, 1);
  MlirValue parameters[2];
  for (int i = 0; i < COUNT_OF(parameters); i++) {
    MlirValue given = onnx_input(node, 1 + i);
    require_sizes(node, given, SIZES(shape_elements(each)), i ? "bias" : "scale");
    parameters[i] = emit_reshape(node, given, each);
  }
  MlirValue scale = emit_div(node, parameters[0], deviation_of(node, moments.variance, 1e-5));
  MlirValue y = emit_add(node, emit_mul(node, moments.centred, scale), parameters[1]);
  return emit_reshape(node, y, shape);
}

static MlirValue train_batch_normalization(OnnxNode *node, MlirValue x) {
  IntList axes = int_range(node->arena, 1, shape_or_scalar(x).rank);
  if (!axes.count)
    return onnx_fail(node, "a scalar has no channels");
  axes.items[0] = 0;
  Moments moments = moments_of(node, x, axes);
  double momentum = onnx_float(node, "momentum", 0.9);
  for (int i = 0; i < 2; i++) {
    MlirValue given = onnx_input(node, 3 + i);
    MlirValue old = channel_input(node, 3 + i, x, i ? "variance" : "mean");
    old = emit_scale(node, old, momentum);
    MlirValue running =
        emit_add(node, old, emit_scale(node, i ? moments.variance : moments.mean, 1 - momentum));
    running = emit_reshape(node, running, value_shape(given));
    onnx_set_output(node, 1 + i, in_type_of(node, running, given));
  }
  return normalize_channels(node, moments);
}

static MlirValue import_batch_normalization(OnnxNode *node) {
  MlirValue given = onnx_input(node, 0), *operands = node->inputs.items;
  MlirValue x = emit_cast(node, given, type_widened(value_element(given)));
  Shape shape = value_shape(given);
  bool has_statistics = onnx_has_output(node, 1) || onnx_has_output(node, 2);
  bool trains = node->opset < 14 ? has_statistics : onnx_int(node, "training_mode", 0) != 0;
  if (has_statistics && !trains)
    return onnx_fail(node, "it has the outputs of training, but no training_mode");
  // A vector is a batch with one channel. Without `spatial`, each element is a channel.
  bool is_spatial = onnx_int(node, "spatial", 1) != 0;
  if (shape.rank == 1 || !is_spatial)
    x = emit_reshape(node, x, flattened_shape(shape, 1));
  if (trains && !is_spatial)
    return onnx_fail(node, "training with spatial=0 is not supported");
  if (trains)
    return in_type_of(node, emit_reshape(node, train_batch_normalization(node, x), shape), given);
  operands[0] = x;
  for (int i = 1; i < node->inputs.count; i++) {
    if (!is_spatial)
      operands[i] = emit_reshape(node, operands[i], SIZES(-1));
    operands[i] = in_type_of(node, operands[i], x);
  }
  return in_type_of(node, emit_reshape(node, import_directly(node), shape), given);
}

//===--- Without parameters ---===//

static MlirValue import_mean_variance_normalization(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  int rank = value_shape(x).rank;
  Shape usual = SIZES(0, 2, 3);
  IntList axes = onnx_attribute(node, "axes") ? onnx_ints(node, "axes") : shape_list(&usual);
  axes = axes.count ? onnx_axes(node, axes, rank) : int_range(node->arena, 0, rank);
  Moments moments = moments_of(node, x, axes);
  MlirValue deviation = emit_unary(node, "graph.sqrt", moments.variance);
  return emit_div(
      node, moments.centred,
      emit_with_number(node, "graph.add", deviation, onnx_float(node, "epsilon", 1e-9)));
}

static MlirValue one_unless(OnnxNode *node, MlirValue condition, MlirValue x) {
  return emit_select(node, condition, x, emit_number(node, x, 1));
}

// The elements are first divided by the largest, so that no square overflows or vanishes.
static MlirValue import_lp_normalization(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  require_floats(node, x, "input");
  int axis = onnx_axis(node, onnx_int(node, "axis", -1), value_shape(x).rank);
  IntList axes = int_range(node->arena, axis, axis + 1);
  MlirValue peak =
      emit_reduce(node, "graph.reduce_max", emit_unary(node, "graph.abs", x), axes, true);
  MlirValue is_zero = emit_with_number(node, "graph.equal", peak, 0);
  MlirValue is_not_zero = emit_unary(node, "graph.not", is_zero);
  MlirValue is_finite = emit_with_number(node, "graph.less", peak, INFINITY);
  x = emit_div(node, x, one_unless(node, emit_both(node, is_not_zero, is_finite), peak));
  bool squares = onnx_int(node, "p", 2) == 2;
  MlirValue terms = squares ? emit_mul(node, x, x) : emit_unary(node, "graph.abs", x);
  MlirValue norm = emit_reduce(node, "graph.reduce_sum", terms, axes, true);
  return emit_div(
      node, x,
      one_unless(node, is_not_zero, squares ? emit_unary(node, "graph.sqrt", norm) : norm));
}

// The mean of the squares around a channel is a pool, with the channels as a spatial dimension.
static MlirValue import_lrn(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  int64_t size = onnx_int(node, "size", 0);
  if (shape.rank < 2 || size < 1)
    return onnx_fail(node, "it needs channels and a positive size, but has %s and %" PRId64,
                     shape_text(node->arena, shape), size);
  if (!shape_elements(shape))
    return x;
  Shape kernel = SIZES(size, 1), pads = SIZES((size - 1) / 2, 0, size / 2, 0);
  MlirValue squares =
      emit_reshape(node, emit_mul(node, x, x),
                   SIZES(shape.dims[0], 1, shape.dims[1], flattened_shape(shape, 2).dims[1]));
  MlirValue mean = EMIT(node, "graph.average_pool", OPERANDS(squares),
                        ATTRIBUTES({"kernel_shape", required_ints(node, shape_list(&kernel))},
                                   {"pads", required_ints(node, shape_list(&pads))},
                                   {"count_include_pad", optional_flag(node, true)}));
  MlirValue base =
      emit_scale(node, emit_reshape(node, mean, shape), onnx_float(node, "alpha", 1e-4));
  base = emit_with_number(node, "graph.add", base, onnx_float(node, "bias", 1));
  return emit_div(node, x,
                  emit_with_number(node, "graph.pow", base, onnx_float(node, "beta", 0.75)));
}

#define EPSILON {"epsilon", .kind = ONNX_FLOAT}
#define STASH_TYPE {"stash_type", .kind = ONNX_ELEMENT_TYPE}
#define LAYER_RULES                                                                                \
  EPSILON, STASH_TYPE, { "axis", .kind = ONNX_INT }

const OnnxOperator onnx_normalization_operators[] = {
    {"BatchNormalization", 5, 5, .import = import_batch_normalization,
     .graph_op = "graph.batch_norm", .further_outputs = 2,
     ACCEPTS(EPSILON, {"momentum", .kind = ONNX_FLOAT}, {"spatial", ONNX_INT, .choices = "0,1"},
             {"training_mode", ONNX_INT, .choices = "0,1"})},
    {"GroupNormalization", 3, 3, .import = import_group_normalization, .accumulates = true,
     ACCEPTS(EPSILON, STASH_TYPE, {"num_groups", ONNX_INT, .required = true})},
    {"InstanceNormalization", 3, 3, .import = import_instance_normalization, .accumulates = true,
     ACCEPTS(EPSILON)},
    {"LayerNormalization", 2, 3, .import = import_layer_normalization, .further_outputs = 2,
     ACCEPTS(LAYER_RULES)},
    {"LpNormalization", 1, 1, .import = import_lp_normalization, .accumulates = true,
     ACCEPTS({"axis", .kind = ONNX_INT}, {"p", ONNX_INT, .choices = "1,2"})},
    {"LRN", 1, 1, .import = import_lrn, .accumulates = true,
     ACCEPTS({"alpha", .kind = ONNX_FLOAT}, {"beta", .kind = ONNX_FLOAT},
             {"bias", .kind = ONNX_FLOAT}, {"size", ONNX_INT, .required = true})},
    {"MeanVarianceNormalization", 1, 1, .import = import_mean_variance_normalization,
     .accumulates = true, ACCEPTS(EPSILON, {"axes", .kind = ONNX_INTS})},
    {"RMSNormalization", 2, 2, .import = import_rms_normalization, ACCEPTS(LAYER_RULES)},
    // ONNX Runtime's optimiser writes this one in ONNX's own domain.
    {"SimplifiedLayerNormalization", 2, 2, .import = import_rms_normalization, .further_outputs = 1,
     ACCEPTS(LAYER_RULES)},
    {"SkipLayerNormalization", 3, 5, .import = import_skip_layer, .domain = "com.microsoft",
     .further_outputs = 3, ACCEPTS(EPSILON)},
    {"SkipSimplifiedLayerNormalization", 3, 4, .import = import_skip_simplified,
     .domain = "com.microsoft", .further_outputs = 3, ACCEPTS(EPSILON)},
    {0},
};
