// --graph-scale-weights moves a factor for each channel, as squeeze-and-excite gives, from a
// convolution's input to its weight, where that is the smaller tensor.
//
//   %scaled = graph.mul %x, %factors          %scaled = graph.mul %w, %factors
//   %y = graph.conv %scaled, %w         ->    %y = graph.conv %x, %scaled
//
// It runs after layouts are chosen, so that the weight is still packed only once.
#include "ops/ops.h"
#include "passes/partition/placement.h"
#include "passes/passes.h"

// Such factors broadcast to the weight just as they do to the input.
static bool has_one_for_each_channel(MlirValue factors, Shape image) {
  Shape shape = value_shape(factors);
  return shape.rank == image.rank && shape.dims[1] == image.dims[1] &&
         shape_elements(shape) == image.dims[1];
}

// `kernel` is the convolution, or the group that holds it.
static void scale_weight(const Builder *builder, MlirOperation conv, MlirOperation kernel) {
  MlirValue input = op_operand(conv, 0), weight = op_operand(conv, 1);
  MlirOperation product = value_definition(input);
  // In 16 bits, a scaled weight might overflow.
  if (!op_is(product, "graph.mul") || op_int(conv, "group", 1) != 1 || op_is_on_npu(conv) ||
      !mlirTypeIsAF32(value_scalar_type(input)) ||
      !op_same(op_parent(product), op_parent(kernel)) ||
      op_is_within(value_owner(weight), kernel) || value_users(builder->arena, input).count != 1 ||
      shape_elements(value_shape(weight)) >= shape_elements(value_shape(input)))
    return;
  for (int side = 0; side < 2; side++) {
    MlirValue image = op_operand(product, side), factors = op_operand(product, 1 - side);
    if (!mlirTypeEqual(value_type(image), value_type(input)) ||
        !has_one_for_each_channel(factors, value_shape(input)))
      continue;
    Builder b = builder_before(builder, kernel);
    b.location = op_location(product);
    MlirValue scaled = GRAPH_VALUE(&b, "graph.mul", OPERANDS(weight, factors));
    mlirValueSetType(scaled, value_type(weight));
    mlirOperationSetOperand(conv, 0, image);
    mlirOperationSetOperand(conv, 1, scaled);
    mlirOperationDestroy(product);
    return;
  }
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  OpList convolutions = op_collect(b->arena, function, "graph.conv");
  for (int i = 0; i < convolutions.count; i++) {
    MlirOperation conv = convolutions.items[i];
    MlirOperation kernel = op_is_group(op_parent(conv)) ? op_parent(conv) : conv;
    if (op_same(op_parent(kernel), function))
      scale_weight(b, conv, kernel);
  }
  return true;
}

static bool run(PassRun *run) { return pass_each_function(run, visit, NULL); }

const PassDef graph_scale_weights_pass = {
    .name = "graph-scale-weights",
    .summary = "Moves a factor for each channel from a convolution's input to its weight, where "
               "that is smaller.",
    .run = run,
    .is_optional = true,
};
