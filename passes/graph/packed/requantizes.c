// A requantize that shifts by more than 32 needs only the upper half of its product, since the half
// that it adds has no lower bits. The rest of its work then fits 32-bit lanes.
#include "passes/graph/packed/packer.h"

#include "dialects/te/requantize.h"

#include <math.h>

enum { INPUT, BIAS, MULTIPLIER, SHIFT, HALF_BITS = 32, BYTE_GAIN_BITS = 16 };

typedef struct {
  Numbers multiplier, rounding, shift;
} HighForm;

// Doubles each multiplier for as long as it fits. False if some shift is still too short.
static bool find_high_form(Arena *arena, Numbers multiplier, Numbers shift, HighForm *form) {
  Shape shape = joint_shape(multiplier.shape, shift.shape);
  *form =
      (HighForm){numbers_new(arena, shape), numbers_new(arena, shape), numbers_new(arena, shape)};
  for (int64_t i = 0, count = shape_elements(shape); i < count; i++) {
    double factor = numbers_at(multiplier, shape, i);
    int bits = (int)fmin(fmax(numbers_at(shift, shape, i), 0), REQUANTIZE_MAX_SHIFT);
    for (; bits <= HALF_BITS && fabs(2 * factor) <= INT32_MAX; bits++)
      factor *= 2;
    if (bits <= HALF_BITS)
      return false;
    form->multiplier.values[i] = factor;
    form->shift.values[i] = bits - HALF_BITS;
    form->rounding.values[i] = ldexp(1, bits - HALF_BITS - 1);
  }
  return true;
}

static MlirValue parameter(Builder *b, Numbers x) {
  return numbers_constant(b, numbers_compact(b->arena, x), signed_type(b, 32));
}

// An 8-bit tensor times constants.
typedef struct {
  MlirValue bytes;
  Numbers factor;
} Addend;

static Addend addend_of(const Packer *p, MlirValue value) {
  MlirOperation op = value_definition(value);
  Numbers factor = numbers_scalar(p->arena, 1);
  if (op_is(op, "graph.mul")) {
    factor = known_numbers(p, op_operand(op, 1));
    op = value_definition(op_operand(op, 0));
  }
  if (!factor.values || !op_is(op, "graph.cast") ||
      !type_is_byte(element_of(value_type(op_operand(op, 0)))) ||
      !shape_equal(value_shape(op_operand(op, 0)), value_shape(value)))
    return (Addend){0};
  return (Addend){op_operand(op, 0), factor};
}

// As one operator, a sum of two tensors cannot be torn between the kernels that make them, which
// would store one in i32. It reads what a product reads anyway, and the bias makes up for that.
static void join_sum(const Packer *p, Builder *b, MlirValue *sum, MlirValue *bias) {
  MlirOperation op = value_definition(*sum);
  if (!op_is(op, "graph.add"))
    return;
  Addend terms[] = {addend_of(p, op_operand(op, 0)), addend_of(p, op_operand(op, 1))};
  if (!terms[0].bytes.ptr || !terms[1].bytes.ptr)
    return;
  MlirValue factors[2];
  for (int i = 0; i < COUNT_OF(terms); i++) {
    factors[i] = parameter(b, terms[i].factor);
    const Centred *centred = map_get(&p->centred, terms[i].bytes.ptr);
    if (!centred)
      continue;
    terms[i].bytes = centred->value;
    if (!centred->zero_point)
      continue;
    MlirValue zero = parameter(b, numbers_scalar(p->arena, (double)centred->zero_point));
    MlirValue missing = GRAPH_VALUE(b, "graph.mul", OPERANDS(factors[i], zero));
    *bias = GRAPH_VALUE(b, "graph.add", OPERANDS(*bias, missing));
  }
  *sum = GRAPH_VALUE(b, "graph.weighted_sum",
                     OPERANDS(terms[0].bytes, terms[1].bytes, factors[0], factors[1]));
}

// Bytes leave room to be scaled up first, which lengthens the shift by as much.
static void amplify_bytes(const Packer *p, Builder *b, MlirValue *sum, MlirValue *bias,
                          Numbers *shift) {
  MlirOperation cast = value_definition(*sum);
  if (!op_is(cast, "graph.cast") || !type_is_byte(element_of(value_type(op_operand(cast, 0)))))
    return;
  Numbers offset = known_numbers(p, *bias), gain = numbers_scalar(p->arena, 1 << BYTE_GAIN_BITS);
  bool fits =
      offset.values && (numbers_largest_magnitude(offset) + UINT8_MAX) * *gain.values <= INT32_MAX;
  for (int64_t i = 0, count = numbers_count(*shift); i < count; i++)
    fits &= shift->values[i] >= 0 && shift->values[i] + BYTE_GAIN_BITS <= REQUANTIZE_MAX_SHIFT;
  if (!fits)
    return;
  *sum = GRAPH_VALUE(b, "graph.mul", OPERANDS(*sum, parameter(b, gain)));
  *bias = parameter(b, numbers_mul(p->arena, offset, gain));
  *shift = numbers_add(p->arena, *shift, numbers_scalar(p->arena, BYTE_GAIN_BITS));
}

static MlirValue high_requantize(Builder *b, const MlirValue *operands, int count,
                                 OutputRange range, MlirType element) {
  return GRAPH_VALUE(
      b, "graph.requantize_high", .operands = operands, .operand_count = count,
      ATTRIBUTES(OUTPUT_RANGE_ATTRIBUTES(b->context, range), {"to", mlirTypeAttrGet(element)}));
}

void narrow_requantize(Packer *p, MlirOperation op) {
  Builder b = builder_before(p->builder, op);
  MlirValue sum = op_operand(op, INPUT), bias = op_operand(op, BIAS), result = op_result(op, 0);
  join_sum(p, &b, &sum, &bias);
  mlirOperationSetOperand(op, INPUT, sum);
  mlirOperationSetOperand(op, BIAS, bias);

  Node node = node_of(p->arena, op);
  Numbers multiplier = known_numbers(p, op_operand(op, MULTIPLIER));
  Numbers shift = known_numbers(p, op_operand(op, SHIFT));
  if (node_flag(&node, "double_round", false) || !multiplier.values || !shift.values)
    return;
  amplify_bytes(p, &b, &sum, &bias, &shift);
  HighForm form;
  if (!find_high_form(p->arena, multiplier, shift, &form))
    return;
  MlirValue operands[] = {sum, bias, NO_VALUE, NO_VALUE, NO_VALUE};
  operands[2] = parameter(&b, form.multiplier);
  operands[3] = parameter(&b, form.rounding);
  operands[4] = parameter(&b, form.shift);
  MlirType element = element_of(value_type(result));
  OutputRange range = node_output_range(&node, element);
  const Centred *centred = map_get(&p->centred, result.ptr);
  if (centred) {
    int64_t zero = centred->zero_point;
    OutputRange moved = {range.zero_point - zero, range.min - zero, range.max - zero};
    mlirValueReplaceAllUsesOfWith(centred->value, high_requantize(&b, operands, COUNT_OF(operands),
                                                                  moved, signed_type(&b, 16)));
  }
  mlirValueReplaceAllUsesOfWith(result,
                                high_requantize(&b, operands, COUNT_OF(operands), range, element));
}
