#include "dialects/loop/bounds.h"

#include "dialects/loop/loop.h"
#include "ir/function.h"

// The conditions around `op`. False when it may never run, or runs under an `else`.
static bool collect_conditions(IndexContext *context, MlirOperation op, IndexList *conditions) {
  // A device function does not show the host's loops and conditions.
  MlirOperation module = op_enclosing(op, "builtin.module");
  if (module.ptr && op_string(module, DEVICE_ATTRIBUTE))
    return false;
  for (MlirOperation at = op; at.ptr && op_def(at); at = op_parent(at)) {
    if (op_is(at, "loop.if") && !block_is_empty(op_block(at, 1)))
      return false;
    IntList extents =
        op_attribute(at, "extents").ptr ? op_extents(context->arena, at) : (IntList){0};
    for (int i = 0; i < extents.count; i++)
      if (extents.items[i] == 0)
        return false;
    IndexList lists[] = {access_of(context, at).guard, stage_where(context, at)};
    for (int list = 0; list < COUNT_OF(lists); list++)
      for (int i = 0; i < lists[list].count; i++)
        VEC_PUSH(context->arena, conditions, lists[list].items[i]);
  }
  return !conditions_impossible(*conditions);
}

// What is known of such a value's bounds changes as a schedule rewrites its operands.
static bool is_clamped(MlirValue value) {
  MlirOperation op = value_definition(value);
  if (op_is(op, "arith.index_cast"))
    op = value_definition(op_operand(op, 0));
  return op_is(op, "arith.minsi") || op_is(op, "arith.maxsi");
}

static bool reaches_its_bounds(MlirOperation op, Index index, IndexList conditions) {
  // Outside a stage, unrolling may have cut the tie between a condition and the index.
  if (conditions.count && !op_is(op, "loop.stage") && !op_is(op_parent(op), "loop.stage"))
    return false;
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    if (atom->kind != ATOM_VARIABLE || is_clamped(atom->variable) ||
        indices_use(conditions, atom->variable))
      return false;
  }
  return index.count > 0 || conditions.count == 0;
}

bool verify_no_certain_overrun(MlirOperation op, Arena *arena, const int64_t *extents) {
  IndexContext context = {.arena = arena};
  IndexList indices = access_of(&context, op).indices;
  if (context.overflowed)
    return op_error(op, "its indices overflow");
  for (int i = 0; i < indices.count; i++) {
    Range range = index_range(indices.items[i]);
    IndexList conditions = {0};
    if ((range.low < 0 || range.high >= extents[i]) &&
        collect_conditions(&context, op, &conditions) &&
        reaches_its_bounds(op, indices.items[i], conditions))
      return report_out_of_bounds(op, i, indices.items[i], extents[i],
                                  ", and no condition limits it");
  }
  return true;
}

bool verify_writable(MlirOperation op, MlirValue buffer) {
  return buffer_is_writable(buffer) ||
         op_error(op, "may write only a 'loop.alloc' or an argument marked {%s}", OUTPUT_ATTRIBUTE);
}
