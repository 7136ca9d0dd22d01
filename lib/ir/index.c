#include "ir/index.h"

#include "ir/index_size.h"
#include "ir/types.h"
#include "support/integer.h"

#include <assert.h>
#include <stdlib.h>

static const Range any_value = {-INDEX_UNBOUNDED, INDEX_UNBOUNDED};

// a * factor + b, or 0 with the context marked when that is too large.
static int64_t scale_add(IndexContext *context, int64_t a, int64_t factor, int64_t b) {
  int64_t result;
  if (checked_mul(a, factor, &result) && checked_add(result, b, &result) &&
      result > -INDEX_UNBOUNDED && result < INDEX_UNBOUNDED)
    return result;
  context->overflowed = true;
  return 0;
}

static Atom *new_atom(IndexContext *context, Atom description) {
  Atom *atom = ARENA_NEW(context->arena, Atom, 1);
  *atom = description;
  atom->id = context->atom_count++;
  return atom;
}

static Atom *intern(IndexContext *context, const int64_t *key, int length, Atom description) {
  size_t bytes = (size_t)length * sizeof *key;
  Atom *atom = map_get_bytes(&context->atoms, key, bytes);
  if (!atom) {
    atom = new_atom(context, description);
    map_put_bytes(context->arena, &context->atoms, key, bytes, atom);
  }
  return atom;
}

Index index_of_atom(IndexContext *context, Atom *atom) {
  Term *term = ARENA_NEW(context->arena, Term, 1);
  *term = (Term){atom, 1};
  return (Index){.terms = term, .count = 1};
}

Index index_placeholder(IndexContext *context, Range range) {
  return index_of_atom(context, new_atom(context, (Atom){.kind = ATOM_VARIABLE, .known = range}));
}

static Range axis_range(MlirValue value) {
  MlirOperation owner = value_owner(value);
  MlirAttribute extents = bridge_op_data(owner) ? op_attribute(owner, "extents") : NO_ATTRIBUTE;
  if (!extents.ptr)
    return any_value;
  MlirAffineExpr extent = mlirAffineMapGetResult(mlirAffineMapAttrGetValue(extents),
                                                 mlirBlockArgumentGetArgNumber(value));
  if (!mlirAffineExprIsAConstant(extent))
    return (Range){0, INDEX_UNBOUNDED};
  return (Range){0, max_i64(mlirAffineConstantExprGetValue(extent) - 1, 0)};
}

// As a signed number. Table look-ups and clamped positions thus need no guard.
static Range value_range(MlirValue value, int depth) {
  enum { DEEPEST_OPERAND = 4, WIDEST_TABLE_INDEX = 16 };
  MlirOperation op = value_definition(value);
  if (!op.ptr)
    return mlirTypeIsAIndex(value_type(value)) ? axis_range(value) : any_value;
  if (op_is(op, "arith.constant")) {
    int64_t constant = op_int(op, "value", INDEX_UNBOUNDED);
    return constant > -MAX_ELEMENTS && constant < MAX_ELEMENTS ? (Range){constant, constant}
                                                               : any_value;
  }
  if (depth == DEEPEST_OPERAND || !op_operand_count(op))
    return any_value;
  MlirType source = value_type(op_operand(op, 0));
  if (op_is(op, "arith.index_castui") && mlirTypeIsAInteger(source) &&
      mlirIntegerTypeGetWidth(source) <= WIDEST_TABLE_INDEX)
    return (Range){0, ((int64_t)1 << mlirIntegerTypeGetWidth(source)) - 1};
  if (op_is(op, "arith.index_cast") && mlirTypeIsAInteger(source) && !type_is_bool(source))
    return value_range(op_operand(op, 0), depth + 1);
  bool is_min = op_is(op, "arith.minsi");
  if ((!is_min && !op_is(op, "arith.maxsi")) || op_operand_count(op) != 2)
    return any_value;
  Range a = value_range(op_operand(op, 0), depth + 1),
        b = value_range(op_operand(op, 1), depth + 1);
  return is_min ? (Range){min_i64(a.low, b.low), min_i64(a.high, b.high)}
                : (Range){max_i64(a.low, b.low), max_i64(a.high, b.high)};
}

// Verifiers get here before MLIR has checked dominance, so a value may still depend on itself.
static bool follows_its_operands(MlirOperation op) {
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirOperation definition = value_definition(op_operand(op, i));
    if (!op_is(definition, "affine.apply"))
      continue;
    MlirOperation user = op_ancestor_in(op, mlirOperationGetBlock(definition));
    if (!user.ptr || !mlirOperationIsBeforeInBlock(definition, user))
      return false;
  }
  return true;
}

Index index_of_value(IndexContext *context, MlirValue value) {
  MlirOperation definition = value_definition(value);
  if (op_is(definition, "arith.constant")) {
    int64_t constant = op_int(definition, "value", 0);
    if (constant > -INDEX_UNBOUNDED && constant < INDEX_UNBOUNDED)
      return index_constant(constant);
  }
  if (op_is(definition, "affine.apply") && follows_its_operands(definition)) {
    if (!index_value_is_small(value)) {
      context->overflowed = true;
      return index_constant(0);
    }
    MlirAffineMap map = mlirAffineMapAttrGetValue(op_attribute(definition, "map"));
    if (affine_map_is_linear(map)) {
      Index *inputs = ARENA_NEW(context->arena, Index, op_operand_count(definition));
      for (int i = 0; i < op_operand_count(definition); i++)
        inputs[i] = index_of_value(context, op_operand(definition, i));
      return indices_from_map(context, map, inputs).items[0];
    }
  }
  // The range is part of the key, since a new value may take the address of an erased one.
  Range range = value_range(value, 0);
  // Half a bound would not keep arithmetic on the value from overflowing.
  if (definition.ptr && (range.low <= -INDEX_UNBOUNDED || range.high >= INDEX_UNBOUNDED))
    range = any_value;
  int64_t key[] = {ATOM_VARIABLE, (int64_t)(intptr_t)value.ptr, range.low, range.high};
  Atom variable = {.kind = ATOM_VARIABLE, .variable = value, .known = range};
  return index_of_atom(context, intern(context, key, COUNT_OF(key), variable));
}

// a + b * factor. Terms keep the order in which they first appear.
static Index combine(IndexContext *context, Index a, Index b, int64_t factor) {
  Term *terms = ARENA_NEW(context->arena, Term, a.count + b.count);
  int count = 0;
  for (int i = 0; i < a.count; i++) {
    Term term = a.terms[i];
    term.coefficient =
        scale_add(context, index_coefficient(b, term.atom), factor, term.coefficient);
    if (term.coefficient)
      terms[count++] = term;
  }
  for (int i = 0; i < b.count; i++) {
    Term term = {b.terms[i].atom, scale_add(context, b.terms[i].coefficient, factor, 0)};
    if (term.coefficient && !index_coefficient(a, term.atom))
      terms[count++] = term;
  }
  return (Index){terms, count, scale_add(context, b.constant, factor, a.constant)};
}

// Finds the term `weight * (x floordiv d)` of an x whose `x mod d` is `remainder`, and gives x. The
// remainder has dropped the multiples of d from x, so only the quotient still tells what x was.
static Atom *find_quotient(IndexContext *context, Index index, Atom *remainder, int64_t weight,
                           Index *whole) {
  for (int i = 0; i < index.count; i++) {
    Atom *atom = index.terms[i].atom;
    if (index.terms[i].coefficient != weight || atom->kind != ATOM_FLOORDIV ||
        atom->divisor % remainder->divisor)
      continue;
    *whole = index_floordiv(context, atom->operand, atom->divisor / remainder->divisor);
    if (index_equal(index_mod(context, *whole, remainder->divisor),
                    index_of_atom(context, remainder)))
      return atom;
  }
  return NULL;
}

// d * (x floordiv d) + x mod d is x. This is what makes fused loops and reshapes free.
static Index rejoin_digits(IndexContext *context, Index index) {
  for (int i = 0; i < index.count && index.count > 1; i++) {
    Term remainder = index.terms[i];
    if (remainder.atom->kind != ATOM_MOD)
      continue;
    Index operand = remainder.atom->operand;
    int64_t divisor = remainder.atom->divisor;
    int64_t weight = scale_add(context, remainder.coefficient, divisor, 0);
    Index quotient = index_floordiv(context, operand, divisor);
    bool is_single = quotient.count == 1 && quotient.terms[0].coefficient == 1 && weight;
    Index whole;
    Atom *found = find_quotient(context, index, remainder.atom, weight, &whole);
    if (is_single && index_coefficient(index, quotient.terms[0].atom) == weight) {
      whole = operand;
    } else if (found) {
      quotient = index_of_atom(context, found);
    } else if (!is_single) {
      continue;
    } else {
      // Likewise d * ((x floordiv d) mod m) + x mod d is x mod (d * m).
      int k = 0;
      while (k < index.count &&
             !(index.terms[k].coefficient == weight && index.terms[k].atom->kind == ATOM_MOD &&
               index_equal(index.terms[k].atom->operand, quotient)))
        k++;
      int64_t period =
          k < index.count ? scale_add(context, index.terms[k].atom->divisor, divisor, 0) : 0;
      if (!period)
        continue;
      quotient = index_of_atom(context, index.terms[k].atom);
      whole = index_mod(context, operand, period);
      if (index_coefficient(whole, remainder.atom))
        continue;
    }
    Index rest = index_without(context, combine(context, index, quotient, -weight), remainder.atom);
    return rejoin_digits(
        context, combine(context, index_scale(context, whole, remainder.coefficient), rest, 1));
  }
  return index;
}

Index index_add(IndexContext *context, Index a, Index b) {
  return rejoin_digits(context, combine(context, a, b, 1));
}

Index index_sub(IndexContext *context, Index a, Index b) {
  return rejoin_digits(context, combine(context, a, b, -1));
}

Index index_scale(IndexContext *context, Index index, int64_t factor) {
  return combine(context, index_constant(0), index, factor);
}

Index index_offset(IndexContext *context, Index index, int64_t offset) {
  index.constant = scale_add(context, index.constant, 1, offset);
  return index;
}

Index index_scale_add(IndexContext *context, Index a, int64_t factor, Index b) {
  return index_add(context, index_scale(context, a, factor), b);
}

// index = divisor * quotient + rest, where the rest has the terms that the divisor does not divide.
typedef struct {
  Index quotient, rest;
} Division;

static Division divide_terms(IndexContext *context, Index index, int64_t divisor) {
  Term *whole = ARENA_NEW(context->arena, Term, index.count);
  Term *rest = ARENA_NEW(context->arena, Term, index.count);
  Division result = {{whole, 0, floor_div(index.constant, divisor)},
                     {rest, 0, floor_mod(index.constant, divisor)}};
  for (int i = 0; i < index.count; i++) {
    Term term = index.terms[i];
    if (term.coefficient % divisor == 0)
      whole[result.quotient.count++] = (Term){term.atom, term.coefficient / divisor};
    else
      rest[result.rest.count++] = term;
  }
  return result;
}

// Succeeds when the rest never crosses a multiple of the divisor. It then lies in [0, divisor).
static bool divide_exactly(IndexContext *context, Index index, int64_t divisor, Division *result) {
  *result = divide_terms(context, index, divisor);
  Range range = index_range(result->rest);
  int64_t carry = floor_div(range.low, divisor);
  if (range.low <= -INDEX_UNBOUNDED || range.high >= INDEX_UNBOUNDED ||
      carry != floor_div(range.high, divisor))
    return false;
  result->quotient = index_offset(context, result->quotient, carry);
  result->rest = index_offset(context, result->rest, -carry * divisor);
  return true;
}

// The largest proper factor of `divisor` that divides `index` exactly, or 1.
static int64_t exact_factor(IndexContext *context, Index index, int64_t divisor, Division *result) {
  int64_t best = 1;
  for (int i = 0; i < index.count; i++) {
    int64_t factor = gcd_i64(index.terms[i].coefficient, divisor);
    Division division;
    if (factor > best && factor < divisor && divide_exactly(context, index, factor, &division)) {
      best = factor;
      *result = division;
    }
  }
  return best;
}

static int compare_pairs(const void *a, const void *b) {
  return (int)(*(const int64_t *)a - *(const int64_t *)b);
}

static Index digit(IndexContext *context, AtomKind kind, Index operand, int64_t divisor) {
  int length = 3 + (2 * operand.count);
  int64_t *key = ARENA_NEW(context->arena, int64_t, length);
  key[0] = kind;
  key[1] = divisor;
  key[2] = operand.constant;
  for (int i = 0; i < operand.count; i++) {
    key[3 + (2 * i)] = operand.terms[i].atom->id;
    key[4 + (2 * i)] = operand.terms[i].coefficient;
  }
  qsort(key + 3, (size_t)operand.count, 2 * sizeof *key, compare_pairs);
  Atom description = {.kind = kind, .operand = operand, .divisor = divisor, .known = any_value};
  Atom *atom = intern(context, key, length, description);
  Range range = atom_range(atom);
  return range.low == range.high ? index_constant(range.low) : index_of_atom(context, atom);
}

Index index_floordiv(IndexContext *context, Index index, int64_t divisor) {
  assert(divisor > 0);
  Division parts;
  if (divide_exactly(context, index, divisor, &parts))
    return parts.quotient;
  Division inner;
  int64_t factor = exact_factor(context, parts.rest, divisor, &inner);
  // A constant would have divided exactly.
  const Atom *first = parts.rest.terms[0].atom;
  bool is_quotient =
      parts.rest.count == 1 && parts.rest.terms[0].coefficient == 1 && first->kind == ATOM_FLOORDIV;
  Index quotient;
  if (factor > 1) {
    quotient = index_floordiv(context, inner.quotient, divisor / factor);
  } else if (is_quotient && first->divisor < INDEX_UNBOUNDED / divisor) {
    Index shifted = index_offset(context, first->operand, parts.rest.constant * first->divisor);
    quotient = index_floordiv(context, shifted, first->divisor * divisor);
  } else {
    quotient = digit(context, ATOM_FLOORDIV, parts.rest, divisor);
  }
  return index_add(context, parts.quotient, quotient);
}

Index index_mod(IndexContext *context, Index index, int64_t divisor) {
  assert(divisor > 0);
  Division parts;
  if (divide_exactly(context, index, divisor, &parts))
    return parts.rest;
  Division inner;
  int64_t factor = exact_factor(context, parts.rest, divisor, &inner);
  if (factor > 1)
    return combine(
        context, index_scale(context, index_mod(context, inner.quotient, divisor / factor), factor),
        inner.rest, 1);
  for (int i = 0; i < parts.rest.count; i++) {
    Term term = parts.rest.terms[i];
    if (term.atom->kind == ATOM_MOD && term.atom->divisor % divisor == 0) {
      Index others = index_without(context, parts.rest, term.atom);
      return index_mod(context, combine(context, others, term.atom->operand, term.coefficient),
                       divisor);
    }
  }
  return digit(context, ATOM_MOD, parts.rest, divisor);
}

Index index_at_least(IndexContext *context, Index index, int64_t bound) {
  return index_offset(context, index, -bound);
}

Index index_below(IndexContext *context, Index index, int64_t bound) {
  return index_offset(context, index_scale(context, index, -1), bound - 1);
}

int64_t index_coefficient(Index index, const Atom *atom) {
  for (int i = 0; i < index.count; i++)
    if (index.terms[i].atom == atom)
      return index.terms[i].coefficient;
  return 0;
}

bool index_equal(Index a, Index b) {
  if (a.count != b.count || a.constant != b.constant)
    return false;
  for (int i = 0; i < a.count; i++)
    if (index_coefficient(b, a.terms[i].atom) != a.terms[i].coefficient)
      return false;
  return true;
}

Index index_without(IndexContext *context, Index index, const Atom *atom) {
  Term *terms = ARENA_NEW(context->arena, Term, index.count);
  int count = 0;
  for (int i = 0; i < index.count; i++)
    if (index.terms[i].atom != atom)
      terms[count++] = index.terms[i];
  return (Index){terms, count, index.constant};
}

bool atom_uses(const Atom *atom, MlirValue variable) {
  return atom->kind == ATOM_VARIABLE ? value_same(atom->variable, variable)
                                     : index_uses(atom->operand, variable);
}

bool index_uses(Index index, MlirValue variable) {
  for (int i = 0; i < index.count; i++)
    if (atom_uses(index.terms[i].atom, variable))
      return true;
  return false;
}

bool indices_use(IndexList indices, MlirValue variable) {
  for (int i = 0; i < indices.count; i++)
    if (index_uses(indices.items[i], variable))
      return true;
  return false;
}

bool index_is_linear_in(Index index, MlirValue variable) {
  for (int i = 0; i < index.count; i++)
    if (index.terms[i].atom->kind != ATOM_VARIABLE && atom_uses(index.terms[i].atom, variable))
      return false;
  return true;
}

int64_t index_step(Index index, MlirValue variable) {
  for (int i = 0; i < index.count; i++)
    if (index.terms[i].atom->kind == ATOM_VARIABLE && atom_uses(index.terms[i].atom, variable))
      return index.terms[i].coefficient;
  return 0;
}

void index_variables(Arena *arena, Index index, AtomList *variables) {
  for (int i = 0; i < index.count; i++) {
    Atom *atom = index.terms[i].atom;
    if (atom->kind != ATOM_VARIABLE) {
      index_variables(arena, atom->operand, variables);
      continue;
    }
    int at = 0;
    while (at < variables->count && variables->items[at] != atom)
      at++;
    if (at == variables->count)
      VEC_PUSH(arena, variables, atom);
  }
}

void substitution_set(IndexContext *context, Substitution *substitution, MlirValue variable,
                      Index replacement) {
  map_put(context->arena, &substitution->replacements, variable.ptr,
          arena_copy(context->arena, &replacement, 1, sizeof replacement));
}

void substitution_clear(IndexContext *context, Substitution *substitution, MlirValue variable) {
  map_put(context->arena, &substitution->replacements, variable.ptr, NULL);
}

const Index *substitution_get(const Substitution *substitution, MlirValue variable) {
  return variable.ptr ? map_get(&substitution->replacements, variable.ptr) : NULL;
}

static Index substitute_atom(IndexContext *context, Atom *atom, const Substitution *substitution) {
  if (atom->kind == ATOM_VARIABLE) {
    const Index *replacement = substitution_get(substitution, atom->variable);
    return replacement ? *replacement : index_of_atom(context, atom);
  }
  Index operand = index_substitute(context, atom->operand, substitution);
  return atom->kind == ATOM_FLOORDIV ? index_floordiv(context, operand, atom->divisor)
                                     : index_mod(context, operand, atom->divisor);
}

Index index_substitute(IndexContext *context, Index index, const Substitution *substitution) {
  Index result = index_constant(index.constant);
  for (int i = 0; i < index.count; i++)
    result = combine(context, result, substitute_atom(context, index.terms[i].atom, substitution),
                     index.terms[i].coefficient);
  return rejoin_digits(context, result);
}

IndexList indices_substitute(IndexContext *context, IndexList indices,
                             const Substitution *substitution) {
  IndexList result = {0};
  for (int i = 0; i < indices.count; i++)
    VEC_PUSH(context->arena, &result, index_substitute(context, indices.items[i], substitution));
  return result;
}
