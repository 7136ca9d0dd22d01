// What values an index can take, alone and under conditions.
#include "ir/index.h"

#include "support/integer.h"

#include <stdlib.h>

// How many conditions one proof may chain. Each level multiplies the work by their number.
enum { DEEPEST_PROOF = 3 };

static bool is_unbounded(int64_t bound) {
  return bound <= -INDEX_UNBOUNDED || bound >= INDEX_UNBOUNDED;
}

// sum + bound * factor; an unknown or huge part gives `unknown`.
static int64_t add_scaled(int64_t sum, int64_t bound, int64_t factor, int64_t unknown) {
  int64_t result;
  if (is_unbounded(sum) || is_unbounded(bound) || !checked_mul(bound, factor, &result) ||
      !checked_add(result, sum, &result) || is_unbounded(result))
    return unknown;
  return result;
}

static Range add_term(Range sum, Range atom, int64_t coefficient) {
  bool rising = coefficient > 0;
  return (Range){add_scaled(sum.low, rising ? atom.low : atom.high, coefficient, -INDEX_UNBOUNDED),
                 add_scaled(sum.high, rising ? atom.high : atom.low, coefficient, INDEX_UNBOUNDED)};
}

static int64_t divide_bound(int64_t bound, int64_t divisor) {
  return is_unbounded(bound) ? bound : floor_div(bound, divisor);
}

static Range digit_range(const Atom *atom, Range operand) {
  int64_t divisor = atom->divisor;
  Range range = {divide_bound(operand.low, divisor), divide_bound(operand.high, divisor)};
  if (atom->kind == ATOM_MOD)
    range = range.low == range.high
                ? (Range){floor_mod(operand.low, divisor), floor_mod(operand.high, divisor)}
                : (Range){0, divisor - 1};
  return (Range){max_i64(range.low, atom->known.low), min_i64(range.high, atom->known.high)};
}

Range atom_range(const Atom *atom) {
  return atom->kind == ATOM_VARIABLE ? atom->known : digit_range(atom, index_range(atom->operand));
}

Range index_range(Index index) {
  Range range = {index.constant, index.constant};
  for (int i = 0; i < index.count; i++)
    range = add_term(range, atom_range(index.terms[i].atom), index.terms[i].coefficient);
  return range;
}

static int64_t lowest(IndexContext *context, Index index, IndexList given, int depth);

static int64_t lowest_by_terms(IndexContext *context, Index index, IndexList given, int depth) {
  Range range = {index.constant, index.constant};
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    Range values = atom_range(atom);
    if (atom->kind != ATOM_VARIABLE && depth > 0) {
      Index negated = index_scale(context, atom->operand, -1);
      values = digit_range(atom, (Range){lowest(context, atom->operand, given, depth),
                                         -lowest(context, negated, given, depth)});
    }
    range = add_term(range, values, index.terms[i].coefficient);
  }
  return range.low;
}

// Since a condition c is at least zero, k * index >= k * index - m * c. Choosing k and m so that
// an atom cancels leaves an expression with a tighter bound.
static int64_t lowest(IndexContext *context, Index index, IndexList given, int depth) {
  int64_t best = lowest_by_terms(context, index, given, depth);
  for (int i = 0; depth > 0 && i < given.count; i++) {
    Index condition = given.items[i];
    for (int t = 0; t < condition.count; t++) {
      int64_t ours = index_coefficient(index, condition.terms[t].atom);
      int64_t theirs = condition.terms[t].coefficient;
      if (!ours || (ours > 0) != (theirs > 0))
        continue;
      int64_t common = gcd_i64(ours, theirs), k = llabs(theirs) / common;
      Index scaled = index_scale(context, index, k);
      Index rest = index_scale_add(context, condition, -llabs(ours) / common, scaled);
      int64_t bound = lowest(context, rest, given, depth - 1);
      if (!is_unbounded(bound))
        best = max_i64(best, ceil_div(bound, k));
      break;
    }
  }
  return best;
}

bool index_proves(IndexContext *context, Index condition, IndexList given) {
  for (int depth = 0; depth <= (given.count ? DEEPEST_PROOF : 0); depth++)
    if (lowest(context, condition, given, depth) >= 0)
      return !context->overflowed;
  return false;
}

void conditions_add(IndexContext *context, IndexList *conditions, Index condition) {
  if (index_range(condition).low >= 0)
    return;
  for (int i = 0; i < conditions->count; i++)
    if (index_equal(conditions->items[i], condition))
      return;
  VEC_PUSH(context->arena, conditions, condition);
}

bool conditions_impossible(IndexList conditions) {
  for (int i = 0; i < conditions.count; i++)
    if (index_range(conditions.items[i]).high < 0)
      return true;
  return false;
}
