// The part of --gpu-map-threads that decides whose each buffer is.
//
// In loops, each iteration around a buffer has its own, and the loops inside its block have one
// between them. A thread's memory can stand for that when no other thread needs what it writes.
#include "passes/gpu/block.h"

#include "dialects/te/fragment.h"
#include "support/integer.h"

typedef struct {
  BlockWork *work;
  int64_t local_bytes, shared_bytes; // what is left for buffers that have no scope
} Settler;

static void retype(MlirValue buffer, Shape shape, const char *scope) {
  mlirValueSetType(buffer, buffer_type(shape, element_of(value_type(buffer)), scope));
}

static bool is_written_by_threads(const BlockWork *work, MlirOperation alloc, LoopKind kind) {
  OpList users = value_users(work->b.arena, op_result(alloc, 0));
  for (int i = 0; i < users.count; i++)
    if (op_is(users.items[i], "loop.store") &&
        deciding_loop(work, users.items[i], kind, op_parent(alloc)).ptr)
      return true;
  return false;
}

// A buffer's accesses, while the digits that only tell its threads apart are taken out.
typedef struct {
  Shape shape;
  OpList users;
  IndexList *indices; // for each user
} Positions;

// Succeeds if index / stride mod threads is the thread's number in every access, since each element
// then belongs to one thread.
static bool drop_digit(IndexContext *context, Positions *positions, const MlirOperation *loops,
                       int dimension) {
  int64_t threads = loop_extent(loops[0]);
  Index first = index_of_value(context, loop_variable(loops[0]));
  int64_t stride = index_coefficient(positions->indices[0].items[dimension], first.terms[0].atom);
  for (int i = 0; i < positions->users.count; i++) {
    if (stride <= 0 || loop_extent(loops[i]) != threads)
      return false;
    Index digit = index_floordiv(context, positions->indices[i].items[dimension], stride);
    if (!index_equal(index_mod(context, digit, threads),
                     index_of_value(context, loop_variable(loops[i]))))
      return false;
  }
  for (int i = 0; i < positions->users.count; i++) {
    Index *index = &positions->indices[i].items[dimension];
    *index = index_scale_add(context, index_floordiv(context, *index, stride * threads), stride,
                             index_mod(context, *index, stride));
  }
  int64_t *size = &positions->shape.dims[dimension];
  *size = ceil_div(*size, stride * threads) * stride;
  return true;
}

static bool distribute_along(const BlockWork *work, MlirOperation alloc, Positions *positions,
                             LoopKind kind) {
  MlirOperation *loops = ARENA_NEW(work->b.arena, MlirOperation, positions->users.count);
  for (int i = 0; i < positions->users.count; i++) {
    loops[i] = deciding_loop(work, positions->users.items[i], kind, op_parent(alloc));
    if (!loops[i].ptr)
      return false;
  }
  for (int d = 0; d < positions->shape.rank; d++)
    if (drop_digit(work->b.indices, positions, loops, d))
      return true;
  return false;
}

// Shrinks the buffer to one thread's elements, if no thread touches those of another.
static bool distribute(const BlockWork *work, MlirOperation alloc) {
  IndexContext *context = work->b.indices;
  MlirValue buffer = op_result(alloc, 0);
  Positions positions = {value_shape(buffer), value_users(work->b.arena, buffer), NULL};
  positions.indices = ARENA_NEW(work->b.arena, IndexList, positions.users.count);
  for (int i = 0; i < positions.users.count; i++)
    positions.indices[i] = access_of(context, positions.users.items[i]).indices;
  for (LoopKind kind = LOOP_THREAD_X; kind <= LOOP_THREAD_Z; kind++)
    if (is_written_by_threads(work, alloc, kind) &&
        !distribute_along(work, alloc, &positions, kind))
      return false;
  retype(buffer, positions.shape, buffer_scope(value_type(buffer)));
  for (int i = 0; i < positions.users.count; i++) {
    MlirOperation user = positions.users.items[i];
    access_set(context, user, (Access){positions.indices[i], access_of(context, user).guard});
  }
  return true;
}

// The bound loops around the buffer whose iterations each need a slice of it, innermost first.
static OpList slicing_loops(const BlockWork *work, MlirOperation alloc, bool with_blocks) {
  OpList loops = {0};
  for (MlirOperation at = op_parent(alloc); !op_same(at, work->root); at = op_parent(at)) {
    LoopKind kind = op_is(at, "loop.for") ? loop_kind(at) : LOOP_SERIAL;
    if (loop_kind_is_thread(kind) ? op_varies(thread_variation(work, at), alloc)
                                  : with_blocks && loop_kind_is_block(kind))
      VEC_PUSH(work->b.arena, &loops, at);
  }
  return loops;
}

// Saturates above MAX_ELEMENTS.
static int64_t sliced_bytes(MlirOperation alloc, OpList loops) {
  int64_t bytes = shaped_type_bytes(value_type(op_result(alloc, 0)));
  for (int i = 0; i < loops.count; i++)
    if (!checked_mul(bytes, loop_extent(loops.items[i]), &bytes) || bytes > MAX_ELEMENTS)
      return MAX_ELEMENTS + 1;
  return bytes;
}

// The slices follow one another along the first dimension.
static void add_slices(const BlockWork *work, MlirOperation alloc, OpList loops,
                       const char *scope) {
  IndexContext *context = work->b.indices;
  MlirValue buffer = op_result(alloc, 0);
  Shape shape = value_shape(buffer);
  if (loops.count && !shape.rank)
    shape = (Shape){1, {1}};
  Index start = index_constant(0);
  for (int i = 0; i < loops.count; i++) {
    Index slice = index_of_value(context, loop_variable(loops.items[i]));
    start = index_scale_add(context, slice, shape.dims[0], start);
    shape.dims[0] *= loop_extent(loops.items[i]);
  }
  retype(buffer, shape, scope);
  OpList users = value_users(work->b.arena, buffer);
  for (int i = 0; loops.count && i < users.count; i++) {
    Access access = access_of(context, users.items[i]);
    if (!access.indices.count)
      VEC_PUSH(work->b.arena, &access.indices, index_constant(0));
    access.indices.items[0] = index_add(context, access.indices.items[0], start);
    access_set(context, users.items[i], access);
  }
}

static bool take(int64_t *left, int64_t bytes) {
  if (bytes > *left)
    return false;
  *left -= bytes;
  return true;
}

// The user chose no memory, so one that is too small is no error.
static bool spill(const BlockWork *work, MlirOperation alloc) {
  OpList loops = slicing_loops(work, alloc, true);
  if (sliced_bytes(alloc, loops) > MAX_ELEMENTS)
    return false;
  add_slices(work, alloc, loops, NULL);
  Builder top = builder_at_start(&work->b, op_body(work->function));
  ir_move(&top, alloc);
  return true;
}

static bool settle(Settler *settler, MlirOperation alloc) {
  const BlockWork *work = settler->work;
  MlirValue buffer = op_result(alloc, 0);
  const char *scope = buffer_scope(value_type(buffer));
  // Its elements are spread over a warp in a way that only intrinsics know.
  if (buffer_is_fragment(buffer))
    return true;
  bool is_common = buffer_has_shared_scope(buffer);
  for (LoopKind kind = LOOP_THREAD_X; kind <= LOOP_THREAD_Z; kind++)
    is_common |= is_written_by_threads(work, alloc, kind);
  bool is_distributed = is_common && !buffer_has_shared_scope(buffer) && distribute(work, alloc);
  if (!is_common || is_distributed) {
    bool fits = take(&settler->local_bytes, shaped_type_bytes(value_type(buffer)));
    if (!fits && !scope && !is_distributed)
      spill(work, alloc);
    return true;
  }
  OpList loops = slicing_loops(work, alloc, false);
  int64_t bytes = sliced_bytes(alloc, loops);
  if (!take(&settler->shared_bytes, round_up(bytes, SHARED_ALIGNMENT)) && !scope &&
      spill(work, alloc))
    return true;
  if (bytes > MAX_ELEMENTS)
    return op_error(alloc, "would take more than 2^40 bytes with a slice for each thread");
  add_slices(work, alloc, loops, SCOPE_SHARED);
  return true;
}

bool settle_buffers(BlockWork *work) {
  Settler settler = {work, work->gpu->memory.local_bytes, work->gpu->memory.shared_bytes};
  OpList allocs = op_collect(work->b.arena, work->root, "loop.alloc"), unscoped = {0};
  for (int i = 0; i < allocs.count; i++)
    if (!buffer_scope(value_type(op_result(allocs.items[i], 0))))
      VEC_PUSH(work->b.arena, &unscoped, allocs.items[i]);
    else if (!settle(&settler, allocs.items[i]))
      return false;
  for (int i = 0; i < unscoped.count; i++)
    if (!settle(&settler, unscoped.items[i]))
      return false;
  return true;
}
