// The part of --gpu-map-threads that keeps threads from work that is not theirs.
//
// Along each axis, a store is made by the threads below some number. That is the extent of the loop
// that decides it. Where none does, one thread stores for all, but into a thread's own buffer every
// thread that will use it must.
#include "passes/gpu/block.h"
#include "support/integer.h"

#include <string.h>

enum { THREAD_AXIS_COUNT = 3, NO_STORE = 0, MIXED = -1 };

// For each thread axis, how many threads take part.
typedef struct {
  int64_t counts[THREAD_AXIS_COUNT];
} Crew;

typedef struct {
  BlockWork *work;
  Map crews; // store, or alloc of a thread's own buffer -> Crew
} Guards;

static LoopKind kind_of(int axis) { return (LoopKind)(LOOP_THREAD_X + axis); }

static const Crew *store_crew(Guards *guards, MlirOperation store);

// Those who use a buffer end by storing into one that outlives it, or in a loop that is theirs.
static const Crew *buffer_crew(Guards *guards, MlirOperation alloc) {
  Crew *crew = map_get(&guards->crews, alloc.ptr);
  if (crew)
    return crew;
  Arena *arena = guards->work->b.arena;
  MlirOperation holder = op_parent(alloc);
  crew = ARENA_NEW(arena, Crew, 1);
  *crew = (Crew){{1, 1, 1}};
  OpList stores = op_collect(arena, holder, "loop.store");
  for (int i = 0; i < stores.count; i++) {
    MlirOperation store = stores.items[i], owner = value_owner(accessed_buffer(store));
    bool outlives = op_same(owner, holder) || !op_is_within(owner, holder);
    for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++) {
      MlirOperation loop = deciding_loop(guards->work, store, kind_of(axis), guards->work->root);
      if (loop.ptr || outlives)
        crew->counts[axis] =
            max_i64(crew->counts[axis],
                    loop.ptr ? loop_extent(loop) : store_crew(guards, store)->counts[axis]);
    }
  }
  map_put(arena, &guards->crews, alloc.ptr, crew);
  return crew;
}

static const Crew *store_crew(Guards *guards, MlirOperation store) {
  Crew *crew = map_get(&guards->crews, store.ptr);
  if (crew)
    return crew;
  BlockWork *work = guards->work;
  MlirValue buffer = accessed_buffer(store);
  crew = ARENA_NEW(work->b.arena, Crew, 1);
  *crew = buffer_is_private(buffer) ? *buffer_crew(guards, value_owner(buffer)) : (Crew){{1, 1, 1}};
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++) {
    MlirOperation loop = deciding_loop(work, store, kind_of(axis), work->root);
    if (loop.ptr)
      crew->counts[axis] = loop_extent(loop);
  }
  map_put(work->b.arena, &guards->crews, store.ptr, crew);
  return crew;
}

static void join(Guards *guards, Crew *all, MlirOperation store) {
  const Crew *crew = store_crew(guards, store);
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++) {
    int64_t *count = &all->counts[axis];
    *count = *count == NO_STORE || *count == crew->counts[axis] ? crew->counts[axis] : MIXED;
  }
}

// What the stores of a statement agree on.
static Crew statement_crew(Guards *guards, OpList statement) {
  Crew all = {{NO_STORE, NO_STORE, NO_STORE}};
  for (int i = 0; i < statement.count; i++) {
    if (op_is(statement.items[i], "loop.store"))
      join(guards, &all, statement.items[i]);
    OpList stores = op_collect(guards->work->b.arena, statement.items[i], "loop.store");
    for (int k = 0; k < stores.count; k++)
      join(guards, &all, stores.items[k]);
  }
  return all;
}

// Lowers `running` to the crew, and gives the conditions that do so.
static IndexList narrow(const BlockWork *work, Crew *running, Crew crew) {
  IndexContext *context = work->b.indices;
  IndexList conditions = {0};
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    if (crew.counts[axis] > 0 && crew.counts[axis] < running->counts[axis]) {
      running->counts[axis] = crew.counts[axis];
      Index id = index_of_value(context, op_argument(work->root, GRID_THREAD_X + axis));
      VEC_PUSH(work->b.arena, &conditions, index_below(context, id, crew.counts[axis]));
    }
  return conditions;
}

// Its value goes to stores of different crews, so it stands outside their conditions.
static void guard_load(const BlockWork *work, MlirOperation load, Crew running) {
  Crew crew = {{NO_STORE, NO_STORE, NO_STORE}};
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++) {
    MlirOperation loop = deciding_loop(work, load, kind_of(axis), work->root);
    crew.counts[axis] = loop.ptr ? loop_extent(loop) : NO_STORE;
  }
  IndexList conditions = narrow(work, &running, crew);
  if (!conditions.count)
    return;
  Builder b = builder_before(&work->b, load);
  Access access = access_of(b.indices, load);
  for (int i = 0; i < conditions.count; i++)
    VEC_PUSH(b.arena, &access.guard, conditions.items[i]);
  op_replace(load, loop_load(&b, accessed_buffer(load), access, read_fallback(load)));
}

static void guard_block(Guards *guards, MlirBlock block, Crew running);

static void guard_op(Guards *guards, MlirOperation op, Crew running) {
  if (op_is(op, "loop.load"))
    guard_load(guards->work, op, running);
  if (op_is(op, "loop.store")) {
    IndexList conditions = narrow(guards->work, &running, *store_crew(guards, op));
    Builder b = builder_before(&guards->work->b, op);
    if (conditions.count) {
      b = builder_at_end(&b, op_body(loop_if(&b, conditions)));
      ir_move(&b, op);
    }
  }
  for (int region = 0; region < mlirOperationGetNumRegions(op); region++)
    guard_block(guards, op_block(op, region), running);
}

static bool same_crew(Crew a, Crew b) { return memcmp(&a, &b, sizeof a) == 0; }

static void guard_block(Guards *guards, MlirBlock block, Crew running) {
  BlockWork *work = guards->work;
  Statements statements = block_statements(work->b.arena, block);
  MlirOperation branch = NO_OP;
  Crew previous = running;
  for (int i = 0; i < statements.count; i++) {
    OpList statement = statements.items[i];
    Crew inside = running;
    IndexList conditions = narrow(work, &inside, statement_crew(guards, statement));
    Builder b = builder_before(&work->b, statement.items[0]);
    if (conditions.count && !same_crew(inside, previous))
      branch = loop_if(&b, conditions);
    previous = inside;
    for (int k = 0; k < statement.count; k++) {
      if (conditions.count) {
        b = builder_at_end(&b, op_body(branch));
        ir_move(&b, statement.items[k]);
      }
    }
    for (int k = 0; k < statement.count; k++)
      guard_op(guards, statement.items[k], inside);
  }
}

void guard_by_thread(BlockWork *work) {
  Crew all;
  for (int axis = 0; axis < THREAD_AXIS_COUNT; axis++)
    all.counts[axis] = grid_extent(work->root, (GridAxis)(GRID_THREAD_X + axis));
  guard_block(&(Guards){.work = work}, op_body(work->root), all);
}
