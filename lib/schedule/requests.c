// Keeps the requests of earlier steps true. No primitive needs to know of them: a step is undone,
// and refused, if afterwards one is lost or can no longer be met.
#include "analysis/requests.h"

#include "schedule/checkpoint.h"

typedef struct {
  const char *loop;
  Prefetch prefetch;
  MlirValue buffer; // only compared, since the step may erase it
} Promise;

typedef VEC(Promise) PromiseList;

static MlirValue prefetched_buffer(Arena *arena, MlirOperation loop, Prefetch prefetch) {
  OpList loads = prefetch_loads(arena, loop, prefetch);
  return loads.count ? accessed_buffer(loads.items[0]) : NO_VALUE;
}

// Does not look inside stages, whose bodies are most of a kernel.
static void collect(Arena *arena, MlirOperation parent, OpList *allocs, PromiseList *promises) {
  FOR_EACH_OP (op, op_body(parent)) {
    if (op_is(op, "loop.alloc") && alloc_has_requests(op))
      VEC_PUSH(arena, allocs, op);
    PrefetchList prefetches =
        op_is(op, "loop.for") ? loop_prefetches(arena, op) : (PrefetchList){0};
    for (int i = 0; i < prefetches.count; i++)
      VEC_PUSH(arena, promises,
               (Promise){loop_name(op), prefetches.items[i],
                         prefetched_buffer(arena, op, prefetches.items[i])});
    if (mlirOperationGetNumRegions(op) && !op_is(op, "loop.stage"))
      collect(arena, op, allocs, promises);
  }
}

static const char *promise_problem(Schedule *schedule, Promise promise) {
  Builder *b = &schedule->builder;
  MlirOperation loop = schedule_find_loop(schedule, promise.loop);
  if (!loop.ptr || !loop_prefetches(b->arena, loop).count)
    return "the step replaces the loop; prefetch once the loops are in place";
  const char *problem = prefetch_problem(b->indices, loop, promise.prefetch);
  if (!problem && !value_same(prefetched_buffer(b->arena, loop, promise.prefetch), promise.buffer))
    return "the stage no longer reads that buffer under that number";
  return problem;
}

static bool require_requests_kept(Schedule *schedule, PromiseList promises) {
  Arena *arena = schedule->builder.arena;
  for (int i = 0; i < promises.count; i++) {
    const char *problem = promise_problem(schedule, promises.items[i]);
    if (problem)
      return refuse(schedule, "would spoil the prefetch for stage '%s' in loop '%s': %s",
                    promises.items[i].prefetch.stage, promises.items[i].loop, problem);
  }
  OpList allocs = {0};
  collect(arena, schedule->kernel, &allocs, &(PromiseList){0});
  for (int i = 0; i < allocs.count; i++) {
    MlirOperation alloc = allocs.items[i];
    const char *problem =
        alloc_is_double_buffered(alloc) ? double_buffer_problem(arena, alloc) : NULL;
    if (problem)
      return refuse(schedule, "would spoil the double buffer '%s': %s", alloc_name(alloc), problem);
    problem = aligned_buffer_problem(arena, alloc, alloc_alignments(arena, alloc));
    if (problem)
      return refuse(schedule, "would spoil the strides of '%s': %s", alloc_name(alloc), problem);
  }
  return true;
}

bool apply_keeping_requests(Schedule *schedule, const Primitive *primitive, OpList targets,
                            Step *step) {
  Arena *arena = schedule->builder.arena;
  OpList allocs = {0};
  PromiseList promises = {0};
  collect(arena, schedule->kernel, &allocs, &promises);
  TensorizedNests nests = tensorized_nests(schedule);
  // The loops that tensorize cuts reach past the old ones, where an index may wrap.
  bool adds_nest = primitive == tensorize_primitives.rows;
  if (!allocs.count && !promises.count && !nests.count && !adds_nest)
    return primitive->apply(schedule, targets, step);

  Checkpoint before = checkpoint_take(schedule);
  bool applied = primitive->apply(schedule, targets, step);
  if (applied && adds_nest)
    nests = tensorized_nests(schedule);
  if (applied &&
      !(require_requests_kept(schedule, promises) && require_still_tensorized(schedule, nests))) {
    checkpoint_restore(schedule, &before);
    step->results.count = 0;
    applied = false;
  }
  checkpoint_free(&before);
  return applied;
}
