// Operators that lead to, from and between quantised tensors.
#include "ops/quantized.h"

#include "dialects/te/requantize.h"
#include "ops/scalar.h"

enum { TABLE_ENTRIES = 256 };

static MlirType i32_type(MlirContext context) { return mlirIntegerTypeGet(context, 32); }

// Refuses unless the operand has i8 or ui8.
static void require_bytes(Node *node, int operand) {
  if (!type_is_byte(node_element(node, operand)))
    node_refuse(node, "needs i8 or ui8 in operand %d, not %s", operand,
                type_text(node->arena, node_element(node, operand)));
}

void node_require_narrow(Node *node, int operand) {
  if (!type_is_narrow(node_element(node, operand)))
    node_refuse(node, "needs i8, ui8 or i16 in operand %d, not %s", operand,
                type_text(node->arena, node_element(node, operand)));
}

MlirType node_widening_sum(Node *node) {
  if (!mlirTypeIsAFloat(node_element(node, 0))) {
    node_require_narrow(node, 0);
    node_require_narrow(node, 1);
    return mlirIntegerTypeGet(node->context, 32);
  }
  for (int i = 0; i < 2; i++)
    if (!type_is_half(node_element(node, i)) && !mlirTypeIsAF32(node_element(node, i)))
      node_refuse(node, "needs f16, bf16 or f32 in operand %d, not %s", i,
                  type_text(node->arena, node_element(node, i)));
  return mlirF32TypeGet(node->context);
}

static void require_broadcast(Node *node, const char *role, Shape from, Shape to) {
  bool fits = from.rank <= to.rank;
  for (int d = 0; fits && d < from.rank; d++)
    fits = from.dims[d] == 1 || from.dims[d] == to.dims[d + to.rank - from.rank];
  if (!fits)
    node_refuse(node, "its %s, %s, does not broadcast to %s", role, shape_text(node->arena, from),
                shape_text(node->arena, to));
}

static void require_element(Node *node, int operand, const char *role, MlirType element) {
  if (!mlirTypeEqual(node_element(node, operand), element))
    node_refuse(node, "needs %s as its %s, not %s", type_text(node->arena, element), role,
                type_text(node->arena, node_element(node, operand)));
}

//===--- Factors of integer products ---===//

// The zero point's shape as it broadcasts.
static Shape zero_point_shape(const Node *node, Factor factor) {
  Shape shape = node_shape(node, factor.operand + 2);
  if (shape.rank == 1)
    while (shape.rank < node_shape(node, factor.operand).rank - factor.vector_axis)
      shape.dims[shape.rank++] = 1;
  return shape;
}

void node_check_factor(Node *node, Factor factor) {
  require_bytes(node, factor.operand);
  if (node->problem || node->operands.count <= factor.operand + 2)
    return;
  Shape own = zero_point_shape(node, factor), allowed = node_shape(node, factor.operand);
  for (int d = 0; d < allowed.rank; d++)
    if (factor.summed >> d & 1)
      allowed.dims[d] = 1;
  const char *role = factor.operand ? "second zero point" : "first zero point";
  require_element(node, factor.operand + 2, role, node_element(node, factor.operand));
  require_broadcast(node, role, own, allowed);
}

MlirValue stage_read_factor(Formula *f, Stage *s, Factor factor, const Index *at) {
  MlirType element = node_element(f->node, factor.operand), wide = i32_type(s->b->context);
  MlirValue x = scalar_cast(s->b, stage_read(s, f->operands[factor.operand], at), element, wide);
  if (f->node->operands.count <= factor.operand + 2)
    return x;
  IndexList zero_at = broadcast_indices(s->b->arena, zero_point_shape(f->node, factor),
                                        node_shape(f->node, factor.operand), at);
  MlirValue zero = stage_read(s, f->operands[factor.operand + 2], zero_at.items);
  return ir_sub(s->b, x, scalar_cast(s->b, zero, element, wide));
}

//===--- To and from floats ---===//

static void check_parameters(Node *node, MlirType stored) {
  if (mlirTypeIsAFloat(stored) || type_is_bool(stored) || element_bytes(stored) > 4)
    node_refuse(node, "quantised elements must be integers of 8 to 32 bits, not %s",
                type_text(node->arena, stored));
  if (!mlirTypeIsAFloat(node_element(node, 1)))
    node_refuse(node, "needs floats as its scale, not %s",
                type_text(node->arena, node_element(node, 1)));
  require_broadcast(node, "scale", node_shape(node, 1), node_shape(node, 0));
  require_broadcast(node, "zero point", node_shape(node, 2), node_shape(node, 0));
}

static MlirType infer_quantize(Node *node) {
  check_parameters(node, node_element(node, 2));
  require_element(node, 1, "scale", node_element(node, 0));
  return tensor_type(node_shape(node, 0), node_element(node, 2));
}

static MlirType infer_dequantize(Node *node) {
  check_parameters(node, node_element(node, 0));
  require_element(node, 2, "zero point", node_element(node, 0));
  return tensor_type(node_shape(node, 0), node_element(node, 1));
}

static void lower_quantize(Formula *f) {
  formula_widen(f);
  Stage *s = stage_for_result(f, NULL, NULL);
  MlirType real = type_widened(node_element(f->node, 0)), stored = node_element(f->node, 2);
  MlirValue x = stage_read_broadcast(s, f->operands[0]);
  MlirValue scale = stage_read_broadcast(s, f->operands[1]);
  MlirValue zero = scalar_cast(s->b, stage_read_broadcast(s, f->operands[2]), stored, real);
  MlirValue steps = ir_unary(s->b, "math.roundeven", scalar_divide(s->b, real, x, scale));
  stage_finish(s, scalar_cast(s->b, ir_add(s->b, steps, zero), real, stored));
}

static void lower_dequantize(Formula *f) {
  formula_widen(f);
  Stage *s = stage_for_result(f, NULL, NULL);
  MlirType stored = node_element(f->node, 0);
  MlirType wide = mlirIntegerTypeGet(s->b->context, element_bytes(stored) < 4 ? 32 : 64);
  MlirValue x = scalar_cast(s->b, stage_read_broadcast(s, f->operands[0]), stored, wide);
  MlirValue zero = scalar_cast(s->b, stage_read_broadcast(s, f->operands[2]), stored, wide);
  MlirValue steps = scalar_cast(s->b, ir_sub(s->b, x, zero), wide, element_of(f->result_type));
  stage_finish(s, ir_mul(s->b, steps, stage_read_broadcast(s, f->operands[1])));
}

//===--- Between integers ---===//

OutputRange node_output_range(const Node *node, MlirType element) {
  int low = lowest_byte(element);
  return (OutputRange){node_int(node, "zero_point", 0), node_int(node, "min", low),
                       node_int(node, "max", low + UINT8_MAX)};
}

static MlirType infer_requantize(Node *node) {
  static const char *const roles[] = {"input", "bias", "multiplier", "shift"};
  for (int i = 0; i < COUNT_OF(roles); i++) {
    require_element(node, i, roles[i], mlirIntegerTypeGet(node->context, i == 3 ? 8 : 32));
    require_broadcast(node, roles[i], node_shape(node, i), node_shape(node, 0));
  }
  MlirAttribute to = node_attribute(node, "to");
  if (!mlirAttributeIsAType(to) || !type_is_byte(mlirTypeAttrGetValue(to)))
    return node_refuse(node, "'to' must be i8 or ui8");
  MlirType element = mlirTypeAttrGetValue(to);
  OutputRange range = node_output_range(node, element);
  int low = lowest_byte(element), high = low + UINT8_MAX;
  if (range.min < low || range.max > high || range.zero_point < low || range.zero_point > high)
    return node_refuse(node, "'zero_point', 'min' and 'max' must lie in [%d, %d]", low, high);
  if (range.min > range.max)
    return node_refuse(node, "'min' is above 'max'");
  return tensor_type(node_shape(node, 0), element);
}

static MlirValue clamped(Builder *b, MlirValue x, int64_t least, int64_t most) {
  x = ir_max(b, x, ir_integer(b, value_type(x), least), false);
  return ir_min(b, x, ir_integer(b, value_type(x), most), false);
}

// `x` has the operands of te.requantize.
static MlirValue requantize_twice(Builder *b, const MlirValue *x, OutputRange range) {
  MlirType wide = mlirIntegerTypeGet(b->context, 64);
  MlirValue zero = ir_integer(b, wide, 0), one = ir_integer(b, wide, 1);
  MlirValue sum = ir_convert(b, "arith.extsi", ir_add(b, x[0], x[1]), wide);
  MlirValue shift = ir_convert(b, "arith.extui", clamped(b, x[3], 0, REQUANTIZE_MAX_SHIFT), wide);
  MlirValue is_long = ir_compare(b, COMPARE_GT, shift, ir_integer(b, wide, 31), false);
  MlirValue nudge = ir_select(b, is_long, ir_integer(b, wide, 1 << 30), zero);
  MlirValue is_negative = ir_compare(b, COMPARE_LT, sum, zero, false);
  nudge = ir_select(b, is_negative, ir_sub(b, zero, nudge), nudge);
  MlirValue half = ir_binary(b, "arith.shrui", ir_binary(b, "arith.shli", one, shift), one);
  MlirValue y = ir_mul(b, sum, ir_convert(b, "arith.extsi", x[2], wide));
  y = ir_binary(b, "arith.shrsi", ir_add(b, y, ir_add(b, half, nudge)), shift);
  y = clamped(b, ir_add(b, y, ir_integer(b, wide, range.zero_point)), range.min, range.max);
  return ir_convert(b, "arith.trunci", y, value_type(x[3]));
}

static void lower_requantize(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  MlirValue x[4];
  for (int i = 0; i < COUNT_OF(x); i++)
    x[i] = stage_read_broadcast(s, f->operands[i]);
  OutputRange range = node_output_range(f->node, element_of(f->result_type));
  stage_finish(s, node_flag(f->node, "double_round", false)
                      ? requantize_twice(s->b, x, range)
                      : te_requantize(s->b, x[0], x[1], x[2], x[3], range));
}

static MlirType infer_lookup(Node *node) {
  require_bytes(node, 0);
  if (!shape_equal(node_shape(node, 1), (Shape){1, {TABLE_ENTRIES}}))
    return node_refuse(node, "needs a table of %d elements in one dimension, not %s", TABLE_ENTRIES,
                       shape_text(node->arena, node_shape(node, 1)));
  return tensor_type(node_shape(node, 0), node_element(node, 1));
}

static void lower_lookup(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  MlirValue byte = ir_convert(s->b, "arith.index_castui", stage_read_broadcast(s, f->operands[0]),
                              mlirIndexTypeGet(s->b->context));
  Index entry = index_of_value(s->indices, byte);
  stage_finish(s, stage_read(s, f->operands[1], &entry));
}

#define QUANTIZED(element_class, inference, formula)                                               \
  .fusion = FUSION_ELEMENTWISE, .elements = (element_class), .keeps_dimensions = true,             \
  .infer = (inference), .lower = (formula)

static const GraphOp ops[] = {
    {OPERATOR("quantize",
              .summary = "x / scale, rounded with halves to even, plus zero_point, saturated to "
                         "the type of zero_point. NaN gives 0. The parameters broadcast to x.",
              .example = "%y = graph.quantize %x, %scale, %zero\n"
                         "    : tensor<4x8xf32>, tensor<f32>, tensor<ui8>",
              .operands = "x scale zero_point"),
     QUANTIZED(ELEMENTS_FLOATS, infer_quantize, lower_quantize)},
    {OPERATOR("dequantize",
              .summary = "(x - zero_point) * scale, in the type of scale. The parameters broadcast "
                         "to x.",
              .example = "%y = graph.dequantize %x, %scale, %zero\n"
                         "    : tensor<4x8xi8>, tensor<4x1xf32>, tensor<i8>",
              .operands = "x scale zero_point"),
     QUANTIZED(ELEMENTS_NUMBERS, infer_dequantize, lower_dequantize)},
    {OPERATOR(
         "requantize",
         .summary = "`te.requantize` of each element: (x + bias) * multiplier / 2^shift + "
                    "zero_point, rounded once and clamped. The parameters broadcast to x.",
         .example =
             "%y = graph.requantize %x, %bias, %multiplier, %shift {zero_point = 3, to = ui8}\n"
             "    : tensor<4x8xi32>, tensor<8xi32>, tensor<8xi32>, tensor<i8>",
         .operands = "x bias multiplier shift",
         ATTRIBUTE_DEFS(
             {"to", ATTRIBUTE_ANY, false, "The element type of the result: i8 or ui8."},
             {"zero_point", ATTRIBUTE_INT, true, "0 by default."},
             {"min", ATTRIBUTE_INT, true, "The lower bound; that of the type by default."},
             {"max", ATTRIBUTE_INT, true, "The upper bound; that of the type by default."},
             {"double_round", ATTRIBUTE_BOOL, true,
              "As TOSA's DOUBLE_ROUND: where the shift is above 31, the product first moves away "
              "from zero by 2^30."})),
     QUANTIZED(ELEMENTS_NUMBERS, infer_requantize, lower_requantize)},
    {OPERATOR("lookup",
              .summary = "For each 8-bit element, the entry of the table at its bits, read as an "
                         "unsigned number.",
              .example = "%y = graph.lookup %x, %table : tensor<4x8xi8>, tensor<256xi8>",
              .operands = "x table"),
     QUANTIZED(ELEMENTS_NUMBERS, infer_lookup, lower_lookup)},
};

const OpTable quantized_ops = OP_TABLE(ops);
