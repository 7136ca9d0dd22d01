#include "passes/graph/constant_set.h"

#include "dialects/graph/graph.h"

static bool is_constant_expression(const ConstantSet *set, MlirOperation op) {
  if (op_is(op, "arith.constant"))
    return true;
  if ((!graph_op(op) && !op_is_group(op)) || op_is_group(op_parent(op)))
    return false;
  ValueList inputs = op_captures(set->arena, op);
  for (int i = 0; i < inputs.count; i++)
    if (!constant_set_has(set, inputs.items[i]))
      return false;
  return true;
}

void constant_set_note(ConstantSet *set, MlirOperation op) {
  void *mark = is_constant_expression(set, op) ? op.ptr : NULL;
  for (int i = 0; i < op_result_count(op); i++)
    map_put(set->arena, &set->values, op_result(op, i).ptr, mark);
}

ConstantSet constant_set_of(Arena *arena, MlirOperation function) {
  ConstantSet set = {.arena = arena};
  FOR_EACH_OP (op, op_body(function))
    constant_set_note(&set, op);
  return set;
}
