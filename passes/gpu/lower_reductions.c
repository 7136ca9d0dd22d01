// --gpu-lower-reductions gives each thread of a reduction a total of its own, and then combines
// those. The result still means the same when its loops run in order.
//
//   loop.for %ko < 8 {                             for %ki on threads: %own[%ki] = identity
//     loop.for %ki < 128 bound to thread.x {  ->   for %ko, %ki on threads: %own[%ki] += term
//       loop.stage ... reduce add into %S }}       a tree over %own; thread 0 stores into %S
#include "analysis/stages.h"
#include "dialects/loop/requests.h"
#include "passes/gpu/common.h"
#include "passes/gpu/thread_tree.h"
#include "passes/loop/lowering.h"
#include "passes/passes.h"
#include "support/integer.h"

// More totals than this do not stay in a thread's registers.
enum { MOST_OWN_TOTALS = 64 };

typedef struct {
  Team team;
  OpList loops; // around the stage, from the outermost that it reduces over
  int anchor;   // each run of this one of them starts new totals
  OpList slots; // the spatial loops from there on that are not bound to threads
  int64_t depth;
} Reduction;

// Until its stage is lowered, a placeholder stands for each output.
typedef struct {
  MlirValue placeholder, buffer;
  Index position;
} Redirection;

typedef VEC(Redirection) RedirectionList;

static bool is_spatial(Builder *b, MlirOperation stage, MlirOperation loop) {
  return loop_role(b->indices, stage, loop) == ROLE_SPATIAL;
}

// The position of the outermost loop whose threads share the stage's terms, or the count.
static int first_shared_loop(Builder *b, MlirOperation stage, OpList loops) {
  int at = 0;
  while (at < loops.count &&
         !(loop_kind_is_thread(loop_kind(loops.items[at])) && loop_extent(loops.items[at]) > 1 &&
           loop_role(b->indices, stage, loops.items[at]) == ROLE_REDUCED))
    at++;
  return at;
}

static OpList loops_of_reduction(Builder *b, MlirOperation stage) {
  OpList loops = loops_around(b->arena, stage);
  while (loops.count && loop_role(b->indices, stage, loops.items[0]) != ROLE_REDUCED) {
    loops.items++;
    loops.count--;
  }
  return loops;
}

static bool never_runs(OpList loops) {
  for (int i = 0; i < loops.count; i++)
    if (!loop_extent(loops.items[i]))
      return true;
  return false;
}

static bool takes_slots(Builder *b, MlirOperation stage, MlirOperation loop) {
  return is_spatial(b, stage, loop) && !loop_kind_is_thread(loop_kind(loop));
}

static int64_t slots_from(Builder *b, MlirOperation stage, OpList loops, int first) {
  int64_t count = 1;
  for (int i = first; i < loops.count; i++)
    if (takes_slots(b, stage, loops.items[i]) &&
        !checked_mul(count, loop_extent(loops.items[i]), &count))
      return INT64_MAX;
  return count;
}

static void move_loop_around(const Builder *builder, MlirOperation loop, MlirOperation nest) {
  Builder b = builder_before(builder, loop);
  ir_move_all(&b, op_body(loop));
  mlirOperationMoveBefore(loop, nest);
  b = builder_at_end(&b, op_body(loop));
  ir_move(&b, nest);
}

// Where the threads' loop holds nothing but this stage, its long spatial loops can go around it.
static void shed_slots(Builder *b, MlirOperation stage) {
  OpList loops = loops_of_reduction(b, stage);
  int first = first_shared_loop(b, stage, loops);
  for (int i = first; i < loops.count; i++)
    if (!block_only_op(op_body(loops.items[i])).ptr ||
        !op_same(op_parent(i + 1 < loops.count ? loops.items[i + 1] : stage), loops.items[i]))
      return;
  for (int i = first + 1; i < loops.count && !loop_intrinsic(loops.items[i]) &&
                          slots_from(b, stage, loops, i) > MOST_OWN_TOTALS;
       i++)
    if (takes_slots(b, stage, loops.items[i]) && loop_kind(loops.items[i]) != LOOP_VECTORIZED)
      move_loop_around(b, loops.items[i], loops.items[first]);
}

// As far out as the totals can live: within one block, and in registers.
static int choose_anchor(Builder *b, MlirOperation stage, OpList loops) {
  int anchor = first_shared_loop(b, stage, loops);
  for (int i = anchor - 1; i >= 0; i--) {
    LoopKind kind = loop_kind(loops.items[i]);
    if (loop_kind_is_block(kind) || kind == LOOP_PARALLEL ||
        (takes_slots(b, stage, loops.items[i]) && slots_from(b, stage, loops, i) > MOST_OWN_TOTALS))
      break;
    if (!is_spatial(b, stage, loops.items[i]))
      anchor = i;
  }
  return anchor;
}

static bool sort_loops(Builder *b, Reduction *r) {
  MlirOperation stage = r->team.stage;
  int64_t elements = r->depth = slots_from(b, stage, r->loops, r->anchor);
  for (int i = r->anchor; i < r->loops.count; i++) {
    MlirOperation loop = r->loops.items[i];
    LoopKind kind = loop_kind(loop);
    if (takes_slots(b, stage, loop))
      VEC_PUSH(b->arena, &r->slots, loop);
    if (!loop_kind_is_thread(kind))
      continue;
    int axis = (int)(kind - LOOP_THREAD_X);
    if (r->team.loops[axis].ptr)
      return ir_error(op_location(stage), "loops '%s' and '%s' of stage '%s' are both %s",
                      loop_name(r->team.loops[axis]), loop_name(loop), stage_name(stage),
                      loop_kind_name(kind));
    r->team.loops[axis] = loop;
    r->team.is_reduced[axis] = !is_spatial(b, stage, loop);
    if (!checked_mul(elements, loop_extent(loop), &elements))
      elements = INT64_MAX;
  }
  return elements <= MAX_ELEMENTS ||
         ir_error(op_location(stage),
                  "the threads of stage '%s' would hold more than 2^40 totals; split its loops",
                  stage_name(stage));
}

// A warp holds whole runs of so many threads along x, whatever their other ids.
static int64_t lanes_together(Arena *arena, const Team *team, const Gpu *gpu) {
  if (!team->loops[0].ptr || !gpu_has_feature(gpu, "shuffle"))
    return 1;
  MlirOperation nest = root_nest(team->stage);
  OpList loops = op_collect(arena, nest, "loop.for");
  VEC_PUSH(arena, &loops, nest);
  int64_t width = 1;
  for (int i = 0; i < loops.count; i++)
    if (loop_kind(loops.items[i]) == LOOP_THREAD_X)
      width = max_i64(width, loop_extent(loops.items[i]));
  return gcd_i64(width, gpu->warp_size);
}

// Makes copies of the slots' loops, and returns the slot there.
static Index enter_slots(Builder *b, const Reduction *r, Substitution *copies) {
  Index slot = index_constant(0);
  for (int i = 0; i < r->slots.count; i++) {
    MlirOperation loop = r->slots.items[i];
    bool is_expanded = loop_kind(loop) != LOOP_SERIAL && r->depth <= MOST_OWN_TOTALS;
    Index copy = loop_enter(b, loop_name(loop), loop_extent(loop),
                            is_expanded ? LOOP_UNROLLED : LOOP_SERIAL);
    substitution_set(b->indices, copies, loop_variable(loop), copy);
    slot = index_scale_add(b->indices, slot, loop_extent(loop), copy);
  }
  return slot;
}

static void store_outputs(Builder *b, MlirOperation stage, ValueList values, IndexList position) {
  ValueList outputs = stage_outputs(b->arena, stage);
  for (int i = 0; i < outputs.count; i++)
    loop_store(b, values.items[i], outputs.items[i], position);
}

static void start_outputs(const Builder *builder, const Reduction *r) {
  Builder b = builder_before(builder, r->loops.items[0]);
  b.location = op_location(r->team.stage);
  Access element = copy_spatial_loops(&b, r->team.stage, r->loops, NULL);
  enter_if(&b, element.guard);
  store_outputs(&b, r->team.stage, stage_identity(&b, r->team.stage), element.indices);
}

static Partials start_totals(const Builder *builder, const Reduction *r) {
  Builder b = builder_before(builder, r->loops.items[r->anchor]);
  b.location = op_location(r->team.stage);
  Partials totals = partials_new(&b, &r->team, "own", team_threads(&r->team), r->depth, true);
  Thread thread = enter_threads(&b, &r->team, totals.threads);
  Index slot = enter_slots(&b, r, &(Substitution){0});
  partials_store(&b, &totals, thread, slot, stage_identity(&b, r->team.stage));
  return totals;
}

static void finish_totals(const Builder *builder, const Reduction *r, const Partials *totals) {
  MlirOperation stage = r->team.stage;
  Builder b = builder_after(builder, r->loops.items[r->anchor]);
  b.location = op_location(stage);
  // As for a start, the elements that exist are those of the reduction's first step.
  Substitution copies = {0};
  for (int i = 0; i < r->loops.count; i++)
    if (!is_spatial(&b, stage, r->loops.items[i]))
      substitution_set(b.indices, &copies, loop_variable(r->loops.items[i]), index_constant(0));
  Index slot = enter_slots(&b, r, &copies);
  Partials combined = combine_threads(&b, &r->team, totals, slot);

  Threads holders = totals->threads;
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    holders.extents[axis] = r->team.is_reduced[axis] ? 1 : holders.extents[axis];
  Thread thread = enter_threads(&b, &r->team, holders);
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    if (r->team.loops[axis].ptr && !r->team.is_reduced[axis])
      substitution_set(b.indices, &copies, loop_variable(r->team.loops[axis]), thread.ids[axis]);
  enter_if(&b, indices_substitute(b.indices, access_of(b.indices, stage).guard, &copies));
  IndexList position =
      indices_substitute(b.indices, stage_write_indices(b.indices, stage), &copies);
  ValueList values = partials_total(&b, &r->team, &combined, thread);
  if (stage_continues(stage) || r->anchor > 0) {
    ValueList earlier = stage_outputs(b.arena, stage);
    for (int i = 0; i < earlier.count; i++)
      earlier.items[i] = loop_load(&b, earlier.items[i], (Access){.indices = position}, NO_VALUE);
    values = stage_combine(&b, stage, earlier, values);
  }
  store_outputs(&b, stage, values, position);
}

static void redirect_stage(const Builder *builder, const Reduction *r, const Partials *totals,
                           RedirectionList *redirections) {
  Builder b = builder_before(builder, r->loops.items[r->anchor]);
  Thread thread = {0};
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    if (r->team.loops[axis].ptr)
      thread.ids[axis] = index_of_value(b.indices, loop_variable(r->team.loops[axis]));
  Index slot = index_constant(0);
  for (int i = 0; i < r->slots.count; i++)
    slot = index_scale_add(b.indices, slot, loop_extent(r->slots.items[i]),
                           index_of_value(b.indices, loop_variable(r->slots.items[i])));
  Index position = partials_position(b.indices, totals, thread, slot);
  for (int i = 0; i < totals->buffers.count; i++) {
    MlirValue placeholder = loop_alloc(&b, NULL, value_type(op_operand(r->team.stage, i)));
    mlirOperationSetOperand(r->team.stage, i, placeholder);
    VEC_PUSH(b.arena, redirections, (Redirection){placeholder, totals->buffers.items[i], position});
  }
  op_set_attribute(r->team.stage, "continuing", mlirBoolAttrGet(b.context, true));
}

// What fills a double buffer runs an iteration early, and so must hold the threads' totals itself.
static void enclose_if_doubled(const Builder *builder, MlirOperation stage, MlirOperation nest) {
  ValueList outputs = stage_outputs(builder->arena, stage);
  bool is_doubled = false;
  for (int i = 0; i < outputs.count; i++) {
    MlirOperation alloc = value_definition(outputs.items[i]);
    is_doubled |= op_is(alloc, "loop.alloc") && alloc_is_double_buffered(alloc);
  }
  if (!is_doubled)
    return;
  Builder b = builder_before(builder, nest);
  loop_enter(&b, "once", 1, LOOP_SERIAL);
  ir_move(&b, nest);
}

static bool rewrite_stage(Builder *b, MlirOperation stage, const Gpu *gpu,
                          RedirectionList *redirections) {
  Reduction r = {.team.stage = stage, .loops = loops_of_reduction(b, stage)};
  int first = first_shared_loop(b, stage, r.loops);
  if (first == r.loops.count || never_runs(r.loops))
    return true;
  if (stage_is_ordered(stage))
    return op_error(stage, "has an ordered reducer, so threads cannot share its terms");
  // Only the threads of one block can meet.
  for (int i = first; i < r.loops.count; i++)
    if (loop_kind_is_block(loop_kind(r.loops.items[i])))
      loop_set_kind(r.loops.items[i], LOOP_SERIAL);
  shed_slots(b, stage);
  r.loops = loops_of_reduction(b, stage);
  enclose_if_doubled(b, stage, r.loops.items[0]);
  r.anchor = choose_anchor(b, stage, r.loops);
  if (!reduction_can_start(b->indices, stage, r.loops) || !sort_loops(b, &r))
    return false;
  r.team.lanes = lanes_together(b->arena, &r.team, gpu);
  MlirOperation alloc = value_definition(stage_output(stage));
  r.team.all_need_totals =
      alloc.ptr && !buffer_has_shared_scope(stage_output(stage)) &&
      (buffer_scope(value_type(stage_output(stage))) || op_enclosing(alloc, "loop.for").ptr);
  if (r.anchor > 0 && !stage_continues(stage))
    start_outputs(b, &r);
  Partials totals = start_totals(b, &r);
  finish_totals(b, &r, &totals);
  redirect_stage(b, &r, &totals, redirections);
  return true;
}

static void apply_redirection(Builder *b, Redirection redirection) {
  OpList users = value_users(b->arena, redirection.placeholder);
  for (int i = 0; i < users.count; i++) {
    mlirOperationSetOperand(users.items[i], 0, redirection.buffer);
    access_set(b->indices, users.items[i], (Access){.indices = {&redirection.position, 1, 1}});
  }
  mlirOperationDestroy(value_definition(redirection.placeholder));
}

static bool visit(Builder *b, MlirOperation function, void *gpu) {
  OpList stages = stages_within(b->arena, function);
  RedirectionList redirections = {0};
  for (int i = 0; i < stages.count; i++)
    if (!rewrite_stage(b, stages.items[i], gpu, &redirections))
      return false;
  if (!redirections.count)
    return true;
  // Lowering would take the threads from the reduced loops, for want of totals of their own.
  OpList loops = op_collect(b->arena, function, "loop.for");
  LoopKind *kinds = ARENA_NEW(b->arena, LoopKind, loops.count);
  for (int i = 0; i < loops.count; i++)
    kinds[i] = loop_kind(loops.items[i]);
  if (!lower_stages(b, function))
    return false;
  for (int i = 0; i < loops.count; i++)
    loop_set_kind(loops.items[i], kinds[i]);
  for (int i = 0; i < redirections.count; i++)
    apply_redirection(b, redirections.items[i]);
  return true;
}

static bool run(PassRun *run) { return pass_each_gpu_function(run, visit); }

const PassDef gpu_lower_reductions_pass = {
    .name = "gpu-lower-reductions",
    .summary =
        "Gives each thread of a reduced loop its own total, and combines those in a tree. It "
        "then lowers such a kernel's stages.",
    .run = run,
};
