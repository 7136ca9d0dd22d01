#include "passes/gpu/block.h"

MlirOperation deciding_loop(const BlockWork *work, MlirOperation op, LoopKind kind,
                            MlirOperation within) {
  for (MlirOperation at = op_parent(op); !op_same(at, within); at = op_parent(at))
    if (op_is(at, "loop.for") && loop_kind(at) == kind && op_varies(thread_variation(work, at), op))
      return at;
  return NO_OP;
}

// The last op of the block that uses what `op` gives, or `last` if that comes later.
static MlirOperation last_user(Arena *arena, MlirOperation op, MlirOperation last) {
  for (int i = 0; i < op_result_count(op); i++) {
    OpList users = value_users(arena, op_result(op, i));
    for (int k = 0; k < users.count; k++) {
      MlirOperation user = op_ancestor_in(users.items[k], mlirOperationGetBlock(op));
      if (mlirOperationIsBeforeInBlock(last, user))
        last = user;
    }
  }
  return last;
}

Statements block_statements(Arena *arena, MlirBlock block) {
  Statements statements = {0};
  OpList current = {0};
  MlirOperation end = NO_OP;
  FOR_EACH_OP (op, block) {
    if (op_is(op, "arith.constant") ||
        (op_result_count(op) && mlirTypeIsAMemRef(value_type(op_result(op, 0)))))
      continue;
    end = last_user(arena, op, current.count ? end : op);
    VEC_PUSH(arena, &current, op);
    if (op_same(op, end)) {
      VEC_PUSH(arena, &statements, current);
      current = (OpList){0};
    }
  }
  return statements;
}
