// --loop-double-buffer gives each buffer that asks for it two halves, and fills one of them an
// iteration ahead.
//
//                                                   %t = loop.alloc : memref<2x8xf32>
//   loop.for %k < 4 {                               fill(0) into %t[0]
//     %t = loop.alloc double_buffered         ->    loop.for %k < 4 {
//         : memref<8xf32>                             loop.if %k < 3 {
//     fill(%k) into %t                                  fill(%k + 1) into %t[(%k + 1) mod 2] }
//     use %t }                                        use %t[%k mod 2] }
#include "analysis/requests.h"
#include "passes/passes.h"

static bool check(Arena *arena, MlirOperation alloc) {
  const char *problem = double_buffer_problem(arena, alloc);
  OpList users = value_users(arena, op_result(alloc, 0));
  for (int i = 0; !problem && i < users.count; i++)
    if (!op_touches_element(users.items[i]))
      problem = arena_printf(arena, "a '%s' uses it", op_name(users.items[i]));
  if (!problem && alloc_alignments(arena, alloc).count)
    problem = "its strides are not final; run --loop-align-storage first";
  return !problem || op_error(alloc, "cannot be doubled: %s", problem);
}

static void add_halves(Builder *b, MlirOperation alloc, Index half) {
  MlirValue buffer = op_result(alloc, 0);
  MlirType type = value_type(buffer);
  Shape shape = shape_of(type), doubled = {shape.rank + 1, {2}};
  for (int d = 0; d < shape.rank; d++)
    doubled.dims[d + 1] = shape.dims[d];
  mlirValueSetType(buffer, buffer_type(doubled, element_of(type), buffer_scope(type)));
  OpList users = value_users(b->arena, buffer);
  for (int i = 0; i < users.count; i++) {
    Access access = access_of(b->indices, users.items[i]);
    IndexList indices = {0};
    VEC_PUSH(b->arena, &indices, half);
    for (int d = 0; d < shape.rank; d++)
      VEC_PUSH(b->arena, &indices, access.indices.items[d]);
    access_set(b->indices, users.items[i], (Access){indices, access.guard});
  }
  alloc_set_double_buffered(alloc, false);
  ir_move(b, alloc);
}

// Copies the producers for one iteration to the builder.
static void produce(Builder *b, MlirOperation loop, OpList producers, Index iteration) {
  // In a branch, since substituting may replace an op but never the one that holds it.
  Index exists = index_below(b->indices, iteration, loop_extent(loop));
  MlirOperation branch = loop_if(b, (IndexList){&exists, 1, 1});
  Builder inside = builder_at_end(b, op_body(branch));
  Map values = {0};
  for (int i = 0; i < producers.count; i++)
    ir_clone(&inside, producers.items[i], &values);
  Substitution variable = {0};
  substitution_set(b->indices, &variable, loop_variable(loop), iteration);
  op_substitute(b, branch, &variable);
  access_set(b->indices, branch, (Access){.guard = {&exists, 1, 1}});
  if (index_is_constant(exists) && exists.constant >= 0) {
    ir_move_all(b, op_body(branch));
    mlirOperationDestroy(branch);
  }
}

static void pipeline(Builder *builder, MlirOperation loop) {
  OpList allocs = {0};
  FOR_EACH_OP (op, op_body(loop))
    if (op_is(op, "loop.alloc") && alloc_is_double_buffered(op))
      VEC_PUSH(builder->arena, &allocs, op);
  OpList producers = double_buffer_producers(builder->arena, loop);
  Builder before = builder_before(builder, loop);
  Index iteration = index_of_value(before.indices, loop_variable(loop));
  for (int i = 0; i < allocs.count; i++)
    add_halves(&before, allocs.items[i], index_mod(before.indices, iteration, 2));
  if (!producers.count)
    return;
  produce(&before, loop, producers, index_constant(0));
  if (loop_extent(loop) > 1) {
    Builder inside = builder_before(builder, producers.items[0]);
    produce(&inside, loop, producers, index_offset(inside.indices, iteration, 1));
  }
  for (int i = producers.count - 1; i >= 0; i--)
    if (!op_is_used(producers.items[i]))
      mlirOperationDestroy(producers.items[i]);
}

static MlirOperation first_marked_loop(Arena *arena, MlirOperation function) {
  OpList loops = op_collect(arena, function, "loop.for");
  for (int i = 0; i < loops.count; i++)
    FOR_EACH_OP (op, op_body(loops.items[i]))
      if (op_is(op, "loop.alloc") && alloc_is_double_buffered(op))
        return loops.items[i];
  return NO_OP;
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  OpList allocs = op_collect(b->arena, function, "loop.alloc"), marked = {0};
  for (int i = 0; i < allocs.count; i++)
    if (alloc_is_double_buffered(allocs.items[i]))
      VEC_PUSH(b->arena, &marked, allocs.items[i]);
  for (int i = 0; i < marked.count; i++)
    if (!check(b->arena, marked.items[i]))
      return false;
  // Outer loops first: the halves of an inner loop's buffer stand outside that loop, where a copy
  // of it as a producer would not have them.
  for (MlirOperation loop; marked.count && (loop = first_marked_loop(b->arena, function)).ptr;)
    pipeline(b, loop);
  return true;
}

static bool run(PassRun *run) { return pass_each_function(run, visit, NULL); }

const PassDef double_buffer_pass = {
    .name = "loop-double-buffer",
    .summary = "Gives each buffer that asks for it two halves, one filled an iteration ahead.",
    .run = run,
};
