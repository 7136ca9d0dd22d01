#include "analysis/variation.h"

static ValueList written_buffers(Arena *arena, MlirOperation op) {
  ValueList buffers = {0};
  if (op_is(op, "loop.load") || op_is(op, "loop.prefetch"))
    return buffers;
  for (int i = 0; i < op_operand_count(op); i++)
    if (mlirTypeIsAMemRef(value_type(op_operand(op, i))))
      VEC_PUSH(arena, &buffers, op_operand(op, i));
  return buffers;
}

// Returns whether that is news.
static bool mark(Arena *arena, Variation *variation, const void *key) {
  if (map_get(&variation->varying, key))
    return false;
  map_put(arena, &variation->varying, key, variation->loop.ptr);
  return true;
}

static bool depends_on_varying(const Variation *variation, MlirOperation op) {
  bool depends = op_varies(variation, op) || op_varies(variation, op_parent(op));
  for (int i = 0; i < op_operand_count(op); i++)
    depends |= value_varies(variation, op_operand(op, i));
  // A buffer varies through its writers, and so does the op that makes it.
  for (int i = 0; i < op_result_count(op); i++)
    depends |= value_varies(variation, op_result(op, i));
  return depends;
}

static bool spread_from(Arena *arena, Variation *variation, MlirOperation op) {
  bool is_news = mark(arena, variation, op.ptr);
  if (op_is(op_parent(op), "loop.stage"))
    is_news |= mark(arena, variation, op_parent(op).ptr);
  for (int i = 0; i < op_result_count(op); i++)
    is_news |= mark(arena, variation, op_result(op, i).ptr);
  ValueList written = written_buffers(arena, op);
  for (int i = 0; i < written.count; i++)
    is_news |= mark(arena, variation, written.items[i].ptr);
  return is_news;
}

Variation variation_over(Arena *arena, MlirOperation loop) {
  Variation variation = {.loop = loop};
  mark(arena, &variation, loop_variable(loop).ptr);
  OpList ops = op_collect(arena, loop, NULL);
  for (int i = 0; i < ops.count; i++) {
    ValueList written = written_buffers(arena, ops.items[i]);
    for (int k = 0; k < written.count; k++)
      if (!op_is_within(value_owner(written.items[k]), loop))
        mark(arena, &variation, written.items[k].ptr);
  }
  for (bool has_spread = true; has_spread;) {
    has_spread = false;
    for (int i = 0; i < ops.count; i++)
      if (depends_on_varying(&variation, ops.items[i]))
        has_spread |= spread_from(arena, &variation, ops.items[i]);
  }
  return variation;
}

MlirOperation first_varying_op(Arena *arena, const Variation *variation, MlirOperation op) {
  if (op_varies(variation, op))
    return op;
  OpList ops = op_collect(arena, op, NULL);
  for (int i = 0; i < ops.count; i++)
    if (op_varies(variation, ops.items[i]))
      return ops.items[i];
  return NO_OP;
}
