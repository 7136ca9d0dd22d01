// The operator behind errors at run time.
#include "ops/formula.h"
#include "runtime/artifact_format.h"

static MlirType infer_check(Node *node) {
  if (mlirTypeIsAFloat(node_element(node, 0)))
    return node_refuse(node, "works on integers and bools, not on floats");
  return tensor_type((Shape){0}, mlirIntegerTypeUnsignedGet(node->context, 64));
}

static MlirValue status_of(Builder *b, const Node *node, MlirValue x) {
  MlirType wide = mlirIntegerTypeGet(b->context, 64);
  bool is_unsigned = type_is_unsigned(node_element(node, 0));
  if (!mlirTypeEqual(value_type(x), wide))
    x = ir_convert(b, is_unsigned ? "arith.extui" : "arith.extsi", x, wide);
  int64_t least = node_int(node, "min", 0);
  // An unsigned value of 2^63 or more reads as negative, and so fails.
  MlirValue min = ir_integer(b, wide, is_unsigned && least < 0 ? 0 : least);
  MlirValue max = ir_integer(b, wide, node_int(node, "max", 0)), zero = ir_integer(b, wide, 0);
  MlirValue is_low = ir_compare(b, COMPARE_LT, x, min, false);
  MlirValue fails = ir_binary(b, "arith.ori", is_low, ir_compare(b, COMPARE_GT, x, max, false));
  MlirValue is_zero = ir_compare(b, COMPARE_EQ, x, zero, false);
  MlirValue status = ir_select(b, is_zero, ir_integer(b, wide, ARTIFACT_STATUS_OF_ZERO), x);
  return ir_select(b, fails, status, zero);
}

static void lower_check(Formula *f) {
  Arena *arena = f->node->arena;
  Shape shape = node_shape(f->node, 0);
  const char *const *names = usual_axis_names(arena, shape.rank);
  Reduction reduction = {.reducer = "max"};
  for (int d = 0; d < shape.rank; d++)
    reduction_add_axis(&reduction, arena_printf(arena, "r%s", names[d]), shape.dims[d]);
  Stage *s = stage_for_result(f, NULL, shape.rank ? &reduction : NULL);
  stage_finish(s, status_of(s->b, f->node, stage_read(s, f->operands[0], reduction.at)));
}

static const GraphOp ops[] = {
    {OPERATOR("check",
              .summary = "A `ui64` status: 0 when every element lies in a range, and otherwise one "
                         "that does not. An entry point returns it with `npuc.check`.",
              .example = "%status = graph.check %ids {min = -100, max = 99} : tensor<2x5xi64>",
              .operands = "x",
              ATTRIBUTE_DEFS({"min", ATTRIBUTE_INT, false, "The least value that passes."},
                             {"max", ATTRIBUTE_INT, false, "The greatest."})),
     .fusion = FUSION_OPAQUE, .infer = infer_check, .lower = lower_check},
};

const OpTable check_ops = OP_TABLE(ops);
