#include "analysis/thread_overlap.h"

#include "analysis/integer_system.h"
#include "analysis/region.h"
#include "support/integer.h"

static void add_conditions_around(IndexContext *context, MlirOperation op, IndexList *conditions) {
  for (MlirOperation parent = op_parent(op); parent.ptr; op = parent, parent = op_parent(op)) {
    if (!op_is(parent, "loop.if"))
      continue;
    IndexList guard = access_of(context, parent).guard;
    if (mlirOperationGetBlock(op).ptr == op_body(parent).ptr)
      for (int i = 0; i < guard.count; i++)
        conditions_add(context, conditions, guard.items[i]);
    else if (guard.count == 1)
      conditions_add(context, conditions, index_below(context, guard.items[0], 0));
  }
}

static bool only_reads(MlirOperation op, int operand) {
  return op_is(op, "loop.load") || op_is(op, "vector.load") || op_is(op, "vector.maskedload") ||
         op_is(op, "vector.gather") || (op_is(op, "loop.invoke") && operand > 0);
}

static void locate(IndexContext *context, ThreadAccess *access) {
  MlirValue buffer = accessed_buffer(access->op);
  Access own = access_of(context, access->op);
  Shape shape = value_shape(buffer);
  for (int i = 0; i < own.guard.count; i++)
    conditions_add(context, &access->conditions, own.guard.items[i]);
  for (int i = 0; i < shape.rank; i++) {
    conditions_add(context, &access->conditions, own.indices.items[i]);
    conditions_add(context, &access->conditions,
                   index_below(context, own.indices.items[i], shape.dims[i]));
  }
  access->position = index_flatten(context, shape, own.indices, 0, shape.rank);
  if (value_same(buffer, access->buffer))
    access->indices = own.indices;
}

void thread_accesses_of(IndexContext *context, MlirOperation op, ThreadAccessList *accesses) {
  if (op_is(op, "loop.view") || op_is(op, "loop.prefetch"))
    return;
  for (int i = 0; i < op_operand_count(op); i++) {
    if (!mlirTypeIsAMemRef(value_type(op_operand(op, i))))
      continue;
    ThreadAccess access = {.op = op,
                           .buffer = viewed_buffer(op_operand(op, i)),
                           .writes = !only_reads(op, i),
                           .is_anywhere = !op_touches_element(op)};
    add_conditions_around(context, op, &access.conditions);
    if (!access.is_anywhere)
      locate(context, &access);
    VEC_PUSH(context->arena, accesses, access);
  }
}

ThreadAccess thread_access_if(IndexContext *context, ThreadAccess access, Index condition) {
  // So that the list is copied before it grows.
  access.conditions.capacity = access.conditions.count;
  conditions_add(context, &access.conditions, condition);
  return access;
}

// The two accesses are the sides 0 and 1. Each has its own unknowns for what may differ.
typedef struct {
  Arena arena;
  IndexContext *context;
  Timing timing;
  Map unknowns[2]; // atom -> LinearForm
  int unknown_count;
  ConstraintList constraints;
  bool overflowed;
} Question;

static LinearForm constant_form(Question *q, int64_t value) {
  LinearForm form = {0};
  VEC_PUSH(&q->arena, &form, value);
  return form;
}

// a + b * factor
static LinearForm add_forms(Question *q, LinearForm a, LinearForm b, int64_t factor) {
  int count = (int)max_i64(a.count, b.count);
  LinearForm sum = {ARENA_NEW(&q->arena, int64_t, count), count, count};
  for (int i = 0; i < count; i++)
    q->overflowed |= !checked_mul(i < b.count ? b.items[i] : 0, factor, &sum.items[i]) ||
                     !checked_add(i < a.count ? a.items[i] : 0, sum.items[i], &sum.items[i]);
  return sum;
}

static void require(Question *q, LinearForm form, bool is_equation) {
  VEC_PUSH(&q->arena, &q->constraints, (Constraint){form, is_equation});
}

static void require_within(Question *q, LinearForm form, Range range) {
  if (range.low > -INDEX_UNBOUNDED)
    require(q, add_forms(q, constant_form(q, -range.low), form, 1), false);
  if (range.high < INDEX_UNBOUNDED)
    require(q, add_forms(q, constant_form(q, range.high), form, -1), false);
}

static LinearForm new_unknown(Question *q) {
  int count = ++q->unknown_count + 1;
  LinearForm form = {ARENA_NEW(&q->arena, int64_t, count), count, count};
  form.items[count - 1] = 1;
  return form;
}

static bool is_same_for_both(const Question *q, const Atom *atom) {
  if (atom->kind != ATOM_VARIABLE) {
    for (int i = 0; i < atom->operand.count; i++)
      if (!is_same_for_both(q, atom->operand.terms[i].atom))
        return false;
    return true;
  }
  MlirOperation owner = value_owner(atom->variable), scope = q->timing.scope;
  if (op_is(owner, "loop.grid"))
    return !value_is_thread_id(atom->variable);
  if (!op_enclosing(owner, "loop.grid").ptr)
    return true;
  return op_is(owner, "loop.for") && op_is_within(scope, owner) &&
         (!op_same(scope, owner) || q->timing.iteration == SAME_ITERATION);
}

static LinearForm form_of(Question *q, int side, Index index);

static LinearForm form_of_atom(Question *q, int side, const Atom *atom) {
  side = is_same_for_both(q, atom) ? 0 : side;
  const LinearForm *known = map_get(&q->unknowns[side], atom);
  if (known)
    return *known;
  LinearForm form;
  if (atom->kind == ATOM_VARIABLE) {
    form = new_unknown(q);
    require_within(q, form, atom_range(atom));
  } else {
    // A remainder uses the unknown of its quotient, so that the two stay tied together.
    LinearForm operand = form_of(q, side, atom->operand);
    LinearForm quotient =
        atom->kind == ATOM_MOD
            ? form_of(q, side, index_floordiv(q->context, atom->operand, atom->divisor))
            : new_unknown(q);
    LinearForm remainder = add_forms(q, operand, quotient, -atom->divisor);
    require_within(q, remainder, (Range){0, atom->divisor - 1});
    form = atom->kind == ATOM_MOD ? remainder : quotient;
  }
  map_put(&q->arena, &q->unknowns[side], atom, arena_copy(&q->arena, &form, 1, sizeof form));
  return form;
}

static LinearForm form_of(Question *q, int side, Index index) {
  LinearForm form = constant_form(q, index.constant);
  for (int i = 0; i < index.count; i++) {
    LinearForm atom = form_of_atom(q, side, index.terms[i].atom);
    form = add_forms(q, form, atom, index.terms[i].coefficient);
  }
  return form;
}

// The second side's minus the first's.
static LinearForm difference(Question *q, Index first, Index second) {
  LinearForm subtracted = form_of(q, 0, first);
  return add_forms(q, form_of(q, 1, second), subtracted, -1);
}

static LinearForm change_of(Question *q, MlirValue variable) {
  Index index = index_of_value(q->context, variable);
  return difference(q, index, index);
}

static void require_conditions(Question *q, int side, IndexList conditions) {
  for (int i = 0; i < conditions.count; i++)
    require(q, form_of(q, side, conditions.items[i]), false);
}

static bool may_hold(const Question *q) {
  return q->overflowed || q->context->overflowed || constraints_may_hold(q->constraints);
}

// Negative unless the buffer has a place in shared memory.
static int64_t shared_offset(MlirValue buffer) {
  MlirOperation alloc = value_definition(buffer);
  return op_is(alloc, "loop.alloc") && op_enclosing(alloc, "loop.grid").ptr
             ? op_int(alloc, "offset", -1)
             : -1;
}

static int64_t element_size(const ThreadAccess *access) {
  return element_bytes(element_of(value_type(access->buffer)));
}

// The bytes that the access may touch, from the start of shared memory or else of its buffer.
static Range reach(const ThreadAccess *access) {
  Range elements = {0, shape_elements(value_shape(access->buffer)) - 1};
  if (!access->is_anywhere) {
    Range position = index_range(access->position);
    elements = (Range){min_i64(max_i64(position.low, 0), elements.high + 1),
                       max_i64(min_i64(position.high, elements.high), -1)};
  }
  int64_t start = max_i64(shared_offset(access->buffer), 0), size = element_size(access);
  return (Range){start + (elements.low * size), start + ((elements.high + 1) * size) - 1};
}

static LinearForm address_of(Question *q, int side, const ThreadAccess *access) {
  LinearForm position = form_of(q, side, access->position);
  return add_forms(q, constant_form(q, shared_offset(access->buffer)), position,
                   element_size(access));
}

static void require_same_bytes(Question *q, const ThreadAccess *first, const ThreadAccess *second) {
  if (first->is_anywhere || second->is_anywhere)
    return;
  if (!value_same(first->buffer, second->buffer)) {
    LinearForm address = address_of(q, 0, first);
    require_within(q, add_forms(q, address_of(q, 1, second), address, -1),
                   (Range){1 - element_size(second), element_size(first) - 1});
    return;
  }
  // Digits rejoin in the position, and the dimensions say the rest more plainly.
  require(q, difference(q, first->position, second->position), true);
  for (int i = 1; i < first->indices.count && i < second->indices.count; i++)
    require(q, difference(q, first->indices.items[i], second->indices.items[i]), true);
}

static bool threads_may_differ(Question *q, MlirOperation grid) {
  for (GridAxis axis = GRID_THREAD_X; axis < GRID_AXES; axis++) {
    if (grid_extent(grid, axis) < 2)
      continue;
    LinearForm change = change_of(q, op_argument(grid, (int)axis));
    for (int sign = -1; sign <= 1; sign += 2) {
      require(q, add_forms(q, constant_form(q, -1), change, sign), false);
      if (may_hold(q))
        return true;
      q->constraints.count--;
    }
  }
  return false;
}

bool threads_may_overlap(IndexContext *context, const ThreadAccess *first,
                         const ThreadAccess *second, Timing timing) {
  if (!value_same(first->buffer, second->buffer) &&
      (shared_offset(first->buffer) < 0 || shared_offset(second->buffer) < 0))
    return false;
  Range a = reach(first), b = reach(second);
  if (max_i64(a.low, b.low) > min_i64(a.high, b.high))
    return false;
  Question q = {.context = context, .timing = timing};
  require_same_bytes(&q, first, second);
  require_conditions(&q, 0, first->conditions);
  require_conditions(&q, 1, second->conditions);
  if (timing.iteration == NEXT_ITERATION || timing.iteration == LATER_ITERATION)
    require_within(&q, change_of(&q, loop_variable(timing.scope)),
                   (Range){1, timing.iteration == NEXT_ITERATION ? 1 : INDEX_UNBOUNDED});
  bool overlap = may_hold(&q) && threads_may_differ(&q, op_enclosing(first->op, "loop.grid"));
  arena_free(&q.arena);
  return overlap;
}

bool thread_access_may_have(IndexContext *context, const ThreadAccess *access, Index condition) {
  Question q = {.context = context, .timing.scope = op_enclosing(access->op, "loop.grid")};
  require_conditions(&q, 0, access->conditions);
  require(&q, form_of(&q, 0, condition), false);
  bool may = may_hold(&q);
  arena_free(&q.arena);
  return may;
}
