// --graph-use-winograd computes a convolution by Winograd's method where that should be faster.
//
//   %p = graph.relayout %w       ->    %u = graph.winograd_weight %w {tile = [4, 4]}
//   %y = graph.conv %x, %p             %y = graph.winograd_conv %x, %u {tile = [4, 4]}
//
// A strided one first loses its strides: each phase of its input becomes channels of its own.
// The weight must be a constant expression, so that it is transformed at compile time.
#include "ir/structure.h"
#include "ops/ops.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/convolution_cost.h"
#include "passes/graph/cpu_pass.h"
#include "passes/graph/reindex.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "schedule/space.h"
#include "support/integer.h"
#include "target/portable.h"

#include <math.h>

enum { DIRECT = 0, TILE_RADIX = 10, TILES_TO_TUNE = 4 };

static const double most_tuned_slowdown = 1.25; // by the estimates

// The transforms take vectors of channels.
static MlirType with_channels_last(MlirType tensor) {
  Layout layout = {
      .rank = 4, .storage_rank = 4, .digits = {{0, 1, 0}, {2, 1, 0}, {3, 1, 0}, {1, 1, 0}}};
  return type_with_layout(type_without_layout(tensor), &layout);
}

static bool has_channels_last(MlirType tensor) {
  return mlirTypeEqual(tensor, with_channels_last(tensor));
}

// For each point, panels of one vector of output channels.
static MlirType packed_weight(const Target *target, MlirType tensor) {
  int64_t lanes = float_lanes(target);
  Layout layout = {.rank = 4,
                   .storage_rank = 5,
                   .digits = {{2, 1, 0}, {3, 1, 0}, {0, lanes, 0}, {1, 1, 0}, {0, 1, lanes}}};
  return type_with_layout(tensor, &layout);
}

static MlirValue before_relayout(MlirValue value) {
  MlirOperation source = value_definition(value);
  return op_is(source, "graph.relayout") ? op_operand(source, 0) : value;
}

// Gives an input or a weight the channels (row's phase, column's phase, channel), and `sizes`.
// For an input in planes the channel comes first, which keeps neighbours in memory together.
// `fronts` zeros go before its rows and columns.
static MlirValue phases_as_channels(Builder *b, MlirValue tensor, const Window *window,
                                    bool is_in_planes, const int64_t *fronts,
                                    const int64_t *sizes) {
  IndexContext *context = b->indices;
  Shape old = value_shape(tensor), shape = old;
  int64_t pads[8] = {0};
  for (int i = 0; i < 2; i++) {
    shape.dims[1] *= window->axes[i].stride;
    shape.dims[2 + i] = sizes[i];
    pads[2 + i] = fronts[i];
    pads[6 + i] = (sizes[i] * window->axes[i].stride) - fronts[i] - old.dims[2 + i];
  }
  if (pads[2] || pads[3] || pads[6] || pads[7])
    tensor = GRAPH_VALUE(b, "graph.pad", OPERANDS(tensor),
                         ATTRIBUTES({"pads", ints_attribute(b->context, pads, COUNT_OF(pads))}));
  const Index *at = reindex_axes(b, shape);
  int64_t across = window->axes[1].stride;
  int64_t inner = is_in_planes ? window->axes[0].stride * across : old.dims[1];
  Index high = index_floordiv(context, at[1], inner), low = index_mod(context, at[1], inner);
  Index phase = is_in_planes ? low : high;
  Index from[] = {at[0], is_in_planes ? high : low,
                  index_scale_add(context, at[2], window->axes[0].stride,
                                  index_floordiv(context, phase, across)),
                  index_scale_add(context, at[3], across, index_mod(context, phase, across))};
  return reindex(b, tensor, shape, at, from);
}

static void rewrite(const Builder *builder, const Target *target, MlirOperation conv,
                    const ConvolutionSize *size, const int64_t *tile) {
  Builder b = builder_before(builder, conv);
  b.location = op_location(conv);
  ValueList old = op_operands(b.arena, conv);
  MlirValue input = old.items[0], weight = before_relayout(old.items[1]);
  ConvolutionSize plain = without_strides(size);
  if (plain.inputs > size->inputs) {
    const WindowAxis *axes = plain.window.axes, *strided = size->window.axes;
    input = before_relayout(input);
    bool is_in_planes = !type_has_layout(value_type(input));
    input = phases_as_channels(&b, input, &size->window, is_in_planes, (int64_t[]){0, 0},
                               (int64_t[]){axes[0].input, axes[1].input});
    mlirValueSetType(input, with_channels_last(value_type(input)));
    int64_t fronts[2];
    for (int i = 0; i < 2; i++)
      fronts[i] = floor_mod(-strided[i].low, strided[i].stride);
    weight = phases_as_channels(&b, weight, &size->window, is_in_planes, fronts,
                                (int64_t[]){axes[0].size, axes[1].size});
  }
  MlirAttribute sizes = ints_attribute(b.context, tile, 2);
  weight = GRAPH_VALUE(&b, "graph.winograd_weight", OPERANDS(weight), ATTRIBUTES({"tile", sizes}));
  mlirValueSetType(weight, packed_weight(target, value_type(weight)));
  MlirValue result =
      GRAPH_VALUE(&b, "graph.winograd_conv", OPERANDS(input, weight),
                  ATTRIBUTES({"tile", sizes}, {"pads", pads_attribute(b.context, &plain.window)}));
  mlirValueSetType(result, value_type(op_result(conv, 0)));
  op_replace(conv, result);
  for (int i = 0; i < old.count; i++)
    if (op_is(value_definition(old.items[i]), "graph.relayout") && !value_is_used(old.items[i]))
      mlirOperationDestroy(value_definition(old.items[i]));
}

static bool is_candidate(MlirOperation op, const ConstantSet *constants) {
  if (!op_is(op, "graph.conv") || op_int(op, "group", 1) != 1)
    return false;
  MlirValue input = op_operand(op, 0), result = op_result(op, 0);
  return value_shape(input).rank == 4 && mlirTypeIsAF32(value_scalar_type(result)) &&
         has_channels_last(value_type(result)) && constant_set_has(constants, op_operand(op, 1)) &&
         !constant_set_has(constants, input);
}

static int64_t algorithm_of(WinogradChoice choice) {
  return isfinite(choice.cycles) ? (choice.tile[0] * TILE_RADIX) + choice.tile[1] : DIRECT;
}

// A tuner may take the direct method, or one of the tiles that are estimated to be fastest.
static int64_t choose_algorithm(Arena *arena, const Target *target, MlirOperation conv,
                                const ConvolutionSize *size) {
  int64_t usual = algorithm_of(best_winograd(target, size));
  if (!module_decides_algorithms(op_enclosing(conv, "builtin.module")))
    return usual;
  IntList others = {0};
  VEC_PUSH(arena, &others, DIRECT);
  WinogradChoices choices = winograd_choices(arena, target, size);
  double direct = direct_cycles(target, size);
  // With one tap there is no product to save.
  ConvolutionSize plain = without_strides(size);
  while (choices.count && others.count <= TILES_TO_TUNE &&
         plain.window.axes[0].size * plain.window.axes[1].size > 1) {
    WinogradChoice *best = choices.items;
    for (int i = 1; i < choices.count; i++)
      best = choices.items[i].cycles < best->cycles ? &choices.items[i] : best;
    if (best->cycles > direct * most_tuned_slowdown)
      break;
    VEC_PUSH(arena, &others, algorithm_of(*best));
    *best = choices.items[--choices.count];
  }
  return sample_algorithm(arena, conv, text_key(arena, structure_text(arena, conv)), usual, others);
}

static void rewrite_function(Builder *b, MlirOperation function, const Target *target) {
  // Transformed weights are up to four times as large, and would have to fit into flash.
  if (target_is_portable(target))
    return;
  ConstantSet constants = constant_set_of(b->arena, function);
  OpList candidates = {0};
  FOR_EACH_OP (op, op_body(function))
    if (is_candidate(op, &constants))
      VEC_PUSH(b->arena, &candidates, op);
  double cached_share = cached_share_of_weights(target, function);
  for (int i = 0; i < candidates.count; i++) {
    ConvolutionSize size = convolution_size(b->arena, candidates.items[i]);
    size.cached_share = cached_share;
    // A strided one copies its input anyway.
    bool is_strided = without_strides(&size).inputs > size.inputs;
    if (!is_strided && !has_channels_last(value_type(op_operand(candidates.items[i], 0))))
      continue;
    int64_t algorithm = choose_algorithm(b->arena, target, candidates.items[i], &size);
    if (algorithm != DIRECT)
      rewrite(b, target, candidates.items[i], &size,
              (int64_t[]){algorithm / TILE_RADIX, algorithm % TILE_RADIX});
  }
}

static bool run(PassRun *run) {
  return op_attribute(run->module, STRICT_MATH_ATTRIBUTE).ptr ||
         rewrite_for_cpu(run, rewrite_function);
}

const PassDef graph_use_winograd_pass = {
    .name = "graph-use-winograd",
    .summary = "Computes a convolution by Winograd's method where a cost model expects that to be "
               "faster, unless the module asks for strict math.",
    .run = run,
    .is_optional = true,
};
