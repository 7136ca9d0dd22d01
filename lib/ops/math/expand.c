#include "ops/math/expand.h"

#include "ir/dialect.h"
#include "ops/math/floats.h"
#include "ops/math/halves.h"

#include <string.h>

// The math ops that every target has instructions for.
static const char *const instructions[] = {
    "math.sqrt",     "math.absf", "math.floor", "math.ceil", "math.roundeven", "math.trunc",
    "math.copysign", "math.absi", "math.ctlz",  "math.cttz", "math.ctpop",
};

static const Expansion *find_expansion(MlirOperation op) {
  const Expansion *tables[] = {function_expansions, trigonometric_expansions, remainder_expansions,
                               integer_expansions};
  const char *name = op_name(op);
  for (int i = 0; i < COUNT_OF(tables); i++)
    for (const Expansion *row = tables[i]; row->op; row++)
      if (strcmp(row->op, name) == 0)
        return row;
  return NULL;
}

static bool is_instruction(MlirOperation op, bool has_fma) {
  for (int i = 0; i < COUNT_OF(instructions); i++)
    if (op_is(op, instructions[i]))
      return true;
  return op_in_dialect(op, "arith") || (has_fma && op_is(op, "math.fma"));
}

static bool is_arithmetic(MlirOperation op) {
  if (op_is(op, "te.requantize"))
    return true;
  if ((!op_in_dialect(op, "arith") && !op_in_dialect(op, "math")) || !op_operand_count(op))
    return false;
  MlirType type = value_type(op_result(op, 0));
  if (mlirTypeIsAVector(type))
    return mlirShapedTypeGetRank(type) <= MAX_RANK && !mlirVectorTypeIsScalable(type);
  return !mlirTypeIsAShaped(type);
}

// Null when all of the op's types are those of elements or indices.
static MlirType unsupported_type(MlirOperation op) {
  int operands = op_operand_count(op);
  for (int i = 0; i < operands + op_result_count(op); i++) {
    MlirType type =
        lane_type(value_type(i < operands ? op_operand(op, i) : op_result(op, i - operands)));
    if ((mlirTypeIsAInteger(type) || mlirTypeIsAFloat(type)) && !element_code(type))
      return type;
  }
  return NO_TYPE;
}

static bool expand(Builder *b, MlirOperation op, MathUnit unit) {
  MlirType unsupported = unsupported_type(op);
  if (unsupported.ptr)
    return op_error(op,
                    "works on %s; arithmetic takes f16, bf16, f32, f64, i1, i8 to i64 and index",
                    type_text(b->arena, unsupported));
  if (op_attribute(op, "roundingmode").ptr)
    return op_error(op, "names a rounding mode; kernels always round to nearest, ties to even");
  if (op_computes_with_halves(op) && op_result_count(op) == 1) {
    MlirOperation left;
    halves_expand(b, op, unit.has_f64, &left);
    if (!left.ptr)
      return true;
    Builder before = builder_before(b, left);
    return expand(&before, left, unit);
  }
  const Expansion *expansion = find_expansion(op);
  if (!expansion && is_instruction(op, unit.has_fma))
    return true;
  MlirValue x = op_operand(op, 0);
  if (op_is(op, "math.fma")) {
    if (is_wide(x))
      return op_error(
          op, "needs an instruction that the target lacks for f64; write a product and a sum");
    op_replace(op, narrow(b, wide_multiply_add(b, x, op_operand(op, 1), op_operand(op, 2))));
    return true;
  }
  if (!expansion)
    return op_error(op, "is not supported: it needs a math library, which an artifact cannot call");
  bool lacks_f64 = !unit.has_f64 && (expansion->in_f64 || expansion->without_f64) && !is_wide(x);
  MlirValue result = lacks_f64 ? (expansion->without_f64 ? expansion->without_f64(b, op) : NO_VALUE)
                     : expansion->unary  ? expansion->unary(b, x)
                     : expansion->binary ? expansion->binary(b, x, op_operand(op, 1))
                     : expansion->in_f64 ? narrow_like(b, expansion->in_f64(b, widen(b, x)), x)
                                         : expansion->rewrite(b, op);
  if (result.ptr)
    op_replace(op, result);
  return true;
}

bool math_expand(const Builder *builder, MlirOperation root, MathUnit unit) {
  OpList ops = op_collect(builder->arena, root, NULL);
  bool succeeded = true;
  for (int i = 0; i < ops.count; i++) {
    if (!is_arithmetic(ops.items[i]))
      continue;
    Builder b = builder_before(builder, ops.items[i]);
    succeeded &= expand(&b, ops.items[i], unit);
  }
  return succeeded;
}
