// --graph-sink-concat saves the copy that joins channels, where its reader can take the parts.
//
//   pool(concat(a, b))      ->    concat(pool(a), pool(b))
//   conv(concat(a, b), w)   ->    conv(a, w[:, :n]) + conv(b, w[:, n:])
//
// The second is done only where the partial sums cost less than the copy.
#include "ops/ops.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/convolution_cost.h"
#include "passes/graph/cpu_pass.h"
#include "passes/passes.h"

// The concat of f32 channels that the op alone reads as its first operand, or null.
static MlirOperation private_concat(MlirOperation op) {
  MlirValue input = op_operand(op, 0);
  MlirOperation concat = value_definition(input);
  if (!op_is(concat, "graph.concat") || mlirOpOperandGetNextUse(mlirValueGetFirstUse(input)).ptr ||
      !mlirTypeIsAF32(value_scalar_type(input)) || type_has_layout(value_type(input)) ||
      type_has_layout(value_type(op_result(op, 0))))
    return NO_OP;
  for (int i = 0; i < op_operand_count(concat); i++)
    if (!shape_elements(value_shape(op_operand(concat, i))))
      return NO_OP;
  int64_t axis = op_int(concat, "axis", 0);
  return axis == 1 || axis == 1 - value_shape(input).rank ? concat : NO_OP;
}

// The same operator on other operands.
static MlirValue applied_to(Builder *b, MlirOperation op, ValueList operands, int64_t channels) {
  MlirType type = value_type(op_result(op, 0));
  Shape shape = shape_of(type);
  shape.dims[1] = channels;
  type = tensor_type(shape, element_of(type));
  return op_result(ir_op_like(b, op, operands, (TypeList){&type, 1, 1}), 0);
}

static MlirValue pooled_parts(Builder *b, MlirOperation pool, MlirOperation concat) {
  ValueList parts = op_operands(b->arena, concat);
  for (int i = 0; i < parts.count; i++)
    parts.items[i] = applied_to(b, pool, (ValueList){&parts.items[i], 1, 1},
                                value_shape(parts.items[i]).dims[1]);
  b->location = op_location(concat);
  MlirType pooled = value_type(op_result(pool, 0));
  return op_result(ir_op_like(b, concat, parts, (TypeList){&pooled, 1, 1}), 0);
}

static bool parts_are_cheaper(Arena *arena, const Target *target, MlirOperation conv,
                              MlirOperation concat) {
  ConvolutionSize size = convolution_size(arena, conv);
  double saved = least_cycles(target, &size, true) + copying_cycles(target, &size);
  for (int i = 0; i < op_operand_count(concat); i++) {
    size.inputs = value_shape(op_operand(concat, i)).dims[1];
    saved -= least_cycles(target, &size, true) + (i ? moving_cycles(target, &size) : 0);
  }
  return saved > 0;
}

static MlirValue summed_parts(Builder *b, MlirOperation conv, MlirOperation concat) {
  MlirValue sum = NO_VALUE;
  int64_t start = 0, axis = 1;
  for (int i = 0; i < op_operand_count(concat); i++) {
    int64_t end = start + value_shape(op_operand(concat, i)).dims[1];
    MlirValue operands[] = {
        op_operand(concat, i),
        GRAPH_VALUE(b, "graph.slice", OPERANDS(op_operand(conv, 1)),
                    ATTRIBUTES({"starts", ints_attribute(b->context, &start, 1)},
                               {"ends", ints_attribute(b->context, &end, 1)},
                               {"axes", ints_attribute(b->context, &axis, 1)}))};
    MlirValue part =
        applied_to(b, conv, (ValueList){operands, 2, 2}, value_shape(op_result(conv, 0)).dims[1]);
    sum = sum.ptr ? GRAPH_VALUE(b, "graph.add", OPERANDS(part, sum)) : part;
    start = end;
  }
  return sum;
}

static bool is_shrinking_pool(MlirOperation op) {
  return (op_is(op, "graph.max_pool") || op_is(op, "graph.average_pool")) &&
         shape_elements(value_shape(op_result(op, 0))) <
             shape_elements(value_shape(op_operand(op, 0)));
}

static void rewrite_function(Builder *builder, MlirOperation function, const Target *target) {
  ConstantSet constants = constant_set_of(builder->arena, function);
  OpList readers = {0};
  FOR_EACH_OP (op, op_body(function))
    if (is_shrinking_pool(op) || (op_is(op, "graph.conv") && op_int(op, "group", 1) == 1 &&
                                  constant_set_has(&constants, op_operand(op, 1))))
      VEC_PUSH(builder->arena, &readers, op);
  for (int i = 0; i < readers.count; i++) {
    MlirOperation reader = readers.items[i], concat = private_concat(reader);
    bool is_conv = op_is(reader, "graph.conv");
    if (!concat.ptr || (is_conv && !parts_are_cheaper(builder->arena, target, reader, concat)))
      continue;
    Builder b = builder_before(builder, reader);
    b.location = op_location(reader);
    op_replace(reader, (is_conv ? summed_parts : pooled_parts)(&b, reader, concat));
    mlirOperationDestroy(concat);
  }
}

static bool run(PassRun *run) { return rewrite_for_cpu(run, rewrite_function); }

const PassDef graph_sink_concat_pass = {
    .name = "graph-sink-concat",
    .summary = "Has a pool or a convolution read the parts of a concat of channels, where that "
               "costs less than joining them.",
    .run = run,
    .is_optional = true,
};
