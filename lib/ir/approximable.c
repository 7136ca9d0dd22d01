#include "ir/approximable.h"

#include "ir/arith.h"

static MlirAttribute permission(MlirContext context) {
  return mlirAttributeParseGet(context, string_ref("#arith.fastmath<afn>"));
}

MlirValue ir_approximable(Builder *b, const char *name, MlirValue x) {
  MlirValue result = ir_unary(b, name, x);
  if (mlirTypeIsAF32(value_type(x)))
    op_set_attribute(value_definition(result), "fastmath", permission(b->context));
  return result;
}

bool op_is_approximable(MlirOperation op) {
  MlirAttribute flags = op_attribute(op, "fastmath");
  return flags.ptr && op_operand_count(op) == 1 && mlirTypeIsAF32(value_type(op_operand(op, 0))) &&
         mlirAttributeEqual(flags, permission(op_context(op)));
}
