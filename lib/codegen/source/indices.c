#include "codegen/source/scalars.h"

#include "support/integer.h"

#include <stdlib.h>

enum { INDEX_BITS = 64 };

bool c_known_index(const Node *number, Index *index) {
  if (!range_is_bounded(number->range) || (!number->is_literal && !number->index))
    return false;
  *index = number->is_literal ? index_constant(number->range.low) : *number->index;
  return true;
}

Index c_index_of(Code *code, Node *number) {
  Index index;
  if (c_known_index(number, &index))
    return index;
  if (number->index)
    return *number->index;
  // Half a bound would not keep arithmetic on the value from overflowing.
  index = index_placeholder(&code->indices,
                            range_is_bounded(number->range) ? number->range : c_range(C_I64));
  map_put(code->arena, &code->atoms, index.terms[0].atom, number);
  number->index = arena_copy(code->arena, &index, 1, sizeof index);
  number->needs_name = true;
  return index;
}

static Node *atom_code(Code *code, const Atom *atom) {
  if (atom->kind == ATOM_VARIABLE)
    return map_get(&code->atoms, atom);
  bool is_mod = atom->kind == ATOM_MOD;
  Node *x = c_index(code, atom->operand), *divisor = c_integer(code, atom->divisor);
  if (x->range.low >= 0)
    return c_divide(code, is_mod ? '%' : '/', x, divisor, INDEX_BITS);
  // C's division rounds toward zero.
  if ((atom->divisor & (atom->divisor - 1)) == 0) {
    Node *other = c_integer(code, is_mod ? atom->divisor - 1
                                         : __builtin_ctzll((unsigned long long)atom->divisor));
    return is_mod ? c_bitwise(code, '&', x, other, INDEX_BITS)
                  : c_shift_right(code, x, other, INDEX_BITS);
  }
  CType type = c_common_type(x, divisor);
  x = c_convert(code, x, type);
  Node *result = c_call_helper(code, is_mod ? "mod" : "floordiv",
                               is_mod ? "a % b + (a % b < 0 ? b : 0)" : "a / b - (a % b < 0)", x,
                               c_convert(code, divisor, type));
  result->range = atom_range(atom);
  return result;
}

static Node *add_terms(Code *code, Node *sum, Index index, char sign) {
  for (int i = 0; i < index.count; i++) {
    Term term = index.terms[i];
    if ((term.coefficient > 0) != (sign == '+'))
      continue;
    Node *atom = atom_code(code, term.atom), *factor = c_integer(code, llabs(term.coefficient));
    sum = c_arithmetic(code, sign, sum, c_arithmetic(code, '*', atom, factor, INDEX_BITS),
                       INDEX_BITS);
  }
  return sum;
}

// The constant comes last, so that unrolled copies share the rest.
Node *c_index(Code *code, Index index) {
  Node *sum = add_terms(code, c_integer(code, 0), index, '+');
  Node *constant = c_integer(code, index.constant);
  if (sum->is_literal) {
    sum = add_terms(code, c_arithmetic(code, '+', sum, constant, INDEX_BITS), index, '-');
  } else {
    sum = add_terms(code, sum, index, '-');
    sum = c_arithmetic(code, '+', sum, constant, INDEX_BITS);
  }
  sum = c_signed(code, sum, INDEX_BITS);
  if (!sum->is_literal && !sum->index && range_is_bounded(index_range(index)))
    sum->index = arena_copy(code->arena, &index, 1, sizeof index);
  return sum;
}

// So that `4 * i + 1 < 100` and `4 * i + 2 < 100`, of neighbouring lanes, are seen to be one.
static Index reduced(Code *code, Index condition) {
  int64_t common = 0;
  for (int i = 0; i < condition.count; i++)
    common = gcd_i64(common, condition.terms[i].coefficient);
  if (common <= 1)
    return condition;
  Term *terms = arena_copy(code->arena, condition.terms, (size_t)condition.count, sizeof *terms);
  for (int i = 0; i < condition.count; i++)
    terms[i].coefficient /= common;
  return (Index){terms, condition.count, floor_div(condition.constant, common)};
}

// term + rest >= 0, for a term that may be of any size and a rest that is bounded.
static Node *compare_term(Code *code, Term term, Index rest) {
  Index bound = index_floordiv(&code->indices, rest, llabs(term.coefficient));
  Node *atom = atom_code(code, term.atom);
  if (term.coefficient > 0)
    return c_compare(code, COMPARE_GE, atom, c_index(code, index_scale(&code->indices, bound, -1)));
  return c_compare(code, COMPARE_LT, atom, c_index(code, index_offset(&code->indices, bound, 1)));
}

// In two words, since several terms may be of any size.
static Node *compare_wide_sum(Code *code, Index condition) {
  Node *low = c_integer(code, condition.constant);
  Node *high = c_integer(code, condition.constant < 0 ? -1 : 0);
  for (int i = 0; i < condition.count; i++) {
    Node *atom = atom_code(code, condition.terms[i].atom);
    Node *factor = c_integer(code, condition.terms[i].coefficient);
    Node *product = c_unsigned(code, c_arithmetic(code, '*', atom, factor, INDEX_BITS), INDEX_BITS);
    low = c_unsigned(code, c_arithmetic(code, '+', low, product, INDEX_BITS), INDEX_BITS);
    high = c_arithmetic(code, '+', high, c_high_product(code, atom, factor, INDEX_BITS, true),
                        INDEX_BITS);
    high = c_arithmetic(code, '+', high, c_compare(code, COMPARE_LT, low, product), INDEX_BITS);
  }
  high = c_signed(code, high, INDEX_BITS);
  return c_compare(code, COMPARE_GE, high, c_integer(code, 0));
}

Node *c_condition(Code *code, Index condition) {
  condition = reduced(code, condition);
  Range range = index_range(condition);
  if (range.low >= 0 || range.high < 0)
    return c_truth(code, range.low >= 0);
  if (range_is_bounded(range)) {
    bool is_upper = condition.terms[0].coefficient < 0;
    Node *bound = c_integer(code, is_upper ? condition.constant + 1 : -condition.constant);
    condition.constant = 0;
    Node *terms = c_index(code, index_scale(&code->indices, condition, is_upper ? -1 : 1));
    return c_compare(code, is_upper ? COMPARE_LT : COMPARE_GE, terms, bound);
  }
  for (int i = 0; i < condition.count; i++) {
    Index rest = index_without(&code->indices, condition, condition.terms[i].atom);
    if (range_is_bounded(index_range(rest)))
      return compare_term(code, condition.terms[i], rest);
  }
  return compare_wide_sum(code, condition);
}

Node *c_conditions(Code *code, IndexList conditions) {
  Node *all = c_truth(code, true);
  for (int i = 0; i < conditions.count; i++)
    all = c_bitwise(code, '&', all, c_condition(code, conditions.items[i]), 1);
  return all;
}
