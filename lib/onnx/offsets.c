#include "onnx/offsets.h"

enum { MOST_STEPS = 32, LONGEST_CONSTANT = 1 << 16 };

static bool has_signed_integers(MlirValue x) {
  MlirType element = value_element(x);
  return mlirTypeIsAInteger(element) && !type_is_unsigned(element) && !type_is_bool(element);
}

static int64_t length_of(MlirValue x) { return shape_elements(value_shape(x)); }

static bool known_element(OnnxNode *node, MlirValue x, int64_t element, int64_t *number) {
  if (node->failed || length_of(x) > LONGEST_CONSTANT || !onnx_is_known(node, x))
    return false;
  MlirValue constant = onnx_constant(node, x, "input");
  IntList numbers = constant.ptr ? constant_ints(node, constant) : (IntList){0};
  if (!numbers.count || element >= numbers.count)
    return false;
  *number = numbers.items[element];
  return true;
}

static bool step_through_sum(OnnxNode *node, MlirOperation op, OffsetValue *at) {
  bool subtracts = op_is(op, "graph.sub");
  int64_t elements[2], number;
  for (int i = 0; i < 2; i++) {
    int64_t length = length_of(op_operand(op, i));
    if (length != 1 && length != length_of(at->base))
      return false;
    elements[i] = length == 1 ? 0 : at->element;
  }
  for (int i = subtracts; i < 2; i++)
    if (known_element(node, op_operand(op, i), elements[i], &number) && number > -MAX_ELEMENTS &&
        number < MAX_ELEMENTS) {
      *at = (OffsetValue){op_operand(op, 1 - i), elements[1 - i],
                          at->offset + (subtracts ? -number : number)};
      return true;
    }
  return false;
}

// Moves to an operand of the base's definition, if it can.
static bool step_back(OnnxNode *node, OffsetValue *at) {
  MlirOperation op = value_definition(at->base);
  if (op_is(op, "graph.add") || op_is(op, "graph.sub"))
    return step_through_sum(node, op, at);
  bool widens =
      op_is(op, "graph.cast") && has_signed_integers(op_operand(op, 0)) &&
      element_bytes(value_element(op_operand(op, 0))) <= element_bytes(value_element(at->base));
  if (widens || op_is(op, "graph.reshape")) {
    at->base = op_operand(op, 0);
    return true;
  }
  if (op_is(op, "graph.concat") && value_shape(at->base).rank == 1) {
    int part = 0;
    while (at->element >= length_of(op_operand(op, part)))
      at->element -= length_of(op_operand(op, part++));
    at->base = op_operand(op, part);
    return true;
  }
  int64_t index;
  if (!op_is(op, "graph.gather") || value_shape(op_operand(op, 0)).rank != 1 ||
      !known_element(node, op_operand(op, 1), at->element, &index))
    return false;
  int64_t length = length_of(op_operand(op, 0));
  if (index < -length || index >= length)
    return false;
  *at = (OffsetValue){op_operand(op, 0), index < 0 ? index + length : index, at->offset};
  return true;
}

OffsetValue offset_value(OnnxNode *node, MlirValue x, int64_t element) {
  OffsetValue at = {x, element, 0};
  for (int step = 0; has_signed_integers(x) && step < MOST_STEPS; step++) {
    int64_t number;
    if (!at.offset && known_element(node, at.base, at.element, &number))
      return (OffsetValue){.offset = number};
    if (!step_back(node, &at))
      break;
  }
  return at;
}

bool offset_distance(OffsetValue from, OffsetValue to, int64_t *distance) {
  if (!from.base.ptr || from.base.ptr != to.base.ptr || from.element != to.element)
    return false;
  *distance = to.offset - from.offset;
  return true;
}
