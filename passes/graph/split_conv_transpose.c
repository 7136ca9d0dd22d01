// --graph-split-conv-transpose makes a transposed convolution an ordinary one, whose channels hold
// what is then moved into place. Neither way multiplies a zero; a cost model chooses.
//
//   by phases:  each position within the stride is a convolution with its own taps,
//               and graph.reindex interleaves them
//   by taps:    a 1 x 1 convolution gives what each input adds through each tap,
//               and graph.overlap_add sums that
#include "ops/ops.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/convolution_cost.h"
#include "passes/graph/cpu_pass.h"
#include "passes/graph/precision.h"
#include "passes/graph/reindex.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "support/integer.h"

#include <assert.h>
#include <math.h>

// The ordinary convolution of each way. False where the way does not apply.
static bool plan_phases(const ConvolutionSize *whole, ConvolutionSize *size) {
  *size = *whole;
  for (int i = 0; i < whole->window.rank; i++) {
    WindowAxis axis = whole->window.axes[i];
    int64_t taps = axis.size / axis.stride, first = floor_div(axis.low, axis.stride);
    if (axis.size % axis.stride || first >= taps)
      return false;
    int64_t wanted = floor_div(axis.low + axis.output - 1, axis.stride) - first + 1;
    int64_t low = taps - 1 - first, high = max_i64(wanted + first - axis.input, 0);
    size->window.axes[i] =
        (WindowAxis){axis.input, axis.input + high - first, taps, 1, 1, low, high};
    size->outputs *= axis.stride;
  }
  return true;
}

static bool plan_taps(const ConvolutionSize *whole, ConvolutionSize *size) {
  *size = *whole;
  for (int i = 0; i < whole->window.rank; i++) {
    WindowAxis axis = whole->window.axes[i];
    size->window.axes[i] = (WindowAxis){axis.input, axis.input, 1, 1, 1, 0, 0};
    size->outputs *= axis.size;
  }
  return overlapping_windows(&whole->window) <= MOST_OVERLAPS;
}

static bool has_legal_size(const ConvolutionSize *size) {
  Shape shape = window_result_shape(&size->window, size->batch, size->outputs);
  double elements = 1;
  for (int d = 0; d < shape.rank; d++)
    elements *= (double)shape.dims[d];
  return elements <= (double)MAX_ELEMENTS;
}

// Its output channel (g, m) has the taps of group g, which is a phase or a single tap.
static MlirValue grouped_weight(Builder *b, MlirValue weight, const Window *whole,
                                const ConvolutionSize *size) {
  IndexContext *context = b->indices;
  assert(whole->rank >= 1 && whole->rank <= MAX_RANK - 2);
  Shape shape = {.rank = 2 + whole->rank, .dims = {size->outputs, size->inputs}};
  for (int i = 0; i < whole->rank; i++)
    shape.dims[2 + i] = size->window.axes[i].size;
  const Index *at = reindex_axes(b, shape);
  int64_t channels = value_shape(weight).dims[1];
  Index from[MAX_RANK] = {at[1], index_mod(context, at[0], channels)};
  Index group = index_floordiv(context, at[0], channels);
  for (int i = whole->rank - 1; i >= 0; i--) {
    int64_t taps = size->window.axes[i].size, groups = whole->axes[i].size / taps;
    from[2 + i] = index_scale_add(context, index_below(context, at[2 + i], taps), groups,
                                  index_mod(context, group, groups));
    group = index_floordiv(context, group, groups);
  }
  return reindex(b, weight, shape, at, from);
}

static MlirValue convolve(Builder *b, MlirOperation op, const Window *whole,
                          const ConvolutionSize *size) {
  MlirValue weight = grouped_weight(b, op_operand(op, 1), whole, size);
  return GRAPH_VALUE(b, "graph.conv", OPERANDS(op_operand(op, 0), weight),
                     ATTRIBUTES({"pads", pads_attribute(b->context, &size->window)}));
}

static MlirValue interleave(Builder *b, MlirValue phases, const Window *whole, Shape shape) {
  if (shape_equal(value_shape(phases), shape))
    return phases;
  IndexContext *context = b->indices;
  const Index *at = reindex_axes(b, shape);
  Index from[MAX_RANK] = {at[0]}, phase = index_constant(0);
  for (int i = 0; i < whole->rank; i++) {
    WindowAxis axis = whole->axes[i];
    Index position = index_offset(context, at[2 + i], floor_mod(axis.low, axis.stride));
    phase = index_scale_add(context, phase, axis.stride, index_mod(context, position, axis.stride));
    from[2 + i] = index_floordiv(context, position, axis.stride);
  }
  from[1] = index_scale_add(context, phase, shape.dims[1], at[1]);
  return reindex(b, phases, shape, at, from);
}

static void split(Builder *b, const Target *target, MlirOperation op, bool may_use_winograd) {
  Node node = node_of(b->arena, op);
  Shape weight = node_shape(&node, 1), shape = value_shape(op_result(op, 0));
  ConvolutionSize whole = {.batch = shape.dims[0],
                           .inputs = weight.dims[0],
                           .outputs = weight.dims[1],
                           .window = transposed_window(&node, weight.dims + 2)};
  for (int i = 0; i < whole.window.rank; i++)
    if (whole.window.axes[i].dilation != 1)
      return;
  ConvolutionSize phases, taps;
  double by_phases = INFINITY, by_taps = INFINITY;
  if (plan_phases(&whole, &phases) && has_legal_size(&phases))
    by_phases = least_cycles(target, &phases, may_use_winograd) + moving_cycles(target, &phases);
  if (plan_taps(&whole, &taps) && has_legal_size(&taps))
    by_taps = direct_cycles(target, &taps) + moving_cycles(target, &taps);
  if (by_phases < by_taps) {
    op_replace(op, interleave(b, convolve(b, op, &whole.window, &phases), &whole.window, shape));
  } else if (isfinite(by_taps)) {
    MlirValue parts = convolve(b, op, &whole.window, &taps);
    MlirAttribute window = ints_attribute(b->context, weight.dims + 2, whole.window.rank);
    op_replace(op, GRAPH_VALUE(b, "graph.overlap_add", OPERANDS(parts),
                               ATTRIBUTES({"kernel_shape", window},
                                          {"strides", op_attribute(op, "strides")},
                                          {"pads", op_attribute(op, "pads")},
                                          {"output_padding", op_attribute(op, "output_padding")})));
  }
}

// A narrower float would be rounded between the two steps.
static bool is_candidate(MlirOperation op) {
  return op_is(op, "graph.conv_transpose") && op_int(op, "group", 1) == 1 &&
         mlirTypeIsAF32(value_scalar_type(op_result(op, 0))) &&
         !type_has_layout(value_type(op_result(op, 0))) &&
         shape_elements(value_shape(op_operand(op, 0))) &&
         shape_elements(value_shape(op_result(op, 0)));
}

static void rewrite_function(Builder *builder, MlirOperation function, const Target *target) {
  MlirOperation module = op_parent(function);
  bool is_strict = op_attribute(module, STRICT_MATH_ATTRIBUTE).ptr || module_wants_bf16(module);
  ConstantSet constants = constant_set_of(builder->arena, function);
  OpList candidates = {0};
  VEC(bool) is_constant = {0};
  FOR_EACH_OP (op, op_body(function))
    if (is_candidate(op)) {
      VEC_PUSH(builder->arena, &candidates, op);
      VEC_PUSH(builder->arena, &is_constant, constant_set_has(&constants, op_operand(op, 1)));
    }
  for (int i = 0; i < candidates.count; i++) {
    Builder b = builder_before(builder, candidates.items[i]);
    b.location = op_location(candidates.items[i]);
    split(&b, target, candidates.items[i], is_constant.items[i] && !is_strict && !target->gpu);
  }
}

static bool run(PassRun *run) { return rewrite_for_cpu_or_gpu(run, rewrite_function); }

const PassDef graph_split_conv_transpose_pass = {
    .name = "graph-split-conv-transpose",
    .summary = "Makes a transposed convolution an ordinary one, with channels for each phase of "
               "the stride or for each tap, and a step that moves those into place.",
    .run = run,
};
