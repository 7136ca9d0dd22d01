// --loop-align-storage pads the strides that a buffer asks for. The dimensions after the first
// padded one become a single row.
//
//   %t = loop.alloc aligned [0, 8, 1] : memref<4x2x8xf32>   ->   loop.alloc : memref<4x17xf32>
//   loop.load %t[%i, %j, %k]                                     loop.load %t[%i, %j * 8 + %k]
#include "analysis/requests.h"
#include "passes/passes.h"
#include "support/integer.h"

static bool align(Builder *b, MlirOperation alloc, AlignmentList alignments) {
  MlirValue buffer = op_result(alloc, 0);
  OpList users = value_users(b->arena, buffer);
  const char *problem = aligned_buffer_problem(b->arena, alloc, alignments);
  for (int i = 0; !problem && i < users.count; i++)
    if (!op_touches_element(users.items[i]))
      problem = arena_printf(b->arena, "a '%s' uses it", op_name(users.items[i]));
  if (problem)
    return op_error(alloc, "cannot be aligned: %s", problem);

  Shape shape = value_shape(buffer), strides, padded = shape;
  aligned_strides(shape, alignments, &strides);
  int row = shape.rank;
  for (int i = 0; i < alignments.count; i++)
    row = (int)min_i64(row, alignments.items[i].dimension + 1);
  padded.rank = row + 1;
  padded.dims[row] = strides.dims[row - 1];
  MlirType type = value_type(buffer);
  mlirValueSetType(buffer, buffer_type(padded, element_of(type), buffer_scope(type)));
  for (int i = 0; i < users.count; i++) {
    Access access = access_of(b->indices, users.items[i]);
    Index position = index_constant(0);
    for (int d = row; d < shape.rank; d++)
      position = index_add(b->indices, position,
                           index_scale(b->indices, access.indices.items[d], strides.dims[d]));
    access.indices.items[row] = position;
    access.indices.count = padded.rank;
    access_set(b->indices, users.items[i], access);
  }
  alloc_set_alignments(b->arena, alloc, (AlignmentList){0});
  return true;
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  OpList allocs = op_collect(b->arena, function, "loop.alloc");
  for (int i = 0; i < allocs.count; i++) {
    AlignmentList alignments = alloc_alignments(b->arena, allocs.items[i]);
    if (alignments.count && !align(b, allocs.items[i], alignments))
      return false;
  }
  return true;
}

static bool run(PassRun *run) { return pass_each_function(run, visit, NULL); }

const PassDef align_storage_pass = {
    .name = "loop-align-storage",
    .summary = "Pads the strides of each buffer that asks for it.",
    .run = run,
};
