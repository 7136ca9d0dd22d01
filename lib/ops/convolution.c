// Convolutions. Tensors are batch x channels x spatial dimensions.
#include "ops/quantized.h"

#include <inttypes.h>

// Checks what both kinds ask of their operands, and returns the number of groups.
static int64_t check_operands(Node *node) {
  Shape input = node_shape(node, 0), weight = node_shape(node, 1);
  int64_t groups = node_int(node, "group", 1);
  if (spatial_rank(node) && weight.rank != input.rank)
    node_refuse(node, "needs a weight with the input's %d dimensions, not %s", input.rank,
                shape_text(node->arena, weight));
  if (groups < 1 || groups > MAX_ELEMENTS)
    node_refuse(node, "'group' is %" PRId64 ", outside [1, 2^40]", groups);
  else if (input.dims[1] % groups)
    node_refuse(node, "cannot divide %" PRId64 " input channels into %" PRId64 " groups",
                input.dims[1], groups);
  return groups;
}

static MlirType conv_type(Node *node, MlirType element) {
  Shape input = node_shape(node, 0), weight = node_shape(node, 1);
  int64_t groups = check_operands(node);
  if (node->problem)
    return NO_TYPE;
  if (weight.dims[1] != input.dims[1] / groups)
    return node_refuse(node,
                       "has %" PRId64 " input channels in each group, but its weight, %s, is for "
                       "%" PRId64,
                       input.dims[1] / groups, shape_text(node->arena, weight), weight.dims[1]);
  if (weight.dims[0] % groups)
    return node_refuse(node, "cannot divide %" PRId64 " output channels into %" PRId64 " groups",
                       weight.dims[0], groups);
  Window window = sliding_window(node, weight.dims + 2);
  return tensor_type(window_result_shape(&window, input.dims[0], weight.dims[0]), element);
}

static MlirType infer_conv(Node *node) {
  node_require_same_elements(node, 0);
  return conv_type(node, node_element(node, 0));
}

// The input has one zero point, and the weight may have one for each output channel.
static const Factor input_factor = {.operand = 0, .summed = ~0U};
static const Factor weight_factor = {.operand = 1, .summed = ~1U};

static MlirType infer_conv_integer(Node *node) {
  node_check_factor(node, input_factor);
  node_check_factor(node, weight_factor);
  return conv_type(node, mlirIntegerTypeGet(node->context, 32));
}

static MlirType infer_conv_widening(Node *node) { return conv_type(node, node_widening_sum(node)); }

static MlirType infer_conv_transpose(Node *node) {
  node_require_same_elements(node, 0);
  Shape input = node_shape(node, 0), weight = node_shape(node, 1);
  int64_t groups = check_operands(node);
  if (node->problem)
    return NO_TYPE;
  if (weight.dims[0] != input.dims[1])
    return node_refuse(node, "has %" PRId64 " input channels, but its weight, %s, is for %" PRId64,
                       input.dims[1], shape_text(node->arena, weight), weight.dims[0]);
  if (weight.dims[1] > MAX_ELEMENTS / groups)
    return node_refuse(node, "would give more than 2^40 channels");
  Window window = transposed_window(node, weight.dims + 2);
  return tensor_type(window_result_shape(&window, input.dims[0], weight.dims[1] * groups),
                     node_element(node, 0));
}

typedef struct {
  Stage *stage;
  Reduction reduction;
  Index input_channel;
  Index input_in_group, output_in_group;
  Index *weight_at; // with its spatial indices set
} Convolution;

static Convolution begin_convolution(Formula *f, const Window *window) {
  Node *node = f->node;
  int rank = 2 + window->rank;
  int64_t groups = node_int(node, "group", 1), inputs = node_shape(node, 0).dims[1] / groups;
  Convolution conv = {.reduction = {.reducer = "add"}};
  reduction_add_window(node->arena, &conv.reduction, window);
  reduction_add_axis(&conv.reduction, "ci", inputs);
  Stage *s = conv.stage = stage_for_result(f, image_axis_names(node->arena, rank), &conv.reduction);

  int64_t outputs = s->shape.dims[1] / groups;
  Index group = groups == 1 ? index_constant(0) : index_floordiv(s->indices, s->at[1], outputs);
  conv.output_in_group = groups == 1 ? s->at[1] : index_mod(s->indices, s->at[1], outputs);
  conv.input_in_group = conv.reduction.at[window->rank];
  conv.input_channel = index_scale_add(s->indices, group, inputs, conv.input_in_group);
  conv.weight_at = ARENA_NEW(node->arena, Index, rank);
  for (int i = 0; i < window->rank; i++)
    conv.weight_at[2 + i] = conv.reduction.at[i];
  return conv;
}

static void finish_convolution(Formula *f, const Convolution *conv, Index *input_at) {
  Stage *s = conv->stage;
  input_at[1] = conv->input_channel;
  MlirValue x = stage_read(s, f->operands[0], input_at);
  MlirValue w = stage_read(s, f->operands[1], conv->weight_at);
  stage_finish(s, ir_mul(s->b, x, w));
}

static void lower_conv(Formula *f) {
  formula_widen(f);
  Shape weight = node_shape(f->node, 1);
  Window window = sliding_window(f->node, weight.dims + 2);
  Convolution conv = begin_convolution(f, &window);
  conv.weight_at[0] = conv.stage->at[1];
  conv.weight_at[1] = conv.input_in_group;
  finish_convolution(f, &conv, stage_window_taps(conv.stage, &window, &conv.reduction));
}

static void lower_conv_integer(Formula *f) {
  Shape weight = node_shape(f->node, 1);
  Window window = sliding_window(f->node, weight.dims + 2);
  Convolution conv = begin_convolution(f, &window);
  Stage *s = conv.stage;
  conv.weight_at[0] = s->at[1];
  conv.weight_at[1] = conv.input_in_group;
  Index *input_at = stage_window_taps(s, &window, &conv.reduction);
  input_at[1] = conv.input_channel;
  MlirValue x = stage_read_factor(f, s, input_factor, input_at);
  MlirValue w = stage_read_factor(f, s, weight_factor, conv.weight_at);
  stage_finish(s, ir_mul(s->b, x, w));
}

static void lower_conv_widening(Formula *f) {
  (mlirTypeIsAF32(element_of(f->result_type)) ? lower_conv : lower_conv_integer)(f);
}

// An output gathers from each input whose window has a tap on it.
static void lower_conv_transpose(Formula *f) {
  formula_widen(f);
  Shape weight = node_shape(f->node, 1);
  Window window = transposed_window(f->node, weight.dims + 2);
  Convolution conv = begin_convolution(f, &window);
  Stage *s = conv.stage;
  IndexContext *context = s->indices;
  conv.weight_at[0] = conv.input_channel;
  conv.weight_at[1] = conv.output_in_group;
  Index *input_at = indices_copy(s, s->at, s->shape.rank);
  for (int i = 0; i < window.rank; i++) {
    WindowAxis axis = window.axes[i];
    Index tap = index_scale(context, conv.reduction.at[i], axis.dilation);
    Index start = index_offset(context, index_sub(context, s->at[2 + i], tap), axis.low);
    input_at[2 + i] = index_floordiv(context, start, axis.stride);
    stage_skip_unless(s, input_at[2 + i]);
    stage_skip_unless(s, index_below(context, input_at[2 + i], axis.input));
    stage_skip_unless(s, index_below(context, index_mod(context, start, axis.stride), 1));
  }
  finish_convolution(f, &conv, input_at);
}

static Window overlap_window(Node *node) {
  return transposed_window(node, node_sizes(node, "kernel_shape", spatial_rank(node), 1, 1).items);
}

static MlirType infer_overlap_add(Node *node) {
  Window window = overlap_window(node);
  Shape input = node_shape(node, 0);
  for (int i = 0; i < window.rank && !node->problem; i++) {
    if (input.dims[1] % window.axes[i].size)
      node_refuse(node, "needs as many channels for each tap of its window");
    input.dims[1] /= window.axes[i].size;
  }
  if (!node->problem && overlapping_windows(&window) > MOST_OVERLAPS)
    node_refuse(node, "has more than %d windows on one element", MOST_OVERLAPS);
  if (node->problem)
    return NO_TYPE;
  return tensor_type(window_result_shape(&window, input.dims[0], input.dims[1]),
                     node_element(node, 0));
}

static void lower_overlap_add(Formula *f) {
  formula_widen(f);
  Window window = overlap_window(f->node);
  Stage *s = stage_for_result(f, image_axis_names(f->node->arena, 2 + window.rank), NULL);
  IndexContext *context = s->indices;
  MlirValue sum = NO_VALUE;
  for (int term = 0; term < (int)overlapping_windows(&window); term++) {
    Index *at = indices_copy(s, s->at, s->shape.rank), taps = index_constant(0);
    IndexList conditions = {0};
    int64_t rest = term;
    for (int i = 0; i < window.rank; i++) {
      WindowAxis axis = window.axes[i];
      int64_t count = overlaps_along(axis), back = rest % count;
      rest /= count;
      Index position = index_offset(context, s->at[2 + i], axis.low);
      Index last = count == axis.input ? index_constant(axis.input - 1)
                                       : index_floordiv(context, position, axis.stride);
      at[2 + i] = index_offset(context, last, -back);
      Index tap = count == axis.input
                      ? index_scale_add(context, at[2 + i], -axis.stride, position)
                      : index_offset(context, index_mod(context, position, axis.stride),
                                     back * axis.stride);
      conditions_add_range(context, &conditions, at[2 + i], axis.input);
      conditions_add_range(context, &conditions, tap, axis.size);
      taps = index_scale_add(context, taps, axis.size, tap);
    }
    at[1] = index_scale_add(context, taps, s->shape.dims[1], s->at[1]);
    MlirValue x = stage_read_if(s, f->operands[0], at, conditions, NO_VALUE);
    sum = sum.ptr ? ir_add(s->b, sum, x) : x;
  }
  stage_finish(s, sum.ptr ? sum : ir_constant(s->b, scalar_type(element_of(f->result_type)), 0));
}

#define GROUP_ATTRIBUTE_DEF                                                                        \
  {"group", ATTRIBUTE_INT, true, "How many groups the channels are divided into; 1 by default."}

static const GraphOp ops[] = {
    {OPERATOR("conv",
              .summary = "Convolves an input of N x C x spatial dimensions with a weight of M x "
                         "C/group x window. A bias is a `graph.add`.",
              .example = "%y = graph.conv %x, %w {strides = [2, 2], pads = [3, 3, 3, 3]}\n"
                         "    : tensor<1x3x224x224xf32>, tensor<64x3x7x7xf32>",
              .operands = "input weight",
              ATTRIBUTE_DEFS(WINDOW_ATTRIBUTE_DEFS, GROUP_ATTRIBUTE_DEF)),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .infer = infer_conv,
     .lower = lower_conv},
    {OPERATOR("conv_integer",
              .summary =
                  "`graph.conv` of 8-bit operands less their zero points, summed in i32. "
                  "The weight may have a zero point for each output channel. Padding adds nothing.",
              .example = "%y = graph.conv_integer %x, %w, %zero {pads = [1, 1, 1, 1]}\n"
                         "    : tensor<1x3x8x8xui8>, tensor<16x3x3x3xi8>, tensor<ui8>",
              .operands = "input weight input_zero_point? weight_zero_point?",
              ATTRIBUTE_DEFS(WINDOW_ATTRIBUTE_DEFS, GROUP_ATTRIBUTE_DEF)),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .infer = infer_conv_integer,
     .lower = lower_conv_integer},
    {OPERATOR("conv_widening",
              .summary = "`graph.conv` of operands that have i8, ui8 or i16, summed in i32; or "
                         "f16, bf16 or f32, summed in f32.",
              .example = "%y = graph.conv_widening %x, %w {pads = [1, 1, 1, 1]}\n"
                         "    : tensor<1x4x8x8xi16>, tensor<16x4x3x3xi8>",
              .operands = "input weight",
              ATTRIBUTE_DEFS(WINDOW_ATTRIBUTE_DEFS, GROUP_ATTRIBUTE_DEF)),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .infer = infer_conv_widening,
     .lower = lower_conv_widening},
    {OPERATOR(
         "conv_transpose",
         .summary = "The transpose of a convolution, with a weight of C x M/group x window. "
                    "`pads` are taken off the result, and may be negative.",
         .example = "%y = graph.conv_transpose %x, %w {strides = [2, 2]}\n"
                    "    : tensor<1x16x8x8xf32>, tensor<16x4x2x2xf32>",
         .operands = "input weight",
         ATTRIBUTE_DEFS(WINDOW_ATTRIBUTE_DEFS, GROUP_ATTRIBUTE_DEF,
                        {"output_padding", ATTRIBUTE_INTS, true,
                         "More elements at the end of each spatial dimension; 0 by default."})),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .infer = infer_conv_transpose,
     .lower = lower_conv_transpose},
    {OPERATOR("overlap_add",
              .summary = "Spreads each position of the input over a window of the result, as "
                         "`graph.conv_transpose` does, and adds what overlaps. The input has the "
                         "result's channels once for each tap, in row-major order.",
              .example = "%y = graph.overlap_add %x {kernel_shape = [3, 3], strides = [2, 2]}\n"
                         "    : tensor<1x36x8x8xf32>",
              .operands = "input",
              ATTRIBUTE_DEFS(
                  {"kernel_shape", ATTRIBUTE_INTS, false, "The window's sizes."},
                  {"strides", ATTRIBUTE_INTS, true, "The step between windows; 1 by default."},
                  {"pads", ATTRIBUTE_INTS, true,
                   "What is taken off the result before each spatial dimension, then after each; 0 "
                   "by default."},
                  {"output_padding", ATTRIBUTE_INTS, true,
                   "More elements at the end of each spatial dimension; 0 by default."})),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .keeps_dimensions = true,
     .infer = infer_overlap_add, .lower = lower_overlap_add},
};

const OpTable convolution_ops = OP_TABLE(ops);
