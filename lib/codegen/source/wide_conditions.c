// --loop-vectorize tests a sum of several indices from data in i128, which no language here has. A
// lane of that type is kept as the expression that it stands for, until it is compared.
#include "codegen/source/translator.h"

#include <string.h>

enum { WIDE_BITS = 128, SIGNED_AT_LEAST = 5 };

static bool is_wide(MlirValue value) {
  MlirType lane = lane_type(value_type(value));
  return mlirTypeIsAInteger(lane) && mlirIntegerTypeGetWidth(lane) == WIDE_BITS;
}

bool is_wide_arithmetic(MlirOperation op) {
  return op_result_count(op) == 1 &&
         is_wide(op_is(op, "arith.cmpi") ? op_operand(op, 0) : op_result(op, 0));
}

static bool is_zero(const Translator *t, MlirOperation constant) {
  const char *text = printed_attribute(t, constant, "value");
  return strncmp(text, "dense<0>", strlen("dense<0>")) == 0 || strcmp(text, "0 : i128") == 0;
}

// NULL for an op that is no part of such a test.
static Node *wide_lane(Translator *t, MlirOperation op, int lane) {
  Code *code = &t->code;
  Index x[2] = {0}, result = {0};
  for (int i = 0; i < op_operand_count(op) && i < COUNT_OF(x); i++) {
    Node *operand = lanes_of(t, op_operand(op, i)).items[lane];
    x[i] = is_wide(op_operand(op, i)) ? *operand->index
                                      : c_index_of(code, c_signed(code, operand, 64));
  }
  if (op_is(op, "arith.cmpi") && op_int(op, "predicate", 0) == SIGNED_AT_LEAST)
    return c_condition(code, index_sub(&code->indices, x[0], x[1]));
  if (op_is(op, "arith.index_cast"))
    result = x[0];
  else if (op_is(op, "arith.addi"))
    result = index_add(&code->indices, x[0], x[1]);
  else if (op_is(op, "arith.muli") && index_is_constant(x[1]))
    result = index_scale(&code->indices, x[0], x[1].constant);
  else if (!op_is(op, "arith.constant") || !is_zero(t, op))
    return NULL;
  Node *node = ARENA_NEW(code->arena, Node, 1);
  node->index = arena_copy(code->arena, &result, 1, sizeof result);
  return node;
}

bool translate_wide_arithmetic(Translator *t, MlirOperation op) {
  MlirType type = value_type(op_result(op, 0));
  bool is_known = op_is(op, "arith.cmpi") || op_is(op, "arith.index_cast") ||
                  op_is(op, "arith.addi") || op_is(op, "arith.muli") || op_is(op, "arith.constant");
  if (!check_type(t, op, type_shaped_like(mlirIndexTypeGet(op_context(op)), type)))
    return false;
  NodeList lanes = {0};
  for (int i = 0; i < lanes_in(type); i++) {
    Node *lane = is_known ? wide_lane(t, op, i) : NULL;
    if (!lane)
      return refuse_to_write(t, op, "it works on i128");
    VEC_PUSH(t->code.arena, &lanes, lane);
  }
  return define_lanes(t, op_result(op, 0), lanes);
}
