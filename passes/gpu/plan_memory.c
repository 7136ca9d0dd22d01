// --gpu-plan-memory gives each shared buffer of a grid its place in the block's memory, and checks
// the grid against the limits of the target. Buffers that are never live at once may overlap.
//
//   %s = loop.alloc : memref<64xf32, "shared">   ->   %s = loop.alloc in shared at 256 : ...
#include "analysis/packing.h"
#include "dialects/loop/gpu.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "support/integer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

// Reuse may cost a barrier, so a buffer of so few bytes gets it only when memory is short.
enum { NOT_WORTH_A_BARRIER = 128 };

// The numbers, in the order of the text, of an op and of the last one inside it.
typedef struct {
  int first, last;
} Lifetime;

typedef struct {
  MlirOperation alloc;
  int order;
  int64_t bytes, offset; // the offset is negative until it is known
  Lifetime live;
} Buffer;

typedef VEC(Buffer) BufferList;

static void number_ops(Arena *arena, MlirOperation op, Map *lifetimes, int *next) {
  Lifetime *lifetime = ARENA_NEW(arena, Lifetime, 1);
  lifetime->first = (*next)++;
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++)
    FOR_EACH_OP (inner, op_block(op, i))
      number_ops(arena, inner, lifetimes, next);
  lifetime->last = *next - 1;
  map_put(arena, lifetimes, op.ptr, lifetime);
}

// A buffer is live all through a loop that uses it, unless each iteration has its own. It is so too
// in the branch that holds a use, since reuse there would split that branch at a barrier.
static MlirOperation span_of_use(MlirOperation user, MlirOperation alloc) {
  MlirOperation span = user;
  for (MlirOperation around = op_parent(user); !op_is_within(alloc, around);
       around = op_parent(around))
    if (op_is(around, "loop.for") || op_same(around, op_parent(user)))
      span = around;
  return span;
}

static void add_uses(Arena *arena, const Map *lifetimes, MlirValue value, Buffer *buffer) {
  OpList users = value_users(arena, value);
  for (int i = 0; i < users.count; i++) {
    if (op_is(users.items[i], "loop.view")) {
      add_uses(arena, lifetimes, op_result(users.items[i], 0), buffer);
      continue;
    }
    const Lifetime *use = map_get(lifetimes, span_of_use(users.items[i], buffer->alloc).ptr);
    buffer->live.first = (int)min_i64(buffer->live.first, use->first);
    buffer->live.last = (int)max_i64(buffer->live.last, use->last);
  }
}

static BufferList buffers_of(Arena *arena, MlirOperation grid, bool shared) {
  Map lifetimes = {0};
  int op_count = 0;
  number_ops(arena, grid, &lifetimes, &op_count);
  OpList allocs = op_collect(arena, grid, "loop.alloc");
  BufferList buffers = {0};
  for (int i = 0; i < allocs.count; i++) {
    MlirValue value = op_result(allocs.items[i], 0);
    if (buffer_is_private(value) == shared)
      continue;
    Buffer buffer = {allocs.items[i], i, shaped_type_bytes(value_type(value)),
                     op_int(allocs.items[i], "offset", -1), (Lifetime){op_count, -1}};
    add_uses(arena, &lifetimes, value, &buffer);
    // No barrier will be added to order a reuse.
    if (shared && !grid_is_lockstep(grid))
      buffer.live = (Lifetime){0, op_count};
    VEC_PUSH(arena, &buffers, buffer);
  }
  return buffers;
}

static bool live_together(const Buffer *a, const Buffer *b) {
  return max_i64(a->live.first, b->live.first) <= min_i64(a->live.last, b->live.last);
}

static int largest_first(const void *first, const void *second) {
  const Buffer *a = first, *b = second;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a->order - b->order;
}

static void sort_by_size(BufferList buffers) {
  if (buffers.count)
    qsort(buffers.items, (size_t)buffers.count, sizeof(Buffer), largest_first);
}

// Buffers of up to `largest_apart` bytes overlap no other.
static LiveBlocks blocks_of(Arena *arena, BufferList buffers, int64_t largest_apart) {
  LiveBlocks blocks = {0};
  for (int i = 0; i < buffers.count; i++) {
    const Buffer *buffer = &buffers.items[i];
    Lifetime live = buffer->bytes <= largest_apart ? (Lifetime){0, INT_MAX} : buffer->live;
    VEC_PUSH(arena, &blocks, (LiveBlock){buffer->bytes, live.first, live.last, buffer->offset});
  }
  return blocks;
}

static void place(Arena *arena, BufferList buffers, int64_t limit) {
  LiveBlocks plan = blocks_of(arena, buffers, NOT_WORTH_A_BARRIER);
  if (pack_blocks(arena, plan, SHARED_ALIGNMENT, INT_MAX) > limit) {
    plan = blocks_of(arena, buffers, 0);
    pack_blocks(arena, plan, SHARED_ALIGNMENT, INT_MAX);
  }
  for (int i = 0; i < plan.count; i++) {
    MlirOperation alloc = buffers.items[i].alloc;
    op_set_attribute(alloc, "space", string_attribute(op_context(alloc), SPACE_SHARED));
    op_set_attribute(alloc, "offset", int_attribute(op_context(alloc), plan.items[i].offset));
  }
}

// The most that is live at once.
static int64_t peak_bytes(BufferList buffers) {
  int64_t peak = 0;
  for (int i = 0; i < buffers.count; i++) {
    Buffer start = {.live = {buffers.items[i].live.first, buffers.items[i].live.first}};
    int64_t bytes = 0;
    for (int k = 0; k < buffers.count; k++)
      bytes += live_together(&start, &buffers.items[k]) ? buffers.items[k].bytes : 0;
    peak = max_i64(peak, bytes);
  }
  return peak;
}

static const char *largest_buffers(Arena *arena, BufferList sorted) {
  enum { MOST_NAMED = 4 };
  Text text = {.arena = arena};
  for (int i = 0; i < sorted.count && i < MOST_NAMED; i++) {
    const char *name = op_string(sorted.items[i].alloc, "name");
    text_printf(&text, "%s%s takes %" PRId64 " (%s)", i ? ", " : "",
                name ? arena_printf(arena, "'%s'", name) : "a buffer", sorted.items[i].bytes,
                shape_text(arena, value_shape(op_result(sorted.items[i].alloc, 0))));
  }
  return text_string(&text);
}

static const char *id_name(MlirOperation grid, GridAxis axis) {
  return attribute_text(mlirArrayAttrGetElement(op_attribute(grid, "axes"), axis));
}

static bool check_extents(Arena *arena, MlirOperation grid, const Target *target) {
  const Gpu *gpu = target->gpu;
  int64_t limits[] = {gpu->blocks.x,  gpu->blocks.y,  gpu->blocks.z,
                      gpu->threads.x, gpu->threads.y, gpu->threads.z};
  static const char *const keys[] = {"blocks.x",  "blocks.y",  "blocks.z",
                                     "threads.x", "threads.y", "threads.z"};
  Text threads = {.arena = arena};
  for (GridAxis axis = 0; axis < GRID_AXES; axis++) {
    int64_t extent = grid_extent(grid, axis);
    if (extent > limits[axis])
      return ir_error(op_location(grid),
                      "loop '%s' has %" PRId64 " iterations, but target '%s' allows %" PRId64
                      " (%s); split it",
                      id_name(grid, axis), extent, target->name, limits[axis], keys[axis]);
    if (axis >= GRID_THREAD_X && extent > 1)
      text_printf(&threads, "%s%" PRId64 " for loop '%s'", threads.length ? " times " : "", extent,
                  id_name(grid, axis));
  }
  return grid_threads(grid) <= gpu->threads.per_block ||
         ir_error(op_location(grid),
                  "a block has %" PRId64 " threads, %s, but target '%s' allows %" PRId64
                  " (threads.per_block)",
                  grid_threads(grid), text_string(&threads), target->name, gpu->threads.per_block);
}

static bool plan_grid(Arena *arena, MlirOperation grid, const Target *target) {
  BufferList shared = buffers_of(arena, grid, true), own = buffers_of(arena, grid, false);
  sort_by_size(shared);
  sort_by_size(own);
  place(arena, shared, target->gpu ? target->gpu->memory.shared_bytes : INT64_MAX);
  if (!target->gpu)
    return true;
  if (!check_extents(arena, grid, target))
    return false;
  if (grid_shared_bytes(arena, grid) > target->gpu->memory.shared_bytes)
    return ir_error(op_location(grid),
                    "a block needs %" PRId64 " bytes of shared memory, but target '%s' has %" PRId64
                    " (memory.shared_bytes): %s",
                    grid_shared_bytes(arena, grid), target->name, target->gpu->memory.shared_bytes,
                    largest_buffers(arena, shared));
  return peak_bytes(own) <= target->gpu->memory.local_bytes ||
         ir_error(op_location(grid),
                  "a thread needs %" PRId64 " bytes of local memory, but target '%s' has %" PRId64
                  " (memory.local_bytes): %s",
                  peak_bytes(own), target->name, target->gpu->memory.local_bytes,
                  largest_buffers(arena, own));
}

static bool visit(Builder *b, MlirOperation function, void *target) {
  OpList grids = op_collect(b->arena, function, "loop.grid");
  for (int i = 0; i < grids.count; i++)
    if (!plan_grid(b->arena, grids.items[i], target))
      return false;
  return true;
}

static bool run(PassRun *run) {
  if (!op_collect(run->arena, run->module, "loop.grid").count)
    return true;
  Target *target = module_target(run->module);
  bool planned = target && pass_each_function(run, visit, target);
  target_free(target);
  return planned;
}

const PassDef gpu_plan_memory_pass = {
    .name = "gpu-plan-memory",
    .summary = "Places the shared buffers of each grid, where dead ones are reused, and checks "
               "threads, blocks and memory against the limits of a GPU target.",
    .run = run,
};
