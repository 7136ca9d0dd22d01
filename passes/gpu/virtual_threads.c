#include "passes/gpu/virtual_threads.h"

#include "analysis/variation.h"
#include "ir/arith.h"

typedef struct {
  Builder b;
  Variation variation;
  int count;
  Map *values; // for each thread: its own for those that vary
  OpList originals;
} Merger;

static bool has_common_store(const Merger *merger, MlirOperation op) {
  OpList stores = op_collect(merger->b.arena, op, "loop.store");
  for (int i = 0; i < stores.count; i++)
    if (!op_varies(&merger->variation, stores.items[i]))
      return true;
  return false;
}

// Vectorized and tensorized loops are single instructions, which each thread has for itself.
static bool is_copied_whole(const Merger *merger, MlirOperation op) {
  if (op_varies(&merger->variation, op))
    return true;
  return op_is(op, "loop.for") && (loop_kind(op) == LOOP_VECTORIZED || loop_intrinsic(op)) &&
         !has_common_store(merger, op) &&
         first_varying_op(merger->b.arena, &merger->variation, op).ptr;
}

static void merge_block(Merger *merger, MlirBlock block) {
  FOR_EACH_OP (op, block) {
    if (!is_copied_whole(merger, op)) {
      for (int region = 0; region < mlirOperationGetNumRegions(op); region++)
        merge_block(merger, op_block(op, region));
      continue;
    }
    Builder b = builder_before(&merger->b, op);
    for (int t = 0; t < merger->count; t++)
      ir_clone(&b, op, &merger->values[t]);
    VEC_PUSH(b.arena, &merger->originals, op);
  }
}

void merge_virtual_threads(const Builder *builder, MlirOperation loop) {
  Builder b = builder_before(builder, loop);
  Merger merger = {.b = b,
                   .variation = variation_over(b.arena, loop),
                   .count = (int)loop_extent(loop),
                   .values = ARENA_NEW(b.arena, Map, loop_extent(loop))};
  for (int t = 0; t < merger.count; t++)
    value_map_put(b.arena, &merger.values[t], loop_variable(loop), ir_index(&b, t));
  if (merger.count) {
    merge_block(&merger, op_body(loop));
    for (int i = merger.originals.count - 1; i >= 0; i--)
      mlirOperationDestroy(merger.originals.items[i]);
    ir_move_all(&b, op_body(loop));
  }
  mlirOperationDestroy(loop);
}
