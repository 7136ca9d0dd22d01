// --graph-use-bf16 rounds the operands of float32 contractions to bf16, in a module that asks for
// it.
//
//                                  %a = graph.cast %x {to = bf16}
//   %y = graph.matmul %x, %w   ->  %b = graph.relayout (%w as bf16) -> pairs
//                                  %y = graph.matmul_widening %a, %b -> f32
//
// Without an instruction for such pairs, only constants stay bf16. Any other operand is widened
// again where it is made, and not each time that it is read.
#include "ir/function.h"
#include "ops/ops.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/precision.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "passes/te/pinned.h"
#include "schedule/intrinsics/dot_products.h"
#include "support/integer.h"

#include <string.h>

typedef struct {
  const DotProduct *dot; // NULL if the target has none
  Map pinned;
  int64_t count;
  // Of one function:
  const Builder *builder;
  ConstantSet constants;
  Map narrow, rounded; // by value: as bf16, and as that in f32
} Rounder;

// Where every user of the value can see what is built, and its producer can take it in.
static Builder builder_at_value(const Rounder *r, MlirValue x, MlirOperation user) {
  MlirOperation producer = value_definition(x);
  Builder b = producer.ptr ? builder_after(r->builder, producer)
                           : builder_at_start(r->builder, mlirBlockArgumentGetOwner(x));
  b.location = op_location(graph_op(producer) ? producer : user);
  return b;
}

static MlirValue in_layout_of(MlirValue x, MlirValue model) {
  Layout layout = layout_of(value_type(model));
  mlirValueSetType(x, type_with_layout(value_type(x), &layout));
  return x;
}

static MlirValue shared_cast(Rounder *r, Map *known, MlirValue x, MlirType to, MlirOperation user) {
  if (!map_get(known, x.ptr)) {
    Builder b = builder_at_value(r, x, user);
    MlirValue cast =
        GRAPH_VALUE(&b, "graph.cast", OPERANDS(x), ATTRIBUTES({"to", mlirTypeAttrGet(to)}));
    value_map_put(b.arena, known, x, in_layout_of(cast, x));
  }
  return value_map_get(known, x);
}

static MlirValue narrow(Rounder *r, MlirValue x, MlirOperation user) {
  return shared_cast(r, &r->narrow, x, mlirBF16TypeGet(r->builder->context), user);
}

static MlirValue rounded(Rounder *r, MlirOperation op, int operand) {
  MlirValue x = op_operand(op, operand);
  if (constant_set_has(&r->constants, x))
    return narrow(r, x, op);
  return shared_cast(r, &r->rounded, narrow(r, x, op), mlirF32TypeGet(r->builder->context), op);
}

static MlirValue widening(Builder *b, MlirOperation op, MlirValue left, MlirValue right) {
  MlirValue sums = GRAPH_VALUE(
      b, op_is(op, "graph.conv") ? "graph.conv_widening" : "graph.matmul_widening",
      OPERANDS(left, right),
      ATTRIBUTES({"strides", op_attribute(op, "strides")}, {"pads", op_attribute(op, "pads")},
                 {"dilations", op_attribute(op, "dilations")},
                 {"group", op_attribute(op, "group")}));
  return in_layout_of(sums, op_result(op, 0));
}

// A weight has outputs and inputs in its first two dimensions: for a convolution in that order.
static int output_axis(MlirOperation op) { return op_is(op, "graph.conv") ? 0 : 1; }

static bool takes_pairs(const Rounder *r, MlirOperation op) {
  Shape weight = value_shape(op_operand(op, 1));
  return r->dot && constant_set_has(&r->constants, op_operand(op, 1)) &&
         op_int(op, "group", 1) == 1 &&
         (op_is(op, "graph.conv") ? weight.rank + 2 <= MAX_RANK : weight.rank == 2) &&
         weight.dims[1 - output_axis(op)] % r->dot->group == 0;
}

// A negative count takes elements away.
static MlirValue extended(Builder *b, MlirValue x, int axis, int64_t count) {
  if (!count)
    return x;
  int rank = value_shape(x).rank;
  int64_t pads[2 * MAX_RANK] = {0};
  pads[rank + axis] = count;
  return GRAPH_VALUE(b, "graph.pad", OPERANDS(x),
                     ATTRIBUTES({"pads", ints_attribute(b->context, pads, 2 * rank)}));
}

static MlirValue product_of_pairs(Rounder *r, Builder *b, MlirOperation op) {
  MlirValue weight = op_operand(op, 1), result = op_result(op, 0);
  if (op_is(value_definition(weight), "graph.relayout"))
    weight = op_operand(value_definition(weight), 0);
  Shape shape = value_shape(weight);
  int output = output_axis(op), input = 1 - output;
  int64_t lanes = r->dot->lanes, missing = floor_mod(-shape.dims[output], lanes);
  Layout layout = {.rank = shape.rank, .storage_rank = 1, .digits = {{output, lanes, 0}}};
  for (int d = 2; d < shape.rank; d++)
    layout.digits[layout.storage_rank++] = (Digit){d, 1, 0};
  layout.digits[layout.storage_rank++] = (Digit){input, r->dot->group, 0};
  layout.digits[layout.storage_rank++] = (Digit){output, 1, lanes};
  layout.digits[layout.storage_rank++] = (Digit){input, 1, r->dot->group};

  weight = narrow(r, weight, op);
  Builder packer = builder_at_value(r, weight, op);
  weight = extended(&packer, weight, output, missing);
  weight = IR_VALUE(&packer, "graph.relayout", OPERANDS(weight),
                    RESULT(type_with_layout(value_type(weight), &layout)));
  MlirValue sums = widening(b, op, narrow(r, op_operand(op, 0), op), weight);
  int channels = op_is(op, "graph.conv") ? 1 : value_shape(result).rank - 1;
  return in_layout_of(extended(b, sums, channels, -missing), result);
}

// A depthwise convolution has few weights and uses each input little, so it would gain nothing.
static bool is_candidate(const Rounder *r, MlirOperation op) {
  if (!op_is(op, "graph.conv") && !op_is(op, "graph.matmul"))
    return false;
  MlirValue result = op_result(op, 0);
  bool is_depthwise = op_int(op, "group", 1) > 1 && value_shape(op_operand(op, 1)).dims[1] == 1;
  return mlirTypeIsAF32(value_scalar_type(result)) && !is_depthwise &&
         shape_elements(value_shape(result)) && shape_elements(value_shape(op_operand(op, 0))) &&
         !op_enclosing(op, "graph.fused").ptr && !constant_set_has(&r->constants, result);
}

static bool visit(Builder *builder, MlirOperation function, void *data) {
  Rounder *r = data;
  if (map_get_string(&r->pinned, function_name(function)))
    return true;
  r->builder = builder;
  r->constants = constant_set_of(builder->arena, function);
  r->narrow = r->rounded = (Map){0};
  OpList ops = op_collect(builder->arena, function, NULL);
  int64_t earlier = r->count;
  // Nothing is erased until the end, so that no new value takes the address of a known one.
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!is_candidate(r, op))
      continue;
    Builder b = builder_before(builder, op);
    MlirValue sums;
    if (takes_pairs(r, op)) {
      sums = product_of_pairs(r, &b, op);
    } else {
      MlirValue left = rounded(r, op, 0);
      sums = widening(&b, op, left, rounded(r, op, 1));
    }
    mlirValueReplaceAllUsesOfWith(op_result(op, 0), sums);
    r->count++;
  }
  if (r->count > earlier)
    op_erase_dead_code(function);
  return true;
}

static bool run(PassRun *run) {
  if (!op_attribute(run->module, PRECISION_ATTRIBUTE).ptr)
    return true;
  const char *precision = op_string(run->module, PRECISION_ATTRIBUTE);
  if (!precision || (strcmp(precision, "f32") != 0 && !module_wants_bf16(run->module)))
    return ir_error(op_location(run->module),
                    "'" PRECISION_ATTRIBUTE "' must be \"f32\" or \"bf16\"");
  if (!module_wants_bf16(run->module))
    return true;
  Target *target = module_target(run->module);
  if (!target)
    return false;
  Rounder r = {.dot = target->gpu ? NULL : dot_product_for(target, NPUC_BFLOAT16, NPUC_BFLOAT16),
               .pinned = pinned_symbols(run->arena, run->module),
               .count = op_int(run->module, BF16_OPERATORS_ATTRIBUTE, 0)};
  target_free(target);
  bool succeeded = pass_each_function(run, visit, &r);
  op_set_attribute(run->module, BF16_OPERATORS_ATTRIBUTE, int_attribute(run->context, r.count));
  return succeeded;
}

const PassDef graph_use_bf16_pass = {
    .name = "graph-use-bf16",
    .summary = "In a module whose `npuc.precision` is \"bf16\", rounds the operands of float32 "
               "convolutions and matmuls to bf16. Their sums stay float32.",
    .run = run,
};
