// The forms that --graph-pack-integers gives to integer products and to what follows them.
#include "ops/quantized.h"
#include "ops/scalar.h"

static MlirType integer_type(const Node *node, unsigned bits) {
  return mlirIntegerTypeGet(node->context, bits);
}

static void require_i32_parameters(Node *node, int first, Shape shape) {
  for (int i = first; i < node->operands.count; i++) {
    if (!mlirTypeEqual(node_element(node, i), integer_type(node, 32)))
      node_refuse(node, "needs i32 in operand %d, not %s", i,
                  type_text(node->arena, node_element(node, i)));
    if (!shape_equal(broadcast_shapes(node, shape, node_shape(node, i)), shape))
      node_refuse(node, "operand %d does not broadcast to %s", i, shape_text(node->arena, shape));
  }
}

static MlirType infer_weighted_sum(Node *node) {
  node_require_narrow(node, 0);
  node_require_narrow(node, 1);
  Shape shape = broadcast_shapes(node, node_shape(node, 0), node_shape(node, 1));
  require_i32_parameters(node, 2, shape);
  return tensor_type(shape, integer_type(node, 32));
}

static void lower_weighted_sum(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  MlirValue terms[2];
  for (int i = 0; i < COUNT_OF(terms); i++) {
    MlirValue x = scalar_cast(s->b, stage_read_broadcast(s, f->operands[i]),
                              node_element(f->node, i), element_of(f->result_type));
    terms[i] = ir_mul(s->b, x, stage_read_broadcast(s, f->operands[2 + i]));
  }
  stage_finish(s, ir_add(s->b, terms[0], terms[1]));
}

static MlirType infer_requantize_high(Node *node) {
  require_i32_parameters(node, 0, node_shape(node, 0));
  MlirAttribute to = node_attribute(node, "to");
  if (!mlirAttributeIsAType(to) || !type_is_narrow(mlirTypeAttrGetValue(to)))
    return node_refuse(node, "'to' must be i8, ui8 or i16");
  int64_t min = node_int(node, "min", 0), max = node_int(node, "max", 0);
  int64_t zero_point = node_int(node, "zero_point", 0);
  if (min < INT16_MIN || min > max || max > INT16_MAX || zero_point < INT16_MIN ||
      zero_point > INT16_MAX)
    return node_refuse(node, "'zero_point', 'min' and 'max' must fit 16 bits, and 'min' must not "
                             "be above 'max'");
  return tensor_type(node_shape(node, 0), mlirTypeAttrGetValue(to));
}

static void lower_requantize_high(Formula *f) {
  enum { INPUT, BIAS, MULTIPLIER, ROUNDING, SHIFT, COUNT };
  Stage *s = stage_for_result(f, NULL, NULL);
  Builder *b = s->b;
  MlirValue x[COUNT];
  for (int i = 0; i < COUNT; i++)
    x[i] = stage_read_broadcast(s, f->operands[i]);
  MlirType word = integer_type(f->node, 32), wide = integer_type(f->node, 64);
  MlirValue y = ir_convert(b, "arith.extsi", ir_add(b, x[INPUT], x[BIAS]), wide);
  y = ir_mul(b, y, ir_convert(b, "arith.extsi", x[MULTIPLIER], wide));
  y = ir_convert(b, "arith.trunci", ir_binary(b, "arith.shrui", y, ir_integer(b, wide, 32)), word);
  y = ir_binary(b, "arith.shrsi", ir_add(b, y, x[ROUNDING]), x[SHIFT]);
  y = ir_add(b, y, ir_integer(b, word, node_int(f->node, "zero_point", 0)));
  y = ir_max(b, y, ir_integer(b, word, node_int(f->node, "min", 0)), false);
  y = ir_min(b, y, ir_integer(b, word, node_int(f->node, "max", 0)), false);
  stage_finish(s, ir_convert(b, "arith.trunci", y, scalar_type(element_of(f->result_type))));
}

static const GraphOp ops[] = {
    {OPERATOR("weighted_sum",
              .summary = "a * a_factor + b * b_factor in i32, where a and b have i8, ui8 or i16.",
              .example = "%y = graph.weighted_sum %a, %b, %f, %g\n"
                         "    : tensor<4x8xui8>, tensor<4x8xi16>, tensor<i32>, tensor<i32>",
              .operands = "a b a_factor b_factor"),
     .fusion = FUSION_ELEMENTWISE, .elements = ELEMENTS_INTEGERS, .keeps_dimensions = true,
     .infer = infer_weighted_sum, .lower = lower_weighted_sum},
    {OPERATOR(
         "requantize_high",
         .summary = "((h + rounding) >> shift) + zero_point, clamped, where h is the upper half of "
                    "the 64-bit product (x + bias) * multiplier. All operands have i32.",
         .example = "%y = graph.requantize_high %x, %bias, %multiplier, %rounding, %shift\n"
                    "    {min = 0, max = 255, to = i16}\n"
                    "    : tensor<4x8xi32>, tensor<8xi32>, tensor<8xi32>, tensor<i32>, tensor<i32>",
         .operands = "x bias multiplier rounding shift",
         ATTRIBUTE_DEFS({"to", ATTRIBUTE_ANY, false,
                         "The element type of the result, which takes the low bits: i8, ui8 or "
                         "i16."},
                        {"zero_point", ATTRIBUTE_INT, true, "0 by default."},
                        {"min", ATTRIBUTE_INT, false, "The lower bound."},
                        {"max", ATTRIBUTE_INT, false, "The upper bound."})),
     .fusion = FUSION_ELEMENTWISE, .elements = ELEMENTS_INTEGERS, .keeps_dimensions = true,
     .infer = infer_requantize_high, .lower = lower_requantize_high},
};

const OpTable widening_ops = OP_TABLE(ops);
