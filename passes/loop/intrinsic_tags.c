#include "passes/loop/intrinsic_tags.h"

#include "analysis/stages.h"
#include "schedule/intrinsics/match.h"

static void add_operand_tag(const Builder *b, MlirOperation load, int operand) {
  IntList operands = attribute_ints(b->arena, op_attribute(load, OPERANDS_TAG));
  VEC_PUSH(b->arena, &operands, operand);
  op_set_attribute(load, OPERANDS_TAG, ints_attribute(b->context, operands.items, operands.count));
}

bool tag_tensorized_stages(const Builder *builder, MlirOperation function) {
  OpList loops = tensorized_loops(builder->arena, function);
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loops.items[i];
    if (!stages_within(builder->arena, loop).count)
      continue;
    Intrinsic intrinsic;
    Match match;
    const char *problem =
        tensorized_match(builder->indices, op_parent(function), loop, &intrinsic, &match);
    if (problem)
      return ir_error(op_location(loop), "loop '%s' does not match @%s: %s", loop_name(loop),
                      loop_intrinsic(loop), problem);
    for (int k = 0; k < intrinsic.axes.count; k++)
      if (match.loops[k].ptr)
        op_set_attribute(match.loops[k], AXIS_TAG, int_attribute(builder->context, k));
    for (int k = 1; k < intrinsic.operands.count; k++)
      op_set_attribute(match.accesses[k], OPERANDS_TAG, NO_ATTRIBUTE);
    for (int k = 1; k < intrinsic.operands.count; k++)
      add_operand_tag(builder, match.accesses[k], k);
  }
  return true;
}

void tag_reset(const Builder *builder, MlirOperation stage, MlirOperation start) {
  OpList loops = loops_around(builder->arena, stage);
  int first = 0;
  while (first < loops.count && !loop_intrinsic(loops.items[first]))
    first++;
  if (first == loops.count)
    return;
  const char *name = loop_intrinsic(loops.items[first]);
  if (!intrinsic_has_reset(intrinsic_lookup(op_enclosing(stage, "builtin.module"), name)))
    return;
  MlirOperation copy = start;
  for (int i = loops.count - 1; i >= first; i--)
    if (loop_role(builder->indices, stage, loops.items[i]) == ROLE_SPATIAL) {
      copy = op_parent(copy);
      op_set_attribute(copy, AXIS_TAG, op_attribute(loops.items[i], AXIS_TAG));
    }
  // A dot product has no spatial loop that could carry the mark.
  Builder b = builder_before(builder, copy);
  MlirOperation marked = loop_for(&b, "reset", 1, LOOP_SERIAL);
  loop_set_intrinsic(marked, name);
  op_set_attribute(marked, RESET_TAG, mlirUnitAttrGet(b.context));
  b = builder_at_end(&b, op_body(marked));
  ir_move(&b, copy);
}
