#include "analysis/stages.h"

#include "ir/function.h"
#include "support/integer.h"

LoopRole loop_role(IndexContext *context, MlirOperation stage, MlirOperation loop) {
  IndexList axes = access_of(context, stage).indices;
  int spatial_count = value_shape(stage_output(stage)).rank;
  for (int i = 0; i < axes.count; i++)
    if (index_uses(axes.items[i], loop_variable(loop)))
      return i < spatial_count ? ROLE_SPATIAL : ROLE_REDUCED;
  return ROLE_NONE;
}

Substitution stage_bindings(IndexContext *context, MlirOperation stage) {
  IndexList axes = access_of(context, stage).indices;
  Substitution bindings = {0};
  for (int i = 0; i < axes.count; i++)
    substitution_set(context, &bindings, op_argument(stage, i), axes.items[i]);
  return bindings;
}

IndexList stage_write_indices(IndexContext *context, MlirOperation stage) {
  IndexList axes = access_of(context, stage).indices;
  axes.count = value_shape(stage_output(stage)).rank;
  return axes;
}

IndexList load_indices_in_loops(IndexContext *context, MlirOperation load) {
  Substitution bindings = stage_bindings(context, op_parent(load));
  return indices_substitute(context, access_of(context, load).indices, &bindings);
}

int64_t stage_points(Arena *arena, MlirOperation stage) {
  IntList extents = op_extents(arena, stage);
  int64_t points = 1;
  for (int i = 0; i < extents.count; i++)
    if (!checked_mul(points, extents.items[i], &points))
      points = INT64_MAX;
  return points;
}

OpList stages_within(Arena *arena, MlirOperation op) {
  OpList stages = op_collect(arena, op, "loop.stage");
  if (op_is(op, "loop.stage"))
    VEC_PUSH(arena, &stages, op);
  return stages;
}

ValueList stage_inputs(Arena *arena, MlirOperation stage) {
  ValueList inputs = {0};
  FOR_EACH_OP (op, op_body(stage))
    if (op_is(op, "loop.load") && value_position(inputs, accessed_buffer(op)) < 0)
      VEC_PUSH(arena, &inputs, accessed_buffer(op));
  return inputs;
}

static OpList loads_of(Arena *arena, ValueList buffers, MlirOperation within) {
  OpList all = op_collect(arena, within, "loop.load"), loads = {0};
  for (int i = 0; i < all.count; i++)
    if (value_position(buffers, accessed_buffer(all.items[i])) >= 0)
      VEC_PUSH(arena, &loads, all.items[i]);
  return loads;
}

OpList buffer_loads(Arena *arena, MlirValue buffer, MlirOperation within) {
  return loads_of(arena, (ValueList){&buffer, 1, 1}, within);
}

OpList output_loads(Arena *arena, MlirOperation stage, MlirOperation within) {
  return loads_of(arena, stage_outputs(arena, stage), within);
}

bool outputs_are_internal(Arena *arena, MlirOperation stage) {
  ValueList outputs = stage_outputs(arena, stage);
  for (int i = 0; i < outputs.count; i++) {
    if (!op_is(value_definition(outputs.items[i]), "loop.alloc"))
      return false;
    OpList users = value_users(arena, outputs.items[i]);
    for (int k = 0; k < users.count; k++)
      if (!op_same(users.items[k], stage) && !op_is(users.items[k], "loop.load"))
        return false;
  }
  return true;
}

bool outputs_live_within(Arena *arena, MlirOperation stage, MlirOperation op) {
  ValueList outputs = stage_outputs(arena, stage);
  for (int i = 0; i < outputs.count; i++)
    if (!op_is_within(value_owner(outputs.items[i]), op))
      return false;
  return true;
}

MlirOperation buffer_writer(Arena *arena, MlirValue buffer) {
  OpList users = value_users(arena, buffer);
  MlirOperation writer = NO_OP;
  for (int i = 0; i < users.count; i++)
    if (op_is(users.items[i], "loop.stage") && (!writer.ptr || stage_continues(users.items[i])))
      writer = users.items[i];
  return writer;
}

MlirOperation other_writer(Arena *arena, MlirOperation stage) {
  // Stages that share one buffer share all.
  OpList users = value_users(arena, stage_output(stage));
  for (int i = 0; i < users.count; i++)
    if (op_is(users.items[i], "loop.stage") && !op_same(users.items[i], stage))
      return users.items[i];
  return NO_OP;
}

bool load_is_pointwise(IndexContext *context, MlirOperation load) {
  MlirOperation stage = op_parent(load);
  Shape shape = value_shape(accessed_buffer(load));
  Access access = access_of(context, load);
  if (access.guard.count || !shape_equal(shape, value_shape(stage_output(stage))))
    return false;
  IndexList axes = stage_axes(context, stage);
  for (int i = 0; i < shape.rank; i++)
    if (shape.dims[i] > 1 && !index_equal(access.indices.items[i], axes.items[i]))
      return false;
  return true;
}

bool load_depends_on_data(IndexContext *context, MlirOperation load) {
  for (int i = access_leading_operands(load); i < op_operand_count(load); i++) {
    AtomList variables = {0};
    index_variables(context->arena, index_of_value(context, op_operand(load, i)), &variables);
    for (int k = 0; k < variables.count; k++)
      if (value_definition(variables.items[k]->variable).ptr)
        return true;
  }
  return false;
}

MlirOperation root_nest(MlirOperation op) { return op_ancestor_in(op, op_body(op_scope(op))); }

bool stage_is_alone(Arena *arena, MlirOperation stage) {
  OpList loops = loops_around(arena, stage);
  for (int i = 0; i < loops.count; i++)
    if (!block_only_op(op_body(loops.items[i])).ptr)
      return false;
  return true;
}

bool guard_admits_first_step(IndexContext *context, MlirOperation stage, OpList loops) {
  Substitution first_step = {0};
  for (int i = 0; i < loops.count; i++)
    if (loop_role(context, stage, loops.items[i]) != ROLE_SPATIAL)
      substitution_set(context, &first_step, loop_variable(loops.items[i]), index_constant(0));
  IndexList guard = access_of(context, stage).guard;
  for (int i = 0; i < guard.count && !conditions_impossible(guard); i++) {
    Index at_first = index_substitute(context, guard.items[i], &first_step);
    if (!index_equal(at_first, guard.items[i]) && !index_proves(context, at_first, guard))
      return false;
  }
  return true;
}

Access copy_spatial_loops(Builder *b, MlirOperation stage, OpList loops, Map *loop_names) {
  Substitution copies = {0};
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loops.items[i];
    Index variable = index_constant(0);
    if (loop_role(b->indices, stage, loop) == ROLE_SPATIAL) {
      const char *name = loop_name(loop);
      variable = loop_enter(b, loop_names ? unique_name(b->arena, loop_names, name) : name,
                            loop_extent(loop), loop_kind(loop));
    }
    substitution_set(b->indices, &copies, loop_variable(loop), variable);
  }
  return (Access){indices_substitute(b->indices, stage_write_indices(b->indices, stage), &copies),
                  indices_substitute(b->indices, access_of(b->indices, stage).guard, &copies)};
}
