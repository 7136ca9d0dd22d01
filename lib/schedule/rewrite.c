#include "schedule/rewrite.h"

void stage_guard_loads(const Builder *builder, MlirOperation stage, IndexList conditions) {
  FOR_EACH_OP (load, op_body(stage)) {
    if (!conditions.count || !op_is(load, "loop.load"))
      continue;
    Builder b = builder_before(builder, load);
    Access access = access_of(b.indices, load);
    for (int i = 0; i < conditions.count; i++)
      VEC_PUSH(b.arena, &access.guard, conditions.items[i]);
    op_replace(load, loop_load(&b, accessed_buffer(load), access, read_fallback(load)));
  }
}

static void describe_axes(const Builder *b, MlirOperation stage, const Axis *axes, int count) {
  const char **names = ARENA_NEW(b->arena, const char *, count);
  int64_t *extents = ARENA_NEW(b->arena, int64_t, count);
  for (int i = 0; i < count; i++) {
    names[i] = axes[i].name;
    extents[i] = axes[i].extent;
  }
  op_set_attribute(stage, "axes", strings_attribute(b->context, names, count));
  op_set_attribute(stage, "extents", extents_attribute(b->context, extents, count));
}

IndexList stage_add_axes(const Builder *b, MlirOperation stage, AxisList axes) {
  AxisList all = stage_domain(b->arena, stage).axes;
  for (int i = 0; i < axes.count; i++)
    VEC_PUSH(b->arena, &all, axes.items[i]);
  describe_axes(b, stage, all.items, all.count);
  IndexList variables = {0};
  for (int i = 0; i < axes.count; i++) {
    MlirValue axis =
        mlirBlockAddArgument(op_body(stage), mlirIndexTypeGet(b->context), op_location(stage));
    VEC_PUSH(b->arena, &variables, index_of_value(b->indices, axis));
  }
  return variables;
}

void stage_remove_old_axes(const Builder *b, MlirOperation stage, IndexList values) {
  Substitution old_axes = {0};
  for (int i = 0; i < values.count; i++)
    substitution_set(b->indices, &old_axes, op_argument(stage, i), values.items[i]);
  IndexList where = indices_substitute(b->indices, stage_where(b->indices, stage), &old_axes);
  op_substitute(b, stage, &old_axes);
  AxisList all = stage_domain(b->arena, stage).axes;
  for (int i = 0; i < values.count; i++)
    mlirBlockEraseArgument(op_body(stage), 0);
  if (values.count)
    describe_axes(b, stage, all.items + values.count, all.count - values.count);
  stage_set_where(b->indices, stage, where);
}

void move_stage(Builder *b, MlirOperation stage, Access placement) {
  MlirOperation old_nest = root_nest(stage);
  ir_move(b, stage);
  access_set(b->indices, stage, placement);
  if (!op_same(old_nest, stage))
    mlirOperationDestroy(old_nest);
}
