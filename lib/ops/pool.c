// Pools. Tensors are batch x channels x spatial dimensions.
#include "ops/quantized.h"
#include "ops/scalar.h"

static Window pool_window(Node *node) {
  return sliding_window(node, node_sizes(node, "kernel_shape", spatial_rank(node), 1, 1).items);
}

static MlirType infer_pool(Node *node) {
  Shape input = node_shape(node, 0);
  Window window = pool_window(node);
  return tensor_type(window_result_shape(&window, input.dims[0], input.dims[1]),
                     node_element(node, 0));
}

static MlirType infer_sum_pool(Node *node) {
  MlirType own = infer_pool(node);
  return type_is_byte(element_of(own))
             ? tensor_type(shape_of(own), mlirIntegerTypeGet(node->context, 32))
             : own;
}

static Tensor pool(Formula *f, Stage *s, const Window *window, const Reduction *reduction) {
  return stage_finish(s, stage_read(s, f->operands[0], stage_window_taps(s, window, reduction)));
}

static void lower_max_pool(Formula *f) {
  Arena *arena = f->node->arena;
  Window window = pool_window(f->node);
  Reduction reduction = {.reducer = "max"};
  reduction_add_window(arena, &reduction, &window);
  pool(f, stage_for_result(f, image_axis_names(arena, 2 + window.rank), &reduction), &window,
       &reduction);
}

static void lower_sum_pool(Formula *f) {
  formula_widen(f);
  Arena *arena = f->node->arena;
  Window window = pool_window(f->node);
  Reduction reduction = {.reducer = "add"};
  reduction_add_window(arena, &reduction, &window);
  Stage *s = stage_for_result(f, image_axis_names(arena, 2 + window.rank), &reduction);
  MlirValue x = stage_read(s, f->operands[0], stage_window_taps(s, &window, &reduction));
  stage_finish(
      s, scalar_cast(s->b, x, type_widened(node_element(f->node, 0)), element_of(f->result_type)));
}

// How many taps of the window at `position` lie in [start, end), as an index. Null when all do.
static MlirValue count_taps(Stage *s, WindowAxis axis, Index position, int64_t start, int64_t end) {
  IndexContext *context = s->indices;
  Index first = index_offset(context, index_scale(context, position, axis.stride), -axis.low);
  Index before_start =
      index_floordiv(context, index_below(context, first, start + axis.dilation), axis.dilation);
  Index before_end =
      index_floordiv(context, index_below(context, first, end + axis.dilation), axis.dilation);
  if (index_range(before_start).high <= 0 && index_range(before_end).low >= axis.size)
    return NO_VALUE;
  MlirValue zero = ir_index(s->b, 0), size = ir_index(s->b, axis.size);
  MlirValue from = ir_max(s->b, ir_index_value(s->b, before_start), zero, false);
  MlirValue to = ir_min(s->b, ir_index_value(s->b, before_end), size, false);
  return ir_max(s->b, ir_sub(s->b, to, from), zero, false);
}

static MlirValue window_divisor(Stage *s, const Window *window, bool counts_padding,
                                MlirType type) {
  double whole = 1;
  MlirValue divisor = NO_VALUE;
  for (int i = 0; i < window->rank; i++) {
    WindowAxis axis = window->axes[i];
    MlirValue taps = count_taps(s, axis, s->at[2 + i], counts_padding ? -axis.low : 0,
                                axis.input + (counts_padding ? axis.high : 0));
    if (!taps.ptr) {
      whole *= (double)axis.size;
      continue;
    }
    taps = ir_convert(s->b, "arith.index_cast", taps, mlirIntegerTypeGet(s->b->context, 64));
    taps = ir_convert(s->b, "arith.sitofp", taps, type);
    divisor = divisor.ptr ? ir_mul(s->b, divisor, taps) : taps;
  }
  if (divisor.ptr && whole == 1)
    return divisor;
  MlirValue constant = ir_constant(s->b, type, whole);
  return divisor.ptr ? ir_mul(s->b, divisor, constant) : constant;
}

static void lower_average_pool(Formula *f) {
  formula_widen(f);
  Arena *arena = f->node->arena;
  Window window = pool_window(f->node);
  const char *const *names = image_axis_names(arena, 2 + window.rank);
  Reduction reduction = {.reducer = "add"};
  reduction_add_window(arena, &reduction, &window);
  Tensor sums =
      pool(f, stage_for_step(f, "sum", f->result_type, names, &reduction), &window, &reduction);

  Stage *s = stage_for_result(f, names, NULL);
  MlirType element = element_of(f->result_type);
  MlirValue sum = stage_read(s, sums, s->at);
  MlirValue count =
      window_divisor(s, &window, node_flag(f->node, "count_include_pad", false), element);
  stage_finish(s, scalar_divide(s->b, element, sum, count));
}

#define POOL_ATTRIBUTE_DEFS                                                                        \
  {"kernel_shape", ATTRIBUTE_INTS, false, "The size of the window."}, WINDOW_ATTRIBUTE_DEFS,       \
      {"ceil_mode", ATTRIBUTE_BOOL, true,                                                          \
       "Keep a last window that overhangs the end, if it starts before the input ends."}

static const GraphOp ops[] = {
    {OPERATOR("max_pool",
              .summary =
                  "The largest element of each window; NaN if any is. Padding takes no part.",
              .example = "%y = graph.max_pool %x {kernel_shape = [2, 2], strides = [2, 2]}\n"
                         "    : tensor<1x8x28x28xf32>",
              .operands = "input", ATTRIBUTE_DEFS(POOL_ATTRIBUTE_DEFS)),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .keeps_dimensions = true,
     .infer = infer_pool, .lower = lower_max_pool},
    {OPERATOR("average_pool", .summary = "The mean of each window.",
              .example = "%y = graph.average_pool %x {kernel_shape = [3, 3], pads = [1, 1, 1, 1]}\n"
                         "    : tensor<1x8x28x28xf32>",
              .operands = "input",
              ATTRIBUTE_DEFS(POOL_ATTRIBUTE_DEFS,
                             {"count_include_pad", ATTRIBUTE_BOOL, true,
                              "Count the padding as zeros instead of leaving it out."})),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_FLOATS, .keeps_dimensions = true,
     .infer = infer_pool, .lower = lower_average_pool},
    {OPERATOR("sum_pool",
              .summary = "The sum of each window, in i32 for 8-bit integers and otherwise in the "
                         "input's type. Padding adds nothing.",
              .example = "%y = graph.sum_pool %x {kernel_shape = [7, 7]} : tensor<1x8x7x7xui8>",
              .operands = "input", ATTRIBUTE_DEFS(POOL_ATTRIBUTE_DEFS)),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .keeps_dimensions = true,
     .infer = infer_sum_pool, .lower = lower_sum_pool},
};

const OpTable pool_ops = OP_TABLE(ops);
