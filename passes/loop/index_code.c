#include "passes/loop/index_code.h"

#include <math.h>
#include <stdlib.h>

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

bool index_is_narrow(Index index) {
  const double limit = 1 << 30;
  double reach = fabs((double)index.constant);
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    if (atom->kind != ATOM_VARIABLE &&
        ((double)atom->divisor > limit || !index_is_narrow(atom->operand)))
      return false;
    Range range = atom_range(atom);
    double most = fmax(fmax(fabs((double)range.low), fabs((double)range.high)), 1);
    reach += most * fabs((double)index.terms[i].coefficient);
  }
  return reach <= limit;
}

int64_t index_alignment(Index index, int64_t limit) {
  uint64_t bits = (uint64_t)index.constant | (uint64_t)limit;
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    uint64_t factor = 1;
    if (atom->kind == ATOM_MOD)
      factor = (uint64_t)index_alignment(index_constant(atom->divisor),
                                         index_alignment(atom->operand, limit));
    bits |= factor * (uint64_t)index.terms[i].coefficient;
  }
  return (int64_t)(bits & -bits);
}

static bool is_bounded(Index index) {
  Range range = index_range(index);
  return range.low > -INDEX_UNBOUNDED && range.high < INDEX_UNBOUNDED;
}

// For a sum that cannot wrap, or a lone atom.
static MlirValue emit_comparison(Builder *b, const IndexCode *code, Index terms) {
  int64_t constant = terms.constant;
  terms.constant = 0;
  bool upper = terms.count && terms.terms[0].coefficient < 0;
  MlirValue value = emit_index(b, code, upper ? index_scale(b->indices, terms, -1) : terms);
  MlirValue bound = ir_integer(b, code->type, upper ? constant : -constant);
  return ir_compare(b, upper ? COMPARE_LE : COMPARE_GE, value, bound, false);
}

// Once the term outweighs any bounded rest, its size no longer matters.
static MlirValue emit_clamped_sum(Builder *b, const IndexCode *code, Term term, Index rest) {
  int64_t limit = (INDEX_UNBOUNDED / llabs(term.coefficient)) + 1;
  MlirValue value = emit_atom(b, code, term.atom);
  value = ir_max(b, value, ir_integer(b, code->type, -limit), false);
  value = ir_min(b, value, ir_integer(b, code->type, limit), false);
  value = ir_mul(b, value, ir_integer(b, code->type, term.coefficient));
  return ir_add(b, value, emit_index(b, code, rest));
}

static MlirValue emit_wide_sum(Builder *b, const IndexCode *code, Index index) {
  MlirType wide = type_shaped_like(mlirIntegerTypeGet(b->context, 128), code->type);
  MlirValue sum =
      ir_convert(b, "arith.index_cast", ir_integer(b, code->type, index.constant), wide);
  for (int i = 0; i < index.count; i++) {
    MlirValue atom =
        ir_convert(b, "arith.index_cast", emit_atom(b, code, index.terms[i].atom), wide);
    MlirValue factor = ir_integer(b, code->type, index.terms[i].coefficient);
    sum = ir_add(b, sum, ir_mul(b, atom, ir_convert(b, "arith.index_cast", factor, wide)));
  }
  return sum;
}

// A value from data may be anything, and the proofs of bounds assume that no condition wraps.
static MlirValue emit_condition(Builder *b, const IndexCode *code, Index condition) {
  if (is_bounded(condition) || (condition.count == 1 && llabs(condition.terms[0].coefficient) == 1))
    return emit_comparison(b, code, condition);
  MlirValue sum = NO_VALUE;
  for (int i = 0; i < condition.count && !sum.ptr; i++) {
    Index rest = index_without(b->indices, condition, condition.terms[i].atom);
    if (is_bounded(rest))
      sum = emit_clamped_sum(b, code, condition.terms[i], rest);
  }
  sum = sum.ptr ? sum : emit_wide_sum(b, code, condition);
  return ir_compare(b, COMPARE_GE, sum, ir_constant_like(b, sum, 0), false);
}

MlirValue emit_conditions(Builder *b, const IndexCode *code, IndexList conditions, MlirValue also) {
  for (int i = 0; i < conditions.count; i++) {
    MlirValue holds = emit_condition(b, code, conditions.items[i]);
    also = also.ptr ? ir_binary(b, "arith.andi", also, holds) : holds;
  }
  return also;
}
