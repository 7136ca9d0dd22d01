#include "passes/loop/index_code.h"

static MlirValue emit_atom(Builder *b, const IndexCode *code, const Atom *atom) {
  if (atom->kind == ATOM_VARIABLE)
    return code->variable(b, atom->variable, code->data);
  MlirValue operand = emit_index(b, code, atom->operand);
  MlirValue divisor = ir_integer(b, code->type, atom->divisor);
  if (index_range(atom->operand).low >= 0)
    return ir_binary(b, atom->kind == ATOM_MOD ? "arith.remui" : "arith.divui", operand, divisor);
  MlirValue remainder = ir_binary(b, "arith.remsi", operand, divisor);
  MlirValue negative = ir_compare(b, COMPARE_LT, remainder, ir_integer(b, code->type, 0), false);
  remainder = ir_select(b, negative, ir_add(b, remainder, divisor), remainder);
  if (atom->kind == ATOM_MOD)
    return remainder;
  return ir_binary(b, "arith.divsi", ir_sub(b, operand, remainder), divisor);
}

// The constant comes last, so that unrolled copies share the rest and differ in a displacement.
MlirValue emit_index(Builder *b, const IndexCode *code, Index index) {
  MlirValue sum = NO_VALUE;
  for (int i = 0; i < index.count; i++) {
    MlirValue term = emit_atom(b, code, index.terms[i].atom);
    if (index.terms[i].coefficient != 1)
      term = ir_mul(b, term, ir_integer(b, code->type, index.terms[i].coefficient));
    sum = sum.ptr ? ir_add(b, sum, term) : term;
  }
  if (sum.ptr && !index.constant)
    return sum;
  MlirValue constant = ir_integer(b, code->type, index.constant);
  return sum.ptr ? ir_add(b, sum, constant) : constant;
}

MlirValue emit_conditions(Builder *b, const IndexCode *code, IndexList conditions, MlirValue also) {
  for (int i = 0; i < conditions.count; i++) {
    // A value from data may be anything, so compare it with the bound rather than subtract.
    Index terms = conditions.items[i];
    int64_t constant = terms.constant;
    terms.constant = 0;
    bool upper = terms.count && terms.terms[0].coefficient < 0;
    MlirValue value = emit_index(b, code, upper ? index_scale(b->indices, terms, -1) : terms);
    MlirValue bound = ir_integer(b, code->type, upper ? constant : -constant);
    MlirValue holds = ir_compare(b, upper ? COMPARE_LE : COMPARE_GE, value, bound, false);
    also = also.ptr ? ir_binary(b, "arith.andi", also, holds) : holds;
  }
  return also;
}
