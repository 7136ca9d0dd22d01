// --gpu-map-threads turns bound loops into grids, whose body every thread runs. Loops around them
// stay with the host. It adds no barrier, so the grids are in lockstep.
//
//   loop.for %i < 8 bound to block.x {            loop.grid lockstep blocks (%i < 8, ...)
//     loop.for %j < 64 bound to thread.x {            threads (%j < 64, ...) {
//       ... %i ... %j ... }                  ->     ... %i ... %j ...
//     loop.for %k < 49 bound to thread.x {          loop.if %j < 49 {
//       ... %i ... %k ... }}                          ... %i ... %j ... }}
#include "dialects/te/bulk.h"
#include "ir/function.h"
#include "passes/gpu/block.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "support/integer.h"

static LoopKind kind_or_serial(MlirOperation op) {
  return op_is(op, "loop.for") ? loop_kind(op) : LOOP_SERIAL;
}

static bool holds_loop(Arena *arena, MlirOperation op, bool (*is_wanted)(LoopKind)) {
  OpList loops = op_collect(arena, op, "loop.for");
  for (int i = 0; i < loops.count; i++)
    if (is_wanted(loop_kind(loops.items[i])))
      return true;
  return false;
}

static bool can_become_blocks(LoopKind kind) {
  return loop_kind_is_block(kind) || kind == LOOP_PARALLEL;
}

// Blocks cannot wait for one another, so only loops that hold all of the work can stand for them.
static OpList block_loops(Arena *arena, MlirOperation root) {
  OpList loops = {0};
  if (kind_or_serial(root) == LOOP_PARALLEL && !holds_loop(arena, root, loop_kind_is_block))
    loop_set_kind(root, LOOP_BLOCK_X);
  for (MlirOperation at = root; at.ptr; at = block_only_op(op_body(at))) {
    bool is_transparent = op_is(at, "loop.for")
                              ? loop_kind_is_bound(loop_kind(at)) || loop_extent(at) == 1
                              : op_is(at, "loop.if") && block_is_empty(op_block(at, 1));
    if (!is_transparent)
      break;
    if (loop_kind_is_block(kind_or_serial(at)))
      VEC_PUSH(arena, &loops, at);
  }
  return loops;
}

// Threads that already stand for an outer loop are free only where all of them would do the same.
static bool has_threads_to_spare(const BlockWork *work, MlirOperation loop) {
  for (MlirOperation at = op_parent(loop); !op_same(at, work->root); at = op_parent(at))
    if (kind_or_serial(at) == loop_kind(loop) &&
        first_varying_op(work->b.arena, thread_variation(work, at), loop).ptr)
      return false;
  return true;
}

// Any marked loop may run in order. Returns those that stay bound, outermost first.
static OpList settle_loops(BlockWork *work, OpList blocks) {
  Arena *arena = work->b.arena;
  OpList loops = op_collect(arena, work->root, "loop.for"), bound = {0};
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loops.items[i];
    LoopKind kind = loop_kind(loop);
    bool stays = kind == LOOP_UNROLLED ||
                 (kind == LOOP_VECTORIZED && !holds_loop(arena, loop, loop_kind_is_thread));
    for (int k = 0; k < blocks.count; k++)
      stays |= op_same(blocks.items[k], loop);
    if (loop_kind_is_thread(kind) && loop_extent(loop) > 1 && has_threads_to_spare(work, loop)) {
      Variation *variation = ARENA_NEW(arena, Variation, 1);
      *variation = variation_over(arena, loop);
      map_put(arena, &work->variations, loop.ptr, variation);
      stays = true;
    }
    if (!stays)
      loop_set_kind(loop, LOOP_SERIAL);
    else if (loop_kind_is_bound(kind))
      VEC_PUSH(arena, &bound, loop);
  }
  return bound;
}

static void move_to_start(const Builder *builder, MlirBlock block, OpList ops) {
  for (int i = ops.count - 1; i >= 0; i--) {
    if (op_same(mlirBlockGetFirstOperation(block), ops.items[i]))
      continue;
    Builder b = builder_at_start(builder, block);
    ir_move(&b, ops.items[i]);
  }
}

// Replaces the holder of the work by a grid that has room for the longest loop of each axis.
static void make_grid(BlockWork *work, OpList bound) {
  int64_t extents[GRID_AXES] = {1, 1, 1, 1, 1, 1};
  const char *names[GRID_AXES] = {"bx", "by", "bz", "tx", "ty", "tz"};
  for (int i = 0; i < bound.count; i++) {
    GridAxis axis = loop_kind_axis(loop_kind(bound.items[i]));
    if (loop_extent(bound.items[i]) > extents[axis]) {
      extents[axis] = loop_extent(bound.items[i]);
      names[axis] = loop_name(bound.items[i]);
    }
  }
  Builder b = builder_before(&work->b, work->root);
  MlirOperation grid = loop_grid(&b, extents);
  op_set_attribute(grid, "axes", strings_attribute(b.context, names, GRID_AXES));
  b = builder_at_end(&b, op_body(grid));
  ir_move_all(&b, op_body(work->root));
  mlirOperationDestroy(work->root);
  work->root = grid;
}

static void dissolve(const BlockWork *work, OpList bound) {
  Substitution ids = {0};
  for (int i = 0; i < bound.count; i++) {
    MlirValue id = op_argument(work->root, (int)loop_kind_axis(loop_kind(bound.items[i])));
    substitution_set(work->b.indices, &ids, loop_variable(bound.items[i]),
                     index_of_value(work->b.indices, id));
  }
  op_substitute(&work->b, work->root, &ids);
  for (int i = bound.count - 1; i >= 0; i--) {
    Builder b = builder_before(&work->b, bound.items[i]);
    ir_move_all(&b, op_body(bound.items[i]));
    mlirOperationDestroy(bound.items[i]);
  }
}

// With one block, a buffer that no other dispatch uses can have the scope that it asks for.
static void adopt_buffers(const BlockWork *work) {
  ValueList used = op_captures(work->b.arena, work->root);
  OpList adopted = {0};
  for (int i = 0; i < used.count; i++) {
    MlirOperation alloc = value_definition(used.items[i]);
    if (!op_is(alloc, "loop.alloc") || !buffer_scope(value_type(used.items[i])) ||
        mlirOperationGetBlock(alloc).ptr != mlirOperationGetBlock(work->root).ptr)
      continue;
    OpList users = value_users(work->b.arena, used.items[i]);
    bool is_only_here = true;
    for (int k = 0; k < users.count; k++)
      is_only_here &= op_is_within(users.items[k], work->root);
    if (is_only_here)
      VEC_PUSH(work->b.arena, &adopted, alloc);
  }
  move_to_start(&work->b, op_body(work->root), adopted);
}

// `host` has the function and the target. `blocks` are among the ops, or inside them.
static bool dispatch(const BlockWork *host, OpList ops, OpList blocks) {
  if (!ops.count)
    return true;
  BlockWork work = *host;
  Builder b = builder_after(&work.b, ops.items[ops.count - 1]);
  work.root = loop_for(&b, "work", 1, LOOP_SERIAL);
  b = builder_at_end(&b, op_body(work.root));
  for (int i = 0; i < ops.count; i++)
    ir_move(&b, ops.items[i]);
  if (!blocks.count)
    adopt_buffers(&work);
  OpList bound = settle_loops(&work, blocks);
  if (!settle_buffers(&work))
    return false;
  make_grid(&work, bound);
  guard_by_thread(&work);
  dissolve(&work, bound);
  return true;
}

static bool is_dispatch(MlirOperation op) {
  return op_is(op, "loop.grid") || op_is(op, "loop.dispatch") || op_is(op, "loop.launch");
}

// Whether the host runs it, because each of its steps has work for many blocks.
static bool is_for_the_host(Arena *arena, MlirOperation op) {
  if (loop_kind_is_thread(kind_or_serial(op)))
    return false;
  return is_dispatch(op) || op_is(op, "func.return") || holds_loop(arena, op, can_become_blocks) ||
         op_collect(arena, op, "loop.grid").count || op_collect(arena, op, "loop.dispatch").count;
}

// A block has the longest loop of each axis, so nests that each fit into one may not fit together.
static bool fit_one_block(const BlockWork *host, OpList first, OpList second) {
  int64_t extents[GRID_AXES] = {1, 1, 1, 1, 1, 1}, threads = 1;
  for (int i = 0; i < first.count + second.count; i++) {
    MlirOperation op = i < first.count ? first.items[i] : second.items[i - first.count];
    OpList loops = op_collect(host->b.arena, op, "loop.for");
    VEC_PUSH(host->b.arena, &loops, op);
    for (int k = 0; k < loops.count; k++)
      if (loop_kind_is_thread(kind_or_serial(loops.items[k]))) {
        int64_t *extent = &extents[loop_kind_axis(loop_kind(loops.items[k]))];
        *extent = max_i64(*extent, loop_extent(loops.items[k]));
      }
  }
  for (GridAxis axis = GRID_THREAD_X; axis < GRID_AXES; axis++)
    if (!checked_mul(threads, extents[axis], &threads))
      return false;
  return threads <= host->gpu->threads.per_block;
}

static bool map_host_block(const BlockWork *host, MlirBlock block) {
  Arena *arena = host->b.arena;
  Statements statements = block_statements(arena, block);
  OpList pending = {0}; // work for one block
  for (int i = 0; i < statements.count; i++) {
    OpList statement = statements.items[i];
    MlirOperation op = statement.items[0];
    OpList blocks = statement.count == 1 ? block_loops(arena, op) : (OpList){0};
    if (!blocks.count && (statement.count > 1 || !is_for_the_host(arena, op))) {
      if (!fit_one_block(host, pending, statement)) {
        if (!dispatch(host, pending, (OpList){0}))
          return false;
        pending.count = 0;
      }
      for (int k = 0; k < statement.count; k++)
        VEC_PUSH(arena, &pending, statement.items[k]);
      continue;
    }
    if (!dispatch(host, pending, (OpList){0}) ||
        (blocks.count && !dispatch(host, statement, blocks)))
      return false;
    pending.count = 0;
    if (blocks.count || is_dispatch(op))
      continue;
    if (op_is(op, "loop.for"))
      loop_set_kind(op, LOOP_SERIAL);
    for (int region = 0; region < mlirOperationGetNumRegions(op); region++)
      if (!map_host_block(host, op_block(op, region)))
        return false;
  }
  return dispatch(host, pending, (OpList){0});
}

static bool is_outside_grids(MlirOperation op) { return !op_enclosing(op, "loop.grid").ptr; }

static bool check_op(MlirOperation op) {
  if (op_is(op, "loop.stage") || op_is(op, "loop.scan") || op_is_bulk(op))
    return op_error(op, "must be lowered before threads are mapped; run --loop-lower-stages");
  for (int i = 0; i < op_operand_count(op); i++)
    if (mlirTypeIsAMemRef(value_type(op_operand(op, i))) && !is_dispatch(op) &&
        !op_is(op, "loop.view") &&
        (!op_touches_element(op) || op_is(value_owner(op_operand(op, i)), "loop.view")))
      return op_error(op, "is lowered for a CPU; a GPU needs loops, loads and stores");
  return true;
}

// Leaves nothing between statements that belongs to none of them.
static void tidy(const Builder *b, MlirOperation function) {
  OpList ops = op_collect(b->arena, function, NULL);
  for (int i = ops.count - 1; i >= 0; i--) {
    MlirOperation op = ops.items[i];
    if (op_is(op, "loop.prefetch") || (op_is(op, "loop.for") && !loop_extent(op)))
      mlirOperationDestroy(op);
  }
  op_erase_dead_code(function);
  ops = op_collect(b->arena, function, NULL);
  for (int i = ops.count - 1; i >= 0; i--) {
    MlirOperation op = ops.items[i];
    if (is_outside_grids(op) && (op_is(op, "arith.constant") || op_is(op, "loop.constant")))
      move_to_start(b, op_body(function), (OpList){&op, 1, 1});
    else if (is_outside_grids(op) && op_is(op, "loop.alloc"))
      move_to_start(b, mlirOperationGetBlock(op), (OpList){&op, 1, 1});
  }
}

// What dispatches pass to one another is in global memory, whatever its scope.
static void hoist_global_buffers(const Builder *b, MlirOperation function) {
  OpList allocs = op_collect(b->arena, function, "loop.alloc"), global = {0};
  for (int i = 0; i < allocs.count; i++)
    if (is_outside_grids(allocs.items[i]) && !op_string(allocs.items[i], "space")) {
      MlirValue buffer = op_result(allocs.items[i], 0);
      mlirValueSetType(buffer,
                       buffer_type(value_shape(buffer), element_of(value_type(buffer)), NULL));
      VEC_PUSH(b->arena, &global, allocs.items[i]);
    }
  move_to_start(b, op_body(function), global);
}

static bool visit(Builder *b, MlirOperation function, void *gpu) {
  if (!function_is_on_buffers(function))
    return true;
  MlirAttribute device = string_attribute(b->context, "gpu");
  OpList ops = op_collect(b->arena, function, NULL);
  bool is_host_program = function_is_public(function);
  for (int i = 0; i < ops.count; i++) {
    if (is_outside_grids(ops.items[i]) && !check_op(ops.items[i]))
      return false;
    if (op_is(ops.items[i], "loop.launch"))
      op_set_attribute(ops.items[i], "device", device);
    is_host_program &= !op_is(ops.items[i], "loop.for") && !op_touches_element(ops.items[i]);
  }
  if (is_host_program)
    return true;
  op_set_attribute(function, DEVICE_ATTRIBUTE, device);
  tidy(b, function);
  if (!map_host_block(&(BlockWork){.b = *b, .gpu = gpu, .function = function}, op_body(function)))
    return false;
  hoist_global_buffers(b, function);
  return true;
}

static bool run(PassRun *run) {
  Target *target = module_target(run->module);
  bool succeeded = target && (!target->gpu || pass_each_function(run, visit, (void *)target->gpu));
  target_free(target);
  return succeeded;
}

const PassDef gpu_map_threads_pass = {
    .name = "gpu-map-threads",
    .summary = "For a GPU, turns bound loops into grids, and gives each buffer to a thread, to a "
               "block or to all.",
    .run = run,
};
