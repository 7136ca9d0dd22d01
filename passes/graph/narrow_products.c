// --graph-narrow-products lets tensor cores have a product whose f16 operands were widened first,
// as those of ONNX's Gemm are. The result is the same, since f32 holds the product of two f16.
//
//   %a = graph.cast %x {to = f32}
//   %b = graph.cast %w {to = f32}    ->    %y = graph.matmul_widening %x, %w -> f32
//   %y = graph.matmul %a, %b
#include "ops/ops.h"
#include "passes/module_target.h"
#include "passes/passes.h"

enum { MOST_TRANSPOSES = 8 };

static bool is_widened(MlirValue x) {
  MlirOperation op = value_definition(x);
  for (int i = 0; i < MOST_TRANSPOSES && op_is(op, "graph.transpose"); i++) {
    x = op_operand(op, 0);
    op = value_definition(x);
  }
  return op_is(op, "graph.cast") && mlirTypeIsAF16(value_scalar_type(op_operand(op, 0))) &&
         mlirTypeIsAF32(value_scalar_type(x));
}

static MlirValue before_widening(Builder *b, MlirValue x) {
  MlirOperation op = value_definition(x);
  if (op_is(op, "graph.cast"))
    return op_operand(op, 0);
  MlirValue narrow = before_widening(b, op_operand(op, 0));
  return GRAPH_VALUE(b, "graph.transpose", OPERANDS(narrow),
                     ATTRIBUTES({"perm", op_attribute(op, "perm")}));
}

static bool visit(Builder *builder, MlirOperation function, void *data) {
  (void)data;
  OpList products = op_collect(builder->arena, function, "graph.matmul");
  for (int i = 0; i < products.count; i++) {
    MlirOperation op = products.items[i];
    if (!is_widened(op_operand(op, 0)) || !is_widened(op_operand(op, 1)) ||
        op_enclosing(op, "graph.fused").ptr)
      continue;
    Builder b = builder_before(builder, op);
    MlirValue left = before_widening(&b, op_operand(op, 0));
    MlirValue right = before_widening(&b, op_operand(op, 1));
    MlirValue sums = GRAPH_VALUE(&b, "graph.matmul_widening", OPERANDS(left, right));
    mlirValueSetType(sums, value_type(op_result(op, 0)));
    op_replace(op, sums);
  }
  return true;
}

static bool run(PassRun *run) {
  Target *target = module_target(run->module);
  bool succeeded = target && (!target->gpu || !gpu_has_feature(target->gpu, "tensor_cores") ||
                              pass_each_function(run, visit, NULL));
  target_free(target);
  return succeeded;
}

const PassDef graph_narrow_products_pass = {
    .name = "graph-narrow-products",
    .summary = "For a GPU with tensor cores, gives a float32 matmul the f16 operands that its own "
               "were widened from.",
    .run = run,
};
