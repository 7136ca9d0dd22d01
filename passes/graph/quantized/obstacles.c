// Says why floats remain before a quantize, for the partition to pass on.
#include "passes/graph/quantized/rewriter.h"
#include "passes/partition/placement.h"

static const char *conversion_obstacle(const Rewriter *r, MlirOperation op) {
  Quantization quantization;
  MlirValue real = op_is(op, "graph.quantize") ? op_operand(op, 0) : op_result(op, 0);
  if (!type_is_byte(element_of(value_type(op_operand(op, 2)))))
    return "has integers of other than 8 bits";
  if (!mlirTypeIsAF32(element_of(value_type(real))))
    return "has floats other than float32";
  return quantization_of(r, op, &quantization)
             ? NULL
             : "does not have one constant, positive scale and one zero point";
}

static const char *own_obstacle(Rewriter *r, MlirOperation op) {
  if (op_is(op, "graph.dequantize"))
    return conversion_obstacle(r, op);
  MlirValue result = op_result(op, 0);
  Builder b = builder_before(r->builder, op);
  Sum sum = operand_sum(r, &b, result);
  if (sum.integers.ptr || op_is(op, "graph.relu") || op_is(op, "graph.clip") ||
      op_is(op, "graph.concat") || op_only_selects(r, op) || value_is_tabular(r, result))
    return NULL;
  if (sum.overflows)
    return "has a sum that could overflow 32 bits";
  bool is_elementwise = graph_op(op)->fusion == FUSION_ELEMENTWISE;
  if (!is_elementwise && !op_may_be_sum(op))
    return "has no integer form";
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    if (is_constant(r, operand) || source_of(r, operand).stored.ptr)
      continue;
    if (!is_elementwise ||
        (!value_is_tabular(r, operand) && !op_is(value_definition(operand), "graph.mul")))
      return "has an operand that the model does not quantise";
  }
  return is_elementwise ? "depends on more than one element, as on a constant for each channel or "
                          "a second tensor, so no table can hold it"
                        : "needs a constant 8-bit weight with at most one scale for each output "
                          "channel";
}

static const char *blame(Arena *arena, MlirOperation op, const char *obstacle) {
  NodePlacement node = {.nodes = location_names(arena, op_location(op)),
                        .kind = graph_op_kind(graph_op(op))};
  return obstacle ? arena_printf(arena, "%s %s", node_placement_title(arena, &node), obstacle)
                  : NULL;
}

static void explain_quantize(Rewriter *r, MlirOperation op, const char *cause) {
  if (!cause)
    cause = blame(r->arena, op, conversion_obstacle(r, op));
  if (!cause)
    cause = blame(r->arena, op,
                  "is out of reach of one rounding in 32 bits: the scales before it are too far "
                  "apart, or an operand or a clamp's result is not quantised");
  op_set_attribute(op, STAYS_FLOAT_ATTRIBUTE, string_attribute(op_context(op), cause));
}

void explain_floats(Rewriter *r, MlirOperation function) {
  OpList ops = floats_between_integers(r->arena, function, &r->constants);
  Map causes = {0};
  for (int k = 0; k < ops.count; k++) {
    MlirOperation op = ops.items[k];
    const char *cause = NULL;
    for (int i = 0; !cause && i < op_operand_count(op); i++)
      cause = map_get(&causes, op_operand(op, i).ptr);
    if (op_is(op, "graph.quantize"))
      explain_quantize(r, op, cause);
    else
      map_put(r->arena, &causes, op_result(op, 0).ptr,
              (void *)(cause ? cause : blame(r->arena, op, own_obstacle(r, op))));
  }
}
