#include "interp/graph_op.h"

#include "interp/interp.h"
#include "ops/ops.h"

MlirAttribute interp_graph_op(MlirOperation op) {
  Arena arena = {0};
  MlirBlock scratch = mlirBlockCreate(0, NULL, NULL);
  Builder b = builder_new(&arena, op_context(op));
  b = builder_at_end(&b, scratch);
  MlirValue result = lower_graph_op(&(Lowering){.b = &b}, op);
  OpList stages = {0};
  FOR_EACH_OP (stage, scratch) {
    if (op_is(stage, "te.compute"))
      VEC_PUSH(&arena, &stages, stage);
  }
  InterpTensor tensor;
  bool evaluated =
      result.ptr && interp_chain(stages, NULL, (ValueList){.items = &result, .count = 1}, &tensor);
  mlirBlockDestroy(scratch);
  arena_free(&arena);
  return evaluated ? interp_into_attribute(tensor, "folded") : NO_ATTRIBUTE;
}
