// --graph-use-winograd computes a convolution by Winograd's method where that should be faster.
//
//   %p = graph.relayout %w       ->    %u = graph.winograd_weight %w {tile = [4, 4]}
//   %y = graph.conv %x, %p             %y = graph.winograd_conv %x, %u {tile = [4, 4]}
//
// The weight must be a constant expression, so that it is transformed at compile time.
#include "ir/function.h"
#include "ops/ops.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/convolution_cost.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "passes/te/pinned.h"
#include "support/integer.h"

#include <math.h>

typedef struct {
  const Target *target;
  Map pinned;
} Context;

// The transforms take vectors of channels.
static bool has_channels_last(MlirType tensor) {
  Layout layout = {
      .rank = 4, .storage_rank = 4, .digits = {{0, 1, 0}, {2, 1, 0}, {3, 1, 0}, {1, 1, 0}}};
  return mlirTypeEqual(tensor, type_with_layout(type_without_layout(tensor), &layout));
}

// For each point, panels of one vector of output channels.
static MlirType packed_weight(const Target *target, MlirType tensor) {
  int64_t lanes = max_i64(target->vector.bytes / (int64_t)sizeof(float), 1);
  Layout layout = {.rank = 4,
                   .storage_rank = 5,
                   .digits = {{2, 1, 0}, {3, 1, 0}, {0, lanes, 0}, {1, 1, 0}, {0, 1, lanes}}};
  return type_with_layout(tensor, &layout);
}

static void rewrite(const Builder *builder, const Target *target, MlirOperation conv,
                    const int64_t *tile) {
  MlirValue weight = op_operand(conv, 1);
  MlirOperation packing = value_definition(weight);
  bool is_packed = op_is(packing, "graph.relayout");
  Builder b = builder_before(builder, conv);
  b.location = op_location(conv);
  MlirAttribute sizes = ints_attribute(b.context, tile, 2);
  MlirValue transformed = GRAPH_VALUE(&b, "graph.winograd_weight",
                                      OPERANDS(is_packed ? op_operand(packing, 0) : weight),
                                      ATTRIBUTES({"tile", sizes}));
  mlirValueSetType(transformed, packed_weight(target, value_type(transformed)));
  MlirValue result =
      GRAPH_VALUE(&b, "graph.winograd_conv", OPERANDS(op_operand(conv, 0), transformed),
                  ATTRIBUTES({"tile", sizes}, {"pads", op_attribute(conv, "pads")}));
  mlirValueSetType(result, value_type(op_result(conv, 0)));
  op_replace(conv, result);
  if (is_packed && !op_is_used(packing))
    mlirOperationDestroy(packing);
}

static bool is_candidate(MlirOperation op, const ConstantSet *constants) {
  if (!op_is(op, "graph.conv") || op_int(op, "group", 1) != 1)
    return false;
  MlirValue input = op_operand(op, 0), result = op_result(op, 0);
  return value_shape(input).rank == 4 && mlirTypeIsAF32(value_scalar_type(result)) &&
         has_channels_last(value_type(input)) && has_channels_last(value_type(result)) &&
         constant_set_has(constants, op_operand(op, 1)) && !constant_set_has(constants, input);
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  const Context *context = data;
  if (map_get_string(&context->pinned, function_name(function)))
    return true;
  ConstantSet constants = constant_set_of(b->arena, function);
  OpList candidates = {0};
  FOR_EACH_OP (op, op_body(function))
    if (is_candidate(op, &constants))
      VEC_PUSH(b->arena, &candidates, op);
  for (int i = 0; i < candidates.count; i++) {
    Node node = node_of(b->arena, candidates.items[i]);
    Shape weight = node_shape(&node, 1);
    ConvolutionSize size = {node_shape(&node, 0).dims[0], weight.dims[1], weight.dims[0],
                            sliding_window(&node, weight.dims + 2)};
    WinogradChoice choice = best_winograd(context->target, &size);
    if (isfinite(choice.cycles))
      rewrite(b, context->target, candidates.items[i], choice.tile);
  }
  return true;
}

static bool run(PassRun *run) {
  if (op_attribute(run->module, STRICT_MATH_ATTRIBUTE).ptr)
    return true;
  Target *target = module_target(run->module);
  Context context = {target, pinned_symbols(run->arena, run->module)};
  bool succeeded = target && (target->npu || pass_each_function(run, visit, &context));
  target_free(target);
  return succeeded;
}

const PassDef graph_use_winograd_pass = {
    .name = "graph-use-winograd",
    .summary = "Computes a convolution by Winograd's method where a cost model expects that to be "
               "faster, unless the module asks for strict math.",
    .run = run,
    .is_optional = true,
};
