#include "interp/graph_chain.h"

#include "interp/effort.h"
#include "ops/ops.h"

bool interp_graph_chain(OpList ops, ValueList wanted, InterpTensor *results) {
  Arena arena = {0};
  MlirBlock scratch = mlirBlockCreate(0, NULL, NULL);
  Builder b = builder_new(&arena, op_context(ops.items[0]));
  b = builder_at_end(&b, scratch);
  Lowering lowering = {.b = &b};
  bool succeeded = true;
  for (int i = 0; succeeded && i < ops.count; i++)
    succeeded = lower_graph_op(&lowering, ops.items[i]).ptr != NULL;
  if (succeeded && !effort_admit_block(&(Effort){.arena = &arena}, scratch))
    succeeded = ir_error(op_location(ops.items[ops.count - 1]),
                         "this constant cannot be evaluated: " EFFORT_EXCESS);
  OpList stages = {0};
  FOR_EACH_OP (stage, scratch)
    VEC_PUSH(&arena, &stages, stage);
  ValueList stored = {0};
  for (int i = 0; i < wanted.count; i++)
    VEC_PUSH(&arena, &stored, value_map_get(&lowering.storage, wanted.items[i]));
  succeeded = succeeded && interp_chain(stages, NULL, stored, results);
  mlirBlockDestroy(scratch);
  arena_free(&arena);
  return succeeded;
}
