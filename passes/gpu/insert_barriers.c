// --loop-insert-barriers frees the threads of a grid from running in lockstep. A barrier goes
// between every two accesses, one of them a write, by which different threads may touch the same
// bytes of shared or global memory.
//
//   loop.for %k < 8 {                      loop.for %k < 8 {
//     loop.store %a, %s[%tx]                 loop.barrier
//     %x = loop.load %s[127 - %tx]     ->    loop.store %a, %s[%tx]
//   }                                        loop.barrier
//                                            %x = loop.load %s[127 - %tx] }
//
// Inner blocks come first. In a block, each hazard is a run of gaps between ops, which in a loop
// may wrap around, and the fewest gaps that meet all of the runs get a barrier.
#include "analysis/thread_overlap.h"
#include "passes/gpu/convergence.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "passes/pipelines.h"

#include <string.h>

// What the ops around one need to know of it.
typedef struct {
  MlirOperation op;
  ThreadAccessList head; // what it may do before its first barrier
  ThreadAccessList tail; // and after its last
  bool synchronizes;     // every way through it passes a barrier
} Step;

typedef VEC(Step) StepList;

// A barrier must stand before one of the steps (after, until]. In a loop, steps count on into the
// next iteration.
typedef struct {
  int after, until;
} Hazard;

typedef VEC(Hazard) HazardList;

typedef struct {
  Builder *b;
  Map written; // the buffers that the grid writes
} Inserter;

static void append(Arena *arena, ThreadAccessList *list, ThreadAccessList more) {
  for (int i = 0; i < more.count; i++)
    VEC_PUSH(arena, list, more.items[i]);
}

static bool conflict(Builder *b, const Step *first, const Step *second, Timing timing) {
  for (int i = 0; i < first->tail.count; i++)
    for (int k = 0; k < second->head.count; k++)
      if ((first->tail.items[i].writes || second->head.items[k].writes) &&
          threads_may_overlap(b->indices, &first->tail.items[i], &second->head.items[k], timing))
        return true;
  return false;
}

static bool repeats(MlirOperation op) { return op_is(op, "loop.for") && loop_extent(op) > 1; }

// For each step only the nearest conflict before it matters. They are in the order of `until`.
static HazardList find_hazards(Builder *b, MlirOperation scope, StepList steps) {
  HazardList hazards = {0};
  int count = steps.count;
  for (int until = 1; until < (repeats(scope) ? 2 * count : count); until++)
    for (int after = (until < count ? until : count) - 1; after >= 0 && until - after <= count;
         after--) {
      bool is_parted = false;
      for (int between = after + 1; between < until; between++)
        is_parted |= steps.items[between % count].synchronizes;
      if (is_parted)
        break;
      if (conflict(b, &steps.items[after], &steps.items[until % count],
                   (Timing){scope, until < count ? SAME_ITERATION : NEXT_ITERATION})) {
        VEC_PUSH(b->arena, &hazards, (Hazard){after, until});
        break;
      }
    }
  return hazards;
}

// A conflict that is a whole iteration long, or longer, is met by a barrier anywhere in the loop.
static bool needs_some_barrier(Builder *b, MlirOperation scope, StepList steps) {
  for (int i = 0; i < steps.count; i++)
    if (steps.items[i].synchronizes)
      return false;
  for (int i = 0; repeats(scope) && i < steps.count; i++)
    for (int k = 0; k < steps.count; k++)
      if (conflict(b, &steps.items[i], &steps.items[k], (Timing){scope, LATER_ITERATION}))
        return true;
  return false;
}

// Goes once around from a barrier before step `first`, and puts each further one as late as it can
// be. Returns the steps that get one. With `first` negative it starts at the top, without one.
static IntList meet_hazards(Arena *arena, HazardList hazards, int count, int first) {
  IntList places = {0};
  int last = first;
  if (first >= 0)
    VEC_PUSH(arena, &places, first);
  for (int at = first + 1; at < (first < 0 ? count : first + count); at++)
    for (int i = 0; i < hazards.count; i++) {
      Hazard hazard = hazards.items[i];
      if (hazard.until % count == at % count && at - (hazard.until - hazard.after) >= last) {
        VEC_PUSH(arena, &places, at % count);
        last = at;
      }
    }
  return places;
}

// Of equally good choices the one that starts the body wins, which also serves what came before.
static IntList choose_places(Builder *b, MlirOperation scope, StepList steps) {
  HazardList hazards = find_hazards(b, scope, steps);
  bool wraps = hazards.count && hazards.items[hazards.count - 1].until >= steps.count;
  if (!wraps && (hazards.count || !needs_some_barrier(b, scope, steps)))
    return meet_hazards(b->arena, hazards, steps.count, -1);
  IntList best = {0};
  for (int first = 0; first < steps.count; first++) {
    IntList places = meet_hazards(b->arena, hazards, steps.count, first);
    if (!first || places.count < best.count)
      best = places;
  }
  return best;
}

static void extend(Arena *arena, Step *whole, Step next) {
  if (!whole->synchronizes)
    append(arena, &whole->head, next.head);
  if (next.synchronizes)
    whole->tail = (ThreadAccessList){0};
  append(arena, &whole->tail, next.tail);
  whole->synchronizes |= next.synchronizes;
}

// Inserts what the steps need among themselves, and returns them as one.
static Step join_steps(Builder *builder, MlirOperation scope, StepList steps) {
  IntList places = choose_places(builder, scope, steps);
  Step whole = {.op = scope};
  for (int i = 0; i < steps.count; i++) {
    for (int k = 0; k < places.count; k++)
      if (places.items[k] == i) {
        Builder b = builder_before(builder, steps.items[i].op);
        loop_barrier(&b);
        extend(b.arena, &whole, (Step){.synchronizes = true});
      }
    extend(builder->arena, &whole, steps.items[i]);
  }
  return whole;
}

static Step visit_op(Inserter *inserter, MlirOperation op);

static void add_steps(Inserter *inserter, MlirBlock block, StepList *steps) {
  FOR_EACH_OP (op, block) {
    Step step = visit_op(inserter, op);
    if (step.synchronizes || step.head.count || step.tail.count)
      VEC_PUSH(inserter->b->arena, steps, step);
  }
}

static Step visit_region(Inserter *inserter, MlirOperation op, int region) {
  StepList steps = {0};
  add_steps(inserter, op_block(op, region), &steps);
  return join_steps(inserter->b, op, steps);
}

static void restrict_accesses(IndexContext *context, ThreadAccessList accesses, Index condition) {
  for (int i = 0; i < accesses.count; i++)
    accesses.items[i] = thread_access_if(context, accesses.items[i], condition);
}

static Step visit_loop(Inserter *inserter, MlirOperation loop) {
  if (loop_extent(loop) < 1)
    return (Step){.op = loop};
  IndexContext *context = inserter->b->indices;
  Step step = visit_region(inserter, loop, 0);
  if (step.synchronizes) {
    Index iteration = index_of_value(context, loop_variable(loop));
    restrict_accesses(context, step.head, index_below(context, iteration, 1));
    restrict_accesses(context, step.tail,
                      index_at_least(context, iteration, loop_extent(loop) - 1));
  }
  return step;
}

static Step visit_branch(Inserter *inserter, MlirOperation branch) {
  Builder *b = inserter->b;
  // Both sides run, one after the other, and all threads will be brought to a barrier in either.
  if (branch_diverges(b->indices, branch)) {
    StepList steps = {0};
    add_steps(inserter, op_block(branch, 0), &steps);
    add_steps(inserter, op_block(branch, 1), &steps);
    return join_steps(b, branch, steps);
  }
  Step step = visit_region(inserter, branch, 0), other = visit_region(inserter, branch, 1);
  append(b->arena, &step.head, other.head);
  append(b->arena, &step.tail, other.tail);
  step.synchronizes &= other.synchronizes;
  return step;
}

static Step as_one_step(Inserter *inserter, MlirOperation op) {
  Builder *b = inserter->b;
  ThreadAccessList all = {0};
  OpList inside = op_collect(b->arena, op, NULL);
  thread_accesses_of(b->indices, op, &all);
  for (int i = 0; i < inside.count; i++)
    thread_accesses_of(b->indices, inside.items[i], &all);
  Step step = {.op = op, .synchronizes = op_is(op, "loop.barrier")};
  for (int i = 0; i < all.count; i++)
    if (map_get(&inserter->written, all.items[i].buffer.ptr))
      VEC_PUSH(b->arena, &step.head, all.items[i]);
  step.tail = step.head;
  return step;
}

static Step visit_op(Inserter *inserter, MlirOperation op) {
  if (op_is(op, "loop.if"))
    return visit_branch(inserter, op);
  if (!op_is(op, "loop.for"))
    return as_one_step(inserter, op);
  // Such a loop becomes one op, unless threads must meet inside it.
  if (loop_kind(op) == LOOP_VECTORIZED || loop_intrinsic(op)) {
    Step step = as_one_step(inserter, op);
    if (!conflict(inserter->b, &step, &step, (Timing){op, ANY_ITERATION}))
      return step;
    loop_set_kind(op, LOOP_SERIAL);
    loop_set_intrinsic(op, NULL);
  }
  return visit_loop(inserter, op);
}

static bool insert_into(Builder *b, MlirOperation grid) {
  Inserter inserter = {.b = b};
  OpList ops = op_collect(b->arena, grid, NULL);
  for (int i = 0; i < ops.count; i++)
    for (int k = 0; k < op_operand_count(ops.items[i]); k++) {
      MlirValue operand = op_operand(ops.items[i], k);
      if (mlirTypeIsAMemRef(value_type(operand)) && !buffer_is_private(operand) &&
          !op_is(ops.items[i], "loop.load") && buffer_is_writable(operand))
        map_put(b->arena, &inserter.written, viewed_buffer(operand).ptr, grid.ptr);
    }
  if (grid_threads(grid) > 1)
    visit_region(&inserter, grid, 0);
  grid_end_lockstep(grid);
  return converge_threads(b, grid);
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  OpList grids = op_collect(b->arena, function, "loop.grid");
  for (int i = 0; i < grids.count; i++)
    if (grid_is_lockstep(grids.items[i]) && !insert_into(b, grids.items[i]))
      return false;
  return true;
}

static bool has_bound_loops(const PassRun *run) {
  OpList loops = op_collect(run->arena, run->module, "loop.for");
  for (int i = 0; i < loops.count; i++)
    if (loop_kind_is_thread(loop_kind(loops.items[i])) ||
        loop_kind_is_block(loop_kind(loops.items[i])))
      return true;
  return false;
}

static bool make_grids(const PassRun *run) {
  // Shrinking a buffer a second time would undo its alignment.
  bool has_stages = op_collect(run->arena, run->module, "loop.stage").count > 0;
  const char *passes = arena_printf(
      run->arena, "%s%s%s", module_is_for_gpu(run->module) ? "" : "npuc-set-target{target=opencl},",
      has_stages ? "" : "loop-lower-stages,",
      pipeline_before_barriers(run->arena,
                               has_stages ? "gpu-lower-reductions" : "loop-align-storage"));
  // A target that cannot be loaded is reported, not replaced.
  Target *target = module_target(run->module);
  bool succeeded = target && pipeline_run(run->arena, run->module, passes);
  target_free(target);
  return succeeded;
}

static bool run(PassRun *run) {
  bool maps_threads;
  if (!pass_option_bool(run, "map-threads", &maps_threads))
    return false;
  if (maps_threads && has_bound_loops(run) && !make_grids(run))
    return false;
  return pass_each_function(run, visit, NULL);
}

const PassDef insert_barriers_pass = {
    .name = "loop-insert-barriers",
    .summary = "Puts a barrier wherever threads of a `lockstep` grid depend on each other through "
               "memory, and splits the branches that would keep some thread from one. It first "
               "lowers bound loops to grids, for `opencl` unless the module has a GPU target.",
    PASS_OPTIONS({"map-threads", "With `false`, bound loops stay as they are.", "true"}),
    .run = run,
};
