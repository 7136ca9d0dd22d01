// --loop-infer-bounds shrinks each buffer to the part that one iteration of its block touches.
//
//   loop.for %io < 8 {                               loop.for %io < 8 {
//     %t = loop.alloc : memref<64xf32>         ->      %t = loop.alloc : memref<8xf32>
//     ... loop.store %x, %t[%io * 8 + %ii] }           ... loop.store %x, %t[%ii] }
#include "analysis/region.h"
#include "dialects/loop/loop.h"
#include "dialects/loop/requests.h"
#include "passes/loop/lowering.h"
#include "passes/passes.h"

static void shrink(Builder *b, MlirOperation alloc) {
  MlirValue buffer = op_result(alloc, 0);
  Shape shape = value_shape(buffer);
  // In the order of the text, since the order of uses differs after printing and parsing.
  OpList ops = op_collect(b->arena, op_parent(alloc), NULL), users = {0};
  AccessList accesses = {0}, needed = {0};
  for (int i = 0; i < ops.count; i++)
    if (op_touches_element(ops.items[i]) && value_same(accessed_buffer(ops.items[i]), buffer)) {
      VEC_PUSH(b->arena, &users, ops.items[i]);
      VEC_PUSH(b->arena, &accesses, access_of(b->indices, ops.items[i]).indices);
      // Each thread reads only its own part of what all of them write.
      if (buffer_has_shared_scope(buffer) ? op_is(ops.items[i], "loop.store")
                                          : !op_is(ops.items[i], "loop.prefetch"))
        VEC_PUSH(b->arena, &needed, accesses.items[accesses.count - 1]);
    }
  if (!needed.count || users.count != value_users(b->arena, buffer).count)
    return;

  // An alignment names a dimension, so each must survive.
  MlirBlock block = mlirOperationGetBlock(alloc);
  Region region = alloc_alignments(b->arena, alloc).count
                      ? region_by_dimension(b->indices, shape, needed, block)
                      : region_of_accesses(b->indices, shape, needed, block);
  Shape smaller = {.rank = region.count};
  for (int i = 0; i < region.count; i++)
    smaller.dims[i] = region.items[i].extent;
  if (shape_elements(smaller) == shape_elements(shape))
    return;
  MlirType type = value_type(buffer);
  mlirValueSetType(buffer, buffer_type(smaller, element_of(type), buffer_scope(type)));
  for (int i = 0; i < users.count; i++) {
    Access access = {.guard = access_of(b->indices, users.items[i]).guard};
    for (int k = 0; k < region.count; k++) {
      Span span = region.items[k];
      Index position = index_flatten(b->indices, shape, accesses.items[i], span.first, span.end);
      VEC_PUSH(b->arena, &access.indices, index_sub(b->indices, position, span.low));
    }
    access_set(b->indices, users.items[i], access);
  }
}

void infer_bounds(Builder *b, MlirOperation function) {
  OpList allocs = op_collect(b->arena, function, "loop.alloc");
  for (int i = 0; i < allocs.count; i++)
    if (!op_same(op_parent(allocs.items[i]), function) &&
        !op_enclosing(allocs.items[i], "loop.grid").ptr)
      shrink(b, allocs.items[i]);
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  infer_bounds(b, function);
  return true;
}

static bool run(PassRun *run) { return pass_each_function(run, visit, NULL); }

const PassDef infer_bounds_pass = {
    .name = "loop-infer-bounds",
    .summary = "Shrinks each buffer inside a loop to the part that one iteration touches.",
    .run = run,
};
