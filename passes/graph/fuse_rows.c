// A chain starts at a reduction along the last dimension, and takes in the users of its members in
// their order. It ends at the last member after which nothing else of it is needed.
#include "passes/graph/fuse_rows.h"

#include "dialects/graph/graph.h"
#include "passes/graph/constant_set.h"
#include "passes/partition/placement.h"

typedef struct {
  Arena *arena;
  Map positions; // of the function's own ops, counted from 1; a group's members have none
  ConstantSet constants;
  int64_t max_operators;
} RowFuser;

static intptr_t position_of(const RowFuser *fuser, MlirOperation op) {
  const intptr_t *position = map_get(&fuser->positions, op.ptr);
  return position ? *position : 0;
}

static Shape one_for_each_row(Shape rows) {
  rows.dims[rows.rank - 1] = 1;
  return rows;
}

static bool is_free(const RowFuser *fuser, MlirOperation op) {
  return graph_op(op) && position_of(fuser, op) && !op_is_on_npu(op) &&
         !type_has_layout(value_type(op_result(op, 0))) &&
         !constant_set_has(&fuser->constants, op_result(op, 0));
}

static bool reduces_rows(MlirOperation op, Shape rows) {
  return graph_op(op)->fusion == FUSION_REDUCTION && rows.rank > 1 &&
         rows.dims[rows.rank - 1] > 1 && shape_equal(value_shape(op_operand(op, 0)), rows) &&
         shape_equal(value_shape(op_result(op, 0)), one_for_each_row(rows));
}

static bool can_join(const RowFuser *fuser, MlirOperation op, Shape rows) {
  if (!is_free(fuser, op))
    return false;
  Shape shape = value_shape(op_result(op, 0));
  return reduces_rows(op, rows) ||
         (graph_op(op)->fusion == FUSION_ELEMENTWISE &&
          (shape_equal(shape, rows) || shape_equal(shape, one_for_each_row(rows))));
}

// Removes the earliest of the ops, however often it is listed.
static MlirOperation take_earliest(const RowFuser *fuser, OpList *ops) {
  MlirOperation earliest = ops->items[0];
  for (int i = 1; i < ops->count; i++)
    if (position_of(fuser, ops->items[i]) < position_of(fuser, earliest))
      earliest = ops->items[i];
  int kept = 0;
  for (int i = 0; i < ops->count; i++)
    if (!op_same(ops->items[i], earliest))
      ops->items[kept++] = ops->items[i];
  ops->count = kept;
  return earliest;
}

// Whether the op is a function of one tensor, such as its square, that only `user` needs.
static bool is_private_term(const RowFuser *fuser, MlirOperation op, Shape rows) {
  if (!can_join(fuser, op, rows) || value_users(fuser->arena, op_result(op, 0)).count != 1)
    return false;
  for (int i = 1; i < op_operand_count(op); i++)
    if (!value_same(op_operand(op, i), op_operand(op, 0)) &&
        !constant_set_has(&fuser->constants, op_operand(op, i)))
      return false;
  return true;
}

// Empty when no chain starts there.
static OpList chain_from(const RowFuser *fuser, MlirOperation first) {
  Shape rows = value_shape(op_operand(first, 0));
  OpList members = {0}, pending = {0};
  if (!reduces_rows(first, rows))
    return members;
  if (is_private_term(fuser, value_definition(op_operand(first, 0)), rows))
    VEC_PUSH(fuser->arena, &members, value_definition(op_operand(first, 0)));
  VEC_PUSH(fuser->arena, &pending, first);
  int complete = 0;
  while (pending.count && members.count < fuser->max_operators) {
    MlirOperation op = take_earliest(fuser, &pending);
    OpList users =
        can_join(fuser, op, rows) ? value_users(fuser->arena, op_result(op, 0)) : (OpList){0};
    if (!users.count)
      break;
    VEC_PUSH(fuser->arena, &members, op);
    if (!pending.count && shape_equal(value_shape(op_result(op, 0)), rows))
      complete = members.count;
    for (int i = 0; i < users.count; i++)
      VEC_PUSH(fuser->arena, &pending, users.items[i]);
  }
  members.count = complete;
  return members;
}

void fuse_rows(const Builder *builder, MlirOperation function, int64_t max_operators) {
  Arena *arena = builder->arena;
  RowFuser fuser = {arena, {0}, constant_set_of(arena, function), max_operators};
  OpList ops = {0};
  FOR_EACH_OP (op, op_body(function)) {
    VEC_PUSH(arena, &ops, op);
    intptr_t *position = ARENA_NEW(arena, intptr_t, 1);
    *position = ops.count;
    map_put(arena, &fuser.positions, op.ptr, position);
  }
  for (int i = 0; i < ops.count; i++) {
    if (!is_free(&fuser, ops.items[i]) || graph_op(ops.items[i])->fusion != FUSION_REDUCTION)
      continue;
    OpList members = chain_from(&fuser, ops.items[i]);
    if (!members.count)
      continue;
    Builder b = builder_after(builder, members.items[members.count - 1]);
    group_build(&b, members);
    for (int m = 0; m < members.count; m++)
      *(intptr_t *)map_get(&fuser.positions, members.items[m].ptr) = 0;
  }
}
