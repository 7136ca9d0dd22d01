// Runs the threads of a block in turn, up to each point at which they meet.
//
// The body is translated once, and cut into phases at its barriers and shuffles; in lockstep, also
// around each store that other threads can see. A thread takes its turn with its own buffers, and
// with its copies of the registers that earlier phases have set.
#include "interp/reference/grid.h"

#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

// A register that outlives its phase, with room for each thread's value.
typedef struct Kept Kept;
struct Kept {
  Register live, saved;
  const Kept *earlier;
};

typedef struct Phase Phase;
typedef VEC(Phase *) PhaseList;

struct Phase {
  StepList alone;     // what each thread runs in its turn, or else
  const Step *joint;  // what they do together: a barrier, an exchange, an alloc, a loop or a branch
  const Kept *before; // the registers that it may use
  const Kept *after;  // those and its own
  bool is_seen;       // by other threads at once: it is a store in lockstep
  PhaseList body, otherwise;
  bool *takes, *skips; // of a branch, for each thread
};

typedef struct {
  Buffer *buffer; // or a view of it
  Buffer first;   // as it is for thread 0
} PrivateBuffer;

typedef struct {
  Clock clock;
  bool is_lockstep;
  int64_t extents[GRID_AXES], blocks;
  Lane *ids[GRID_AXES];
  char *shared_memory;
  int64_t shared_bytes, cell_bytes;
  BufferList shared;
  VEC(PrivateBuffer) private;
  // These go by the address of a buffer's flags, which its views have too.
  Map allocs, watches;
  Map swapped; // the buffers in `private`
  PhaseList phases;
  bool *everyone;
} Grid;

typedef struct {
  const Grid *grid;
  Register offers; // of all threads
} Exchange;

//===--- Turns ---===//

static void copy_lanes(Register to, int64_t to_first, Register from, int64_t from_first,
                       int width) {
  memcpy(to.lanes + to_first, from.lanes + from_first, (size_t)width * sizeof *to.lanes);
  if (to.origins)
    memcpy((void *)(to.origins + to_first), (const void *)(from.origins + from_first),
           (size_t)width * sizeof *to.origins);
}

static void set_ids(const Grid *grid, GridAxis first, int64_t number) {
  for (GridAxis axis = first; axis < first + 3; axis++) {
    *grid->ids[axis] = (Lane)(number % grid->extents[axis]);
    number /= grid->extents[axis];
  }
}

static void give_turn(Grid *grid, int64_t thread, const Kept *registers) {
  grid->clock.thread = thread;
  set_ids(grid, GRID_THREAD_X, thread);
  for (int i = 0; i < grid->private.count; i++) {
    const PrivateBuffer *own = &grid->private.items[i];
    own->buffer->data = own->first.data + (thread * buffer_bytes(&own->first));
    own->buffer->written = own->first.written + (thread * shape_elements(own->first.shape));
  }
  for (const Kept *kept = registers; kept; kept = kept->earlier)
    copy_lanes(kept->live, 0, kept->saved, thread * kept->live.width, kept->live.width);
}

static bool run_alone(Grid *grid, const Phase *phase, const bool *active) {
  grid->clock.epoch += phase->is_seen;
  for (int64_t thread = 0; thread < grid->clock.threads; thread++) {
    if (!active[thread])
      continue;
    give_turn(grid, thread, phase->before);
    if (!run_steps(phase->alone))
      return false;
    for (const Kept *kept = phase->after; kept != phase->before; kept = kept->earlier)
      copy_lanes(kept->saved, thread * kept->live.width, kept->live, 0, kept->live.width);
  }
  grid->clock.epoch += phase->is_seen;
  return true;
}

//===--- What threads do together ---===//

// These three do nothing in a thread's turn.
static bool step_barrier(const Step *step) { return step->op.ptr; }
static bool step_exchange(const Step *step) { return step->data; }
static bool step_shared_alloc(const Step *step) { return step->buffer; }

static bool step_offer(const Step *step) {
  const Exchange *exchange = step->data;
  copy_lanes(exchange->offers, exchange->grid->clock.thread, step->operands[0], 0, 1);
  return true;
}

static bool step_take(const Step *step) {
  const Exchange *exchange = step->data;
  copy_lanes(step->result, 0, exchange->offers, exchange->grid->clock.thread ^ step->number, 1);
  return true;
}

static bool report_divergence(const Grid *grid, const Step *step, int64_t present, int64_t absent) {
  const Clock *clock = &grid->clock;
  Arena arena = {0};
  op_error(step->op, "is divergent: in %s, %s reaches it, and %s",
           block_text(&arena, clock, clock->block), thread_text(&arena, clock, present),
           absent < clock->threads
               ? arena_printf(&arena, "%s does not", thread_text(&arena, clock, absent))
               : arena_printf(&arena, "the block's %" PRId64 " threads do not include its partner",
                              clock->threads));
  arena_free(&arena);
  return false;
}

// A shuffle needs each thread's partner, and a barrier each thread's successor, and so all.
static bool check_convergence(const Grid *grid, const Step *step, const bool *active) {
  int64_t threads = grid->clock.threads;
  for (int64_t thread = 0; thread < threads; thread++) {
    int64_t other = step->run == step_exchange ? thread ^ step->number : (thread + 1) % threads;
    if (active[thread] && (other >= threads || !active[other]))
      return report_divergence(grid, step, thread, other);
  }
  return true;
}

static bool run_phases(Grid *grid, PhaseList phases, const bool *active);

static bool run_branch(Grid *grid, const Phase *phase, const bool *active) {
  bool any_takes = false, any_skips = false;
  for (int64_t thread = 0; thread < grid->clock.threads; thread++) {
    if (active[thread])
      give_turn(grid, thread, phase->before);
    phase->takes[thread] = active[thread] && guard_holds(phase->joint);
    phase->skips[thread] = active[thread] && !phase->takes[thread];
    any_takes |= phase->takes[thread];
    any_skips |= phase->skips[thread];
  }
  return (!any_takes || run_phases(grid, phase->body, phase->takes)) &&
         (!any_skips || run_phases(grid, phase->otherwise, phase->skips));
}

static bool run_joint(Grid *grid, const Phase *phase, const bool *active) {
  const Step *step = phase->joint;
  if (step->run == step_if)
    return run_branch(grid, phase, active);
  if (step->run == step_shared_alloc)
    return step_alloc(step);
  if (step->run != step_for) {
    grid->clock.epoch += step->run == step_barrier;
    return check_convergence(grid, step, active);
  }
  for (int64_t i = 0; i < step->number; i++) {
    step->result.lanes[0] = (Lane)i;
    if (!run_phases(grid, phase->body, active))
      return false;
  }
  return true;
}

static bool run_phases(Grid *grid, PhaseList phases, const bool *active) {
  for (int i = 0; i < phases.count; i++)
    if (!(phases.items[i]->joint ? run_joint : run_alone)(grid, phases.items[i], active))
      return false;
  return true;
}

static bool step_grid(const Step *step) {
  Grid *grid = step->data;
  Clock *clock = &grid->clock;
  clock->grid_start = clock->epoch + 1;
  bool succeeded = true;
  for (clock->block = 0; succeeded && clock->block < grid->blocks; clock->block++) {
    clock->block_start = ++clock->epoch;
    set_ids(grid, GRID_BLOCK_X, clock->block);
    for (int i = 0; i < grid->shared.count; i++)
      step_alloc(&(Step){.buffer = grid->shared.items[i]});
    succeeded = run_phases(grid, grid->phases, grid->everyone);
  }
  return clock_stop(clock, succeeded);
}

//===--- Translation ---===//

static Register register_for_all(Translator *t, const Grid *grid, int width) {
  int64_t count = grid->clock.threads * width;
  return (Register){owned_memory(t, grid->clock.grid, count, sizeof(Lane)), width,
                    t->defers_reports
                        ? (const void **)owned_memory(t, grid->clock.grid, count, sizeof(void *))
                        : NULL};
}

Step *grid_begin(Translator *t, MlirOperation op) {
  Grid *grid = ARENA_NEW(t->arena, Grid, 1);
  *grid = (Grid){.clock = {.grid = op, .threads = grid_threads(op)},
                 .is_lockstep = grid_is_lockstep(op),
                 .blocks = 1,
                 .shared_bytes = grid_shared_bytes(t->arena, op),
                 .cell_bytes = sizeof(Lane)};
  for (GridAxis axis = 0; axis < GRID_AXES; axis++) {
    Register id = new_register(t, 1);
    bind_register(t, op_argument(op, (int)axis), id);
    grid->ids[axis] = id.lanes;
    grid->extents[axis] = grid_extent(op, axis);
    if (axis < GRID_THREAD_X && !checked_mul(grid->blocks, grid->extents[axis], &grid->blocks))
      refuse_op(t, op);
  }
  if (grid->clock.threads > INT32_MAX)
    refuse_op(t, op);
  if (!grid->clock.threads)
    grid->blocks = 0;
  grid->shared_memory = owned_memory(t, op, grid->shared_bytes, 1);
  grid->everyone = owned_memory(t, op, grid->clock.threads, sizeof(bool));
  for (int64_t i = 0; grid->everyone && i < grid->clock.threads; i++)
    grid->everyone[i] = true;
  Step *step = add_step(t, step_grid, op);
  step->data = grid;
  return step;
}

void grid_allocate(Translator *t, Step *grid_step, MlirOperation alloc, Buffer *buffer) {
  Grid *grid = grid_step->data;
  bool is_shared = buffer_is_shared(op_result(alloc, 0));
  int64_t copies = is_shared ? 1 : grid->clock.threads;
  int64_t offset = is_shared ? op_int(alloc, "offset", -1) : -1;
  buffer->is_shared = is_shared;
  buffer->written = owned_memory(t, alloc, copies, (size_t)shape_elements(buffer->shape));
  buffer->data = offset >= 0 ? grid->shared_memory + offset
                             : owned_memory(t, alloc, copies, (size_t)buffer_bytes(buffer));
  if (t->failed)
    return;
  map_put(t->arena, &grid->allocs, buffer->written, (void *)alloc.ptr);
  while (offset >= 0 && (offset | buffer->element_bytes) % grid->cell_bytes)
    grid->cell_bytes /= 2;
  if (is_shared)
    VEC_PUSH(t->arena, &grid->shared, buffer);
  add_step(t, is_shared ? step_shared_alloc : step_alloc, alloc)->buffer = buffer;
}

void translate_barrier(Translator *t, MlirOperation barrier) { add_step(t, step_barrier, barrier); }

void translate_shuffle(Translator *t, Step *grid, MlirOperation shuffle) {
  Exchange *exchange = ARENA_NEW(t->arena, Exchange, 1);
  *exchange = (Exchange){grid->data, register_for_all(t, grid->data, 1)};
  Register offered = register_of(t, op_operand(shuffle, 0));
  StepFunction *const parts[] = {step_offer, step_exchange, step_take};
  Step *step = NULL;
  for (int i = 0; i < COUNT_OF(parts); i++) {
    step = add_step(t, parts[i], shuffle);
    step->operands[0] = offered;
    step->number = op_int(shuffle, "mask", 0);
    step->data = exchange;
  }
  step->result = new_register(t, 1);
  bind_register(t, op_result(shuffle, 0), step->result);
}

//===--- Phases ---===//

static void collect_accesses(Arena *arena, StepList steps, StepList *accesses) {
  for (int i = 0; i < steps.count; i++) {
    Step *step = steps.items[i];
    if (step->buffer && step->buffer->written)
      VEC_PUSH(arena, accesses, step);
    collect_accesses(arena, step->body, accesses);
    collect_accesses(arena, step->otherwise, accesses);
  }
}

// What no thread writes needs no watch.
static void watch_memory(Translator *t, Grid *grid, StepList body) {
  StepList accesses = {0};
  collect_accesses(t->arena, body, &accesses);
  Watch *planned =
      watch_new(t, &grid->clock, grid->shared_memory, grid->shared_bytes, grid->cell_bytes, true);
  for (int i = 0; i < accesses.count; i++) {
    Buffer *buffer = accesses.items[i]->buffer;
    MlirOperation alloc = {map_get(&grid->allocs, buffer->written)};
    if (alloc.ptr && !buffer->is_shared) {
      if (!map_get(&grid->swapped, buffer))
        VEC_PUSH(t->arena, &grid->private, (PrivateBuffer){buffer, *buffer});
      map_put(t->arena, &grid->swapped, buffer, buffer);
    } else if (accesses.items[i]->run == step_store && !map_get(&grid->watches, buffer->written)) {
      map_put(t->arena, &grid->watches, buffer->written,
              alloc.ptr && op_int(alloc, "offset", -1) >= 0
                  ? planned
                  : watch_new(t, &grid->clock, buffer->data, buffer_bytes(buffer),
                              buffer->element_bytes, buffer->is_shared));
    }
  }
  for (int i = 0; i < accesses.count; i++)
    accesses.items[i]->watch = map_get(&grid->watches, accesses.items[i]->buffer->written);
}

// Whether threads meet at the step, or somewhere inside it.
static bool is_meeting(const Grid *grid, const Step *step) {
  bool meets = step->run == step_barrier || step->run == step_exchange ||
               (grid->is_lockstep && step->run == step_store && step->watch);
  for (int i = 0; !meets && i < step->body.count; i++)
    meets = is_meeting(grid, step->body.items[i]);
  for (int i = 0; !meets && i < step->otherwise.count; i++)
    meets = is_meeting(grid, step->otherwise.items[i]);
  return meets;
}

static const Kept *keep_results(Translator *t, const Grid *grid, StepList steps, const Kept *kept) {
  for (int i = 0; i < steps.count; i++) {
    Register result = steps.items[i]->result;
    if (result.lanes && !steps.items[i]->body.count)
      kept = arena_copy(t->arena, &(Kept){result, register_for_all(t, grid, result.width), kept}, 1,
                        sizeof(Kept));
  }
  return kept;
}

static PhaseList cut_into_phases(Translator *t, const Grid *grid, StepList steps,
                                 const Kept *kept) {
  PhaseList phases = {0};
  Phase *phase = NULL;
  for (int i = 0; i < steps.count; i++) {
    Step *step = steps.items[i];
    bool meets = step->run == step_shared_alloc || is_meeting(grid, step);
    if (!phase || meets || phase->joint || phase->is_seen) {
      if (phase)
        kept = phase->after = keep_results(t, grid, phase->alone, kept);
      phase = arena_copy(t->arena, &(Phase){.before = kept, .after = kept}, 1, sizeof *phase);
      VEC_PUSH(t->arena, &phases, phase);
    }
    // A whole intrinsic counts as one store.
    phase->is_seen = meets && (step->run == step_store || step->run == step_for_varying);
    if (!meets || phase->is_seen) {
      VEC_PUSH(t->arena, &phase->alone, step);
      continue;
    }
    phase->joint = step;
    phase->body = cut_into_phases(t, grid, step->body, kept);
    phase->otherwise = cut_into_phases(t, grid, step->otherwise, kept);
    if (step->run == step_if) {
      phase->takes = owned_memory(t, step->op, grid->clock.threads, sizeof(bool));
      phase->skips = owned_memory(t, step->op, grid->clock.threads, sizeof(bool));
    }
  }
  return phases;
}

void grid_end(Translator *t, Step *step) {
  if (t->failed)
    return;
  Grid *grid = step->data;
  watch_memory(t, grid, step->body);
  grid->phases = cut_into_phases(t, grid, step->body, NULL);
}
