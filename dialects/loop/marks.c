#include "dialects/loop/marks.h"

#include "dialects/loop/gpu.h"
#include "dialects/loop/loop.h"

#include <stdlib.h>

typedef struct {
  MlirOperation op;
  IndexList position;
} Touch;

typedef VEC(Touch) TouchList;

static bool follows_only_loops(Arena *arena, IndexList position) {
  AtomList variables = {0};
  for (int i = 0; i < position.count; i++)
    index_variables(arena, position.items[i], &variables);
  for (int i = 0; i < variables.count; i++)
    if (!op_is(value_owner(variables.items[i]->variable), "loop.for"))
      return false;
  return true;
}

// The accesses to buffers from outside `loop` that each of its iterations makes.
static void collect_touches(IndexContext *context, MlirOperation loop, MlirOperation parent,
                            TouchList *touches) {
  FOR_EACH_OP (op, op_body(parent)) {
    if (op_is(op, "loop.for") && loop_extent(op) > 0)
      collect_touches(context, loop, op, touches);
    if (!op_is(op, "loop.load") && !op_is(op, "loop.store") && !op_is(op, "loop.stage"))
      continue;
    MlirValue buffer = viewed_buffer(accessed_buffer(op));
    Access access = access_of(context, op);
    access.indices.count = value_shape(accessed_buffer(op)).rank;
    if (!op_is_within(value_owner(buffer), loop) &&
        !indices_use(access.guard, loop_variable(loop)) &&
        follows_only_loops(context->arena, access.indices))
      VEC_PUSH(context->arena, touches, (Touch){op, access.indices});
  }
}

// Whether `other` is the position that `written` has in another iteration.
static bool meet_across_iterations(IndexContext *context, MlirOperation loop, IndexList written,
                                   IndexList other) {
  MlirValue variable = loop_variable(loop);
  Index iteration = index_of_value(context, variable);
  int64_t distance = 0;
  for (int i = 0; !distance && i < written.count; i++) {
    int64_t step = index_coefficient(written.items[i], iteration.terms[0].atom);
    if (step)
      distance = index_sub(context, other.items[i], written.items[i]).constant / step;
  }
  Substitution shift = {0};
  substitution_set(context, &shift, variable, index_offset(context, iteration, distance));
  bool meet = distance && llabs(distance) < loop_extent(loop);
  for (int i = 0; meet && i < written.count; i++)
    meet = index_equal(index_substitute(context, written.items[i], &shift), other.items[i]);
  return meet;
}

static bool verify_write(IndexContext *context, MlirOperation loop, Touch write, TouchList all) {
  const char *kind = loop_kind_name(loop_kind(loop));
  if (!indices_use(write.position, loop_variable(loop)))
    return op_error(write.op,
                    "writes the same elements in every iteration of loop '%s', which therefore "
                    "cannot be %s",
                    loop_name(loop), kind);
  for (int i = 0; i < all.count; i++)
    if (value_same(accessed_buffer(all.items[i].op), accessed_buffer(write.op)) &&
        meet_across_iterations(context, loop, write.position, all.items[i].position))
      return op_error(write.op,
                      "writes what another iteration of loop '%s' reads or writes, which therefore "
                      "cannot be %s",
                      loop_name(loop), kind);
  return true;
}

// Threads may share out the terms of a reduction, unless their order matters.
static bool combines_across_threads(IndexContext *context, MlirOperation loop, MlirOperation op) {
  return op_is(op, "loop.stage") && loop_kind_is_thread(loop_kind(loop)) && stage_reduces(op) &&
         !stage_is_ordered(op) && indices_use(access_of(context, op).indices, loop_variable(loop));
}

bool verify_marked_loop(MlirOperation loop) {
  LoopKind kind = loop_kind(loop);
  if (kind == LOOP_SERIAL || kind == LOOP_UNROLLED || loop_extent(loop) < 2)
    return true;
  Arena arena = {0};
  IndexContext context = {.arena = &arena};
  TouchList touches = {0};
  collect_touches(&context, loop, loop, &touches);
  bool valid = true;
  for (int i = 0; valid && i < touches.count; i++)
    valid = op_is(touches.items[i].op, "loop.load") ||
            (!indices_use(touches.items[i].position, loop_variable(loop)) &&
             combines_across_threads(&context, loop, touches.items[i].op)) ||
            verify_write(&context, loop, touches.items[i], touches);
  arena_free(&arena);
  return valid;
}
