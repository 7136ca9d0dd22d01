// Convolutions and pools. What ONNX leaves to auto_pad and output_shape becomes explicit pads.
#include "onnx/ops/window.h"

#include "onnx/emit.h"
#include "onnx/operators.h"
#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

IntList sizes_attribute(OnnxNode *node, const char *name, int count, int64_t least) {
  IntList given = onnx_ints(node, name);
  if (given.count && given.count != count)
    onnx_fail(node, "%s must have %d values, not %d", name, count, given.count);
  for (int i = 0; i < given.count; i++)
    if (given.items[i] < least || given.items[i] > MAX_ELEMENTS)
      onnx_fail(node, "%s has the value %" PRId64 ", which is out of range", name, given.items[i]);
  return given.count && !node->failed ? given : int_repeated(node->arena, least, count);
}

static bool all_equal(IntList values, int64_t value) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i] != value)
      return false;
  return true;
}

static MlirAttribute unless_all(const OnnxNode *node, IntList values, int64_t usual) {
  return all_equal(values, usual) ? NO_ATTRIBUTE : required_ints(node, values);
}

int spatial_rank_of_input(OnnxNode *node) {
  Shape input = value_shape(onnx_input(node, 0));
  if (input.rank >= 3)
    return input.rank - 2;
  onnx_fail(node, "the input needs a batch, channels and a spatial dimension, but is %s",
            shape_text(node->arena, input));
  return 0;
}

static IntList kernel_sizes(OnnxNode *node, int rank) {
  IntList kernel = sizes_attribute(node, "kernel_shape", rank, 1);
  bool is_given = onnx_ints(node, "kernel_shape").count > 0;
  if (!onnx_input(node, 1).ptr) {
    if (!is_given)
      onnx_fail(node, "kernel_shape is empty");
    return kernel;
  }
  Shape weight = value_shape(onnx_input(node, 1));
  if (weight.rank != 2 + rank)
    onnx_fail(node, "the weight %s must have the input's %d dimensions",
              shape_text(node->arena, weight), 2 + rank);
  for (int i = 0; i < rank && !node->failed; i++) {
    if (is_given && kernel.items[i] != weight.dims[2 + i])
      onnx_fail(node, "kernel_shape %s does not match the weight %s",
                int_list_text(node->arena, kernel), shape_text(node->arena, weight));
    kernel.items[i] = weight.dims[2 + i];
  }
  return kernel;
}

static bool has_auto_pad(const OnnxNode *node) {
  return strcmp(onnx_string(node, "auto_pad", "NOTSET"), "NOTSET") != 0;
}

static WindowAttributes read_window(OnnxNode *node) {
  int rank = spatial_rank_of_input(node);
  WindowAttributes window = {.rank = rank, .input = value_shape(onnx_input(node, 0))};
  window.kernel = kernel_sizes(node, rank);
  window.strides = sizes_attribute(node, "strides", rank, 1);
  window.dilations = sizes_attribute(node, "dilations", rank, 1);
  window.pads = sizes_attribute(node, "pads", 2 * rank, 0);
  window.pads_to_same = has_auto_pad(node) && !onnx_string_is(node, "auto_pad", "VALID");
  if (has_auto_pad(node) && !all_equal(window.pads, 0))
    onnx_fail(node, "it has both auto_pad and pads");
  return window;
}

int64_t window_reach(OnnxNode *node, const WindowAttributes *window, int axis, int64_t count) {
  int64_t travel, width;
  if (checked_mul(count - 1, window->strides.items[axis], &travel) && travel <= MAX_ELEMENTS &&
      checked_mul(window->kernel.items[axis] - 1, window->dilations.items[axis], &width) &&
      width <= MAX_ELEMENTS)
    return travel + width + 1;
  onnx_fail(node, "its windows span more than 2^40 elements");
  return 0;
}

// The odd element goes to the end with SAME_UPPER, and otherwise to the start.
static void share_padding(const OnnxNode *node, WindowAttributes *window, int axis, int64_t total) {
  int64_t half = total / 2;
  int64_t low = onnx_string_is(node, "auto_pad", "SAME_UPPER") ? half : total - half;
  window->pads.items[axis] = low;
  window->pads.items[window->rank + axis] = total - low;
}

WindowAttributes sliding_window_of(OnnxNode *node) {
  WindowAttributes window = read_window(node);
  for (int i = 0; window.pads_to_same && i < window.rank; i++) {
    int64_t size = window.input.dims[2 + i];
    int64_t needed = window_reach(node, &window, i, ceil_div(size, window.strides.items[i]));
    share_padding(node, &window, i, max_i64(needed - size, 0));
  }
  return window;
}

#define WINDOW_VALUES(node, window)                                                                \
  {"strides", unless_all(node, (window).strides, 1)},                                              \
      {"dilations", unless_all(node, (window).dilations, 1)}, {                                    \
    "pads", unless_all(node, (window).pads, 0)                                                     \
  }

static MlirAttribute group_attribute(const OnnxNode *node) {
  int64_t groups = onnx_int(node, "group", 1);
  return groups == 1 ? NO_ATTRIBUTE : int_attribute(node->b.context, groups);
}

static MlirValue convolve(OnnxNode *node, const WindowAttributes *window, IntList output_padding) {
  MlirValue y = EMIT(node, node->op->graph_op, OPERANDS(onnx_input(node, 0), onnx_input(node, 1)),
                     ATTRIBUTES(WINDOW_VALUES(node, *window), {"group", group_attribute(node)},
                                {"output_padding", unless_all(node, output_padding, 0)}));
  MlirValue bias = onnx_input(node, 2);
  return bias.ptr ? emit_binary(node, "graph.add", y, emit_per_channel(node, bias, y, "bias")) : y;
}

static MlirValue import_conv(OnnxNode *node) {
  WindowAttributes window = sliding_window_of(node);
  return convolve(node, &window, (IntList){0});
}

static MlirValue import_conv_integer(OnnxNode *node) {
  WindowAttributes window = sliding_window_of(node);
  ValueList operands = integer_product_operands(node);
  return EMIT(node, "graph.conv_integer", OPERAND_LIST(operands),
              ATTRIBUTES(WINDOW_VALUES(node, window), {"group", group_attribute(node)}));
}

// The spatial sizes that a ConvTranspose asks for; none when its pads decide them.
static IntList wanted_sizes(OnnxNode *node, const WindowAttributes *window) {
  int count = onnx_ints(node, "output_shape").count;
  // Some exporters put the batch and the channels first.
  int skipped = count == 2 + window->rank ? 2 : 0;
  IntList given = sizes_attribute(node, "output_shape", skipped + window->rank, 0), sizes = {0};
  for (int i = 0; (count || window->pads_to_same) && i < window->rank; i++) {
    int64_t size = given.items[skipped + i];
    if (!count && !checked_mul(window->input.dims[2 + i], window->strides.items[i], &size))
      size = MAX_ELEMENTS + 1;
    VEC_PUSH(node->arena, &sizes, min_i64(size, MAX_ELEMENTS + 1));
  }
  return sizes;
}

static MlirValue import_conv_transpose(OnnxNode *node) {
  WindowAttributes window = read_window(node);
  IntList extra = sizes_attribute(node, "output_padding", window.rank, 0);
  IntList wanted = wanted_sizes(node, &window);
  for (int i = 0; i < wanted.count; i++) {
    int64_t whole = window_reach(node, &window, i, window.input.dims[2 + i]) + extra.items[i];
    share_padding(node, &window, i, max_i64(whole - wanted.items[i], 0));
    // ONNX has no negative pads. A larger output grows at its end, as it does in ONNX Runtime.
    extra.items[i] += max_i64(wanted.items[i] - whole, 0);
  }
  return convolve(node, &window, extra);
}

MlirValue emit_pool(OnnxNode *node, MlirValue x) {
  WindowAttributes window = sliding_window_of(node);
  // With auto_pad, ONNX's formulas give the same size with and without ceil_mode.
  bool rounds_up = onnx_int(node, "ceil_mode", 0) && !has_auto_pad(node);
  bool counts_padding = onnx_int(node, "count_include_pad", 0) != 0;
  return EMIT(node, node->op->graph_op, OPERANDS(x),
              ATTRIBUTES({"kernel_shape", required_ints(node, window.kernel)},
                         WINDOW_VALUES(node, window), {"ceil_mode", optional_flag(node, rounds_up)},
                         {"count_include_pad", optional_flag(node, counts_padding)}));
}

static MlirValue import_pool(OnnxNode *node) { return emit_pool(node, onnx_input(node, 0)); }

static MlirValue import_global_pool(OnnxNode *node) {
  IntList axes = int_range(node->arena, 2, 2 + spatial_rank_of_input(node));
  return emit_reduce(node, node->op->graph_op, onnx_input(node, 0), axes, true);
}

const OnnxOperator onnx_window_operators[] = {
    {"AveragePool", 1, 1, .import = import_pool, .graph_op = "graph.average_pool",
     ACCEPTS(POOL_RULES, {"count_include_pad", .kind = ONNX_INT})},
    {"Conv", 2, 3, .import = import_conv, .accumulates = true, .graph_op = "graph.conv",
     ACCEPTS(CONV_RULES)},
    {"ConvInteger", 2, 4, .import = import_conv_integer, ACCEPTS(CONV_RULES)},
    {"ConvTranspose", 2, 3, .import = import_conv_transpose, .accumulates = true,
     .graph_op = "graph.conv_transpose",
     ACCEPTS(CONV_RULES, {"output_padding", .kind = ONNX_INTS},
             {"output_shape", .kind = ONNX_INTS})},
    {"GlobalAveragePool", 1, 1, .import = import_global_pool, .graph_op = "graph.reduce_mean"},
    {"GlobalMaxPool", 1, 1, .import = import_global_pool, .graph_op = "graph.reduce_max"},
    {0},
};
