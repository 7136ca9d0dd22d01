//   loop.if %tx < 49 {                 loop.for %k < 8 {
//     loop.for %k < 8 {                  loop.if %tx < 49 { fill }
//       fill                       ->    loop.barrier
//       loop.barrier                     loop.if %tx < 49 { use }
//       use }}                         }
#include "passes/gpu/convergence.h"

#include "ir/arith.h"
#include "passes/gpu/common.h"

bool index_diverges(Arena *arena, Index index) {
  AtomList variables = {0};
  index_variables(arena, index, &variables);
  for (int i = 0; i < variables.count; i++) {
    MlirValue variable = variables.items[i]->variable;
    MlirOperation definition = value_definition(variable);
    // What is computed inside the grid may stem from a thread's own data.
    if (definition.ptr ? op_enclosing(definition, "loop.grid").ptr != NULL
                       : value_is_thread_id(variable))
      return true;
  }
  return false;
}

bool branch_diverges(IndexContext *context, MlirOperation op) {
  IndexList guard = op_is(op, "loop.if") ? access_of(context, op).guard : (IndexList){0};
  for (int i = 0; i < guard.count; i++)
    if (index_range(guard.items[i]).low < 0 && index_diverges(context->arena, guard.items[i]))
      return true;
  return false;
}

// One side of a divergent branch.
typedef struct {
  IndexList guard;
  int region;
} Side;

static bool is_read_by_other_lanes(const Builder *b, MlirOperation op) {
  if (!op_is(op, "loop.load") || !buffer_is_private(accessed_buffer(op)) ||
      !access_stays_in_bounds(b->indices, op))
    return false;
  Arena *arena = b->arena;
  for (OpList users = value_users(arena, op_result(op, 0)); users.count == 1;
       users = value_users(arena, op_result(users.items[0], 0))) {
    if (op_is(users.items[0], "loop.shuffle"))
      return true;
    if (op_operand_count(users.items[0]) != 1 || op_result_count(users.items[0]) != 1)
      break;
  }
  return false;
}

// Whether all threads can do the op, given that what it uses is in `block` or further out.
static bool can_stay_outside(MlirOperation op, MlirBlock block) {
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirOperation definition = value_definition(op_operand(op, i));
    MlirOperation holder = definition.ptr ? op_ancestor_in(definition, block) : NO_OP;
    if (holder.ptr && !op_same(holder, definition))
      return false;
  }
  if (op_is(op, "loop.alloc") || op_is(op, "loop.view") || op_is(op, "affine.apply"))
    return true;
  // A division may trap on what the condition excludes.
  return bridge_op_is_pure(op) && op_operand_count(op) < 2;
}

// Carries a value from the piece that computes it to those that use it, in private memory.
static bool carry(const Builder *builder, MlirOperation piece, MlirValue value) {
  OpList inside = op_collect(builder->arena, op_parent(piece), NULL), users = {0};
  for (int i = 0; i < inside.count; i++)
    if (value_position(op_operands(builder->arena, inside.items[i]), value) >= 0 &&
        !op_is_within(inside.items[i], piece))
      VEC_PUSH(builder->arena, &users, inside.items[i]);
  MlirType type = value_type(value);
  if (mlirTypeIsAShaped(type))
    return op_error(value_definition(value), "gives a vector that is used after a barrier or a "
                                             "shuffle, under a condition on a thread's id");
  bool is_index = mlirTypeIsAIndex(type);
  MlirType stored = is_index ? mlirIntegerTypeGet(builder->context, 64) : type;
  Builder b = builder_before(builder, piece);
  MlirValue cell = loop_alloc(&b, "carried", buffer_type((Shape){0}, stored, "local"));
  loop_store(&b, ir_constant(&b, stored, 0), cell, (IndexList){0});
  b = builder_after(builder, value_definition(value));
  loop_store(&b, is_index ? ir_convert(&b, "arith.index_cast", value, stored) : value, cell,
             (IndexList){0});
  b = builder_after(builder, piece);
  MlirValue copy = loop_load(&b, cell, (Access){0}, NO_VALUE);
  Map values = {0};
  value_map_put(b.arena, &values, value,
                is_index ? ir_convert(&b, "arith.index_cast", copy, type) : copy);
  for (int i = 0; i < users.count; i++)
    op_remap_operands(users.items[i], &values);
  return true;
}

static bool is_used_outside(Arena *arena, MlirValue value, MlirOperation piece) {
  OpList users = value_users(arena, value);
  for (int i = 0; i < users.count; i++)
    if (!op_is_within(users.items[i], piece))
      return true;
  return false;
}

static bool close_piece(const Builder *b, MlirOperation piece, Side side) {
  if (!piece.ptr)
    return true;
  FOR_EACH_OP (op, op_block(piece, side.region))
    for (int i = 0; i < op_result_count(op); i++)
      if (is_used_outside(b->arena, op_result(op, i), piece) && !carry(b, piece, op_result(op, i)))
        return false;
  return true;
}

// Puts the ops from `first` up to `end` under the condition, in as few pieces as possible.
static bool guard_ops(const Builder *builder, MlirOperation first, MlirOperation end, Side side) {
  MlirOperation piece = NO_OP;
  for (MlirOperation op = first, next; !op_same(op, end); op = next) {
    next = op_next(op);
    if (op_needs_convergence(op) || is_read_by_other_lanes(builder, op)) {
      if (!close_piece(builder, piece, side))
        return false;
      piece = NO_OP;
      for (int i = 0; i < mlirOperationGetNumRegions(op); i++)
        if (!guard_ops(builder, mlirBlockGetFirstOperation(op_block(op, i)), NO_OP, side))
          return false;
    } else if (can_stay_outside(op, mlirOperationGetBlock(op))) {
      if (piece.ptr)
        mlirOperationMoveBefore(op, piece);
    } else {
      Builder b = builder_before(builder, op);
      piece = piece.ptr ? piece : loop_if(&b, side.guard);
      b = builder_at_end(&b, op_block(piece, side.region));
      ir_move(&b, op);
    }
  }
  return close_piece(builder, piece, side);
}

static bool split_branch(const Builder *builder, MlirOperation branch) {
  for (int region = 0; region < 2; region++) {
    MlirOperation first = mlirBlockGetFirstOperation(op_block(branch, region));
    Builder b = builder_before(builder, branch);
    ir_move_all(&b, op_block(branch, region));
    if (first.ptr &&
        !guard_ops(&b, first, branch, (Side){access_of(b.indices, branch).guard, region}))
      return false;
  }
  mlirOperationDestroy(branch);
  return true;
}

bool converge_threads(const Builder *builder, MlirOperation grid) {
  OpList branches = op_collect(builder->arena, grid, "loop.if");
  // Inner ones first, so that a branch that an outer one is pushed into is the same for all.
  for (int i = branches.count - 1; i >= 0; i--)
    if (op_needs_convergence(branches.items[i]) &&
        branch_diverges(builder->indices, branches.items[i]) &&
        !split_branch(builder, branches.items[i]))
      return false;
  return true;
}
