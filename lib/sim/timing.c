// An event simulation of the fetch unit, the engines, the token queues and the DRAM channel.
#include "sim/timing.h"

#include "sim/tally.h"
#include "support/integer.h"
#include "support/random.h"

#define NEVER INT64_MAX

enum { MAX_MEAN_CYCLES = 1 << 24, SLOWNESS_LEVELS = 11 };

typedef enum { PHASE_FREE, PHASE_LATENCY, PHASE_WORK } Phase;

typedef struct {
  int current; // its first instruction that has not retired, or the program's count
  Phase phase;
  int64_t until; // the end of the latency or of the work
  int queued;    // slots of its instruction queue that are filled or promised
  int slowness;  // in random timing
} EngineState;

typedef struct {
  const Program *program;
  const Machine *machine;
  InstructionEvent *events;
  int *next_on_engine;
  EngineState engines[ENGINE_COUNT];
  int tokens[ENGINE_COUNT][ENGINE_COUNT]; // from, to
  int64_t now, channel_free;
  struct {
    int next;
    int64_t bytes, free;
  } fetch;
  bool is_random;
  Random random;
  int64_t mean_cycles;
} Clock;

static int64_t channel_cycles(const Clock *clock, int64_t bytes) {
  return ceil_div(bytes, clock->machine->dram.bytes_per_cycle);
}

// Requests come in the order of time, so this is first come, first served. Returns the start.
static int64_t book_channel(Clock *clock, int64_t bytes) {
  if (bytes == 0)
    return clock->now;
  int64_t start = max_i64(clock->now, clock->channel_free);
  clock->channel_free = start + channel_cycles(clock, bytes);
  return start;
}

// The bytes still to be read before an instruction is whole.
static int64_t missing_bytes(const Clock *clock, int index) {
  const Operation *operation = &clock->program->operations[index];
  int64_t end = operation->bytes + operation->size - clock->program->stream->code;
  return round_up(end, clock->machine->dram.burst_bytes) - clock->fetch.bytes;
}

// One request takes all the next instructions for which their queues have room.
static bool fetch(Clock *clock) {
  if (clock->fetch.free > clock->now)
    return false;
  int first = clock->fetch.next, end = first;
  for (; end < clock->program->count; end++) {
    EngineState *engine = &clock->engines[clock->events[end].engine];
    if (engine->queued == clock->machine->queues.instructions)
      break;
    engine->queued++;
  }
  if (end == first)
    return false;
  int64_t bytes = missing_bytes(clock, end - 1), start = book_channel(clock, bytes);
  for (int i = first; i < end; i++) {
    int64_t missing = missing_bytes(clock, i);
    clock->events[i].fetched = missing ? start + channel_cycles(clock, missing) : clock->now;
  }
  clock->fetch.next = end;
  clock->fetch.bytes += bytes;
  clock->fetch.free = clock->events[end - 1].fetched;
  return true;
}

// From a sixteenth of the mean instruction to 64 of them. An engine keeps its pace for a while, so
// that it falls far behind or runs far ahead.
static int64_t random_delay(Clock *clock, EngineState *engine) {
  if (!clock->is_random)
    return 0;
  if (random_below(&clock->random, 16) == 0)
    engine->slowness = (int)random_below(&clock->random, SLOWNESS_LEVELS);
  return random_below(&clock->random, ((clock->mean_cycles << engine->slowness) / 16) + 1);
}

// These return ENGINE_COUNT when no engine holds the instruction up.
static Engine missing_token(const Clock *clock, const Operation *operation) {
  Engine from = 0;
  while (from < ENGINE_COUNT &&
         !(operation->pops >> from & 1 && clock->tokens[from][operation->engine] == 0))
    from++;
  return from;
}

static Engine full_queue(const Clock *clock, const Operation *operation) {
  const int *tokens = clock->tokens[operation->engine];
  Engine to = 0;
  while (to < ENGINE_COUNT &&
         !(operation->pushes >> to & 1 && tokens[to] == clock->machine->queues.tokens))
    to++;
  return to;
}

static bool start(Clock *clock, EngineState *engine, const Operation *operation,
                  InstructionEvent *event) {
  if (event->fetched > clock->now)
    return false;
  Engine awaited = missing_token(clock, operation);
  if (awaited != ENGINE_COUNT) {
    event->awaited = awaited;
    return false;
  }
  for (Engine from = 0; from < ENGINE_COUNT; from++)
    clock->tokens[from][operation->engine] -= (int)(operation->pops >> from & 1);
  int64_t latency = operation->cost.has_latency ? clock->machine->dram.latency_cycles : 0;
  event->started = clock->now;
  event->requested = engine->until = clock->now + latency + random_delay(clock, engine);
  engine->queued--;
  engine->phase = PHASE_LATENCY;
  return true;
}

static bool retire(Clock *clock, EngineState *engine, const Operation *operation,
                   InstructionEvent *event) {
  if (full_queue(clock, operation) != ENGINE_COUNT)
    return false;
  for (Engine to = 0; to < ENGINE_COUNT; to++)
    clock->tokens[operation->engine][to] += (int)(operation->pushes >> to & 1);
  event->retired = clock->now;
  engine->current = clock->next_on_engine[engine->current];
  engine->phase = PHASE_FREE;
  return true;
}

// Whether the engine changed its phase.
static bool advance(Clock *clock, EngineState *engine) {
  if (engine->current == clock->program->count || engine->until > clock->now)
    return false;
  const Operation *operation = &clock->program->operations[engine->current];
  InstructionEvent *event = &clock->events[engine->current];
  if (engine->phase == PHASE_FREE)
    return start(clock, engine, operation, event);
  if (engine->phase == PHASE_WORK)
    return retire(clock, engine, operation, event);
  event->granted = book_channel(clock, event->dram_bytes);
  event->finished = engine->until = event->granted + channel_cycles(clock, event->dram_bytes) +
                                    operation->cost.cycles + random_delay(clock, engine);
  engine->phase = PHASE_WORK;
  return true;
}

static int64_t next_time(const Clock *clock) {
  int64_t next = clock->fetch.free > clock->now ? clock->fetch.free : NEVER;
  for (Engine i = 0; i < ENGINE_COUNT; i++) {
    const EngineState *engine = &clock->engines[i];
    if (engine->current == clock->program->count)
      continue;
    int64_t time =
        engine->phase == PHASE_FREE ? clock->events[engine->current].fetched : engine->until;
    if (time > clock->now)
      next = min_i64(next, time);
  }
  return next;
}

static const char *describe_wait(Arena *arena, const Clock *clock, const EngineState *engine) {
  const Operation *operation = &clock->program->operations[engine->current];
  if (engine->phase == PHASE_WORK)
    return arena_printf(arena, "room in the token queue to the %s engine",
                        engine_name(full_queue(clock, operation)));
  if (clock->events[engine->current].fetched == NEVER)
    return arena_printf(arena, "its fetch, behind the full instruction queue of the %s engine",
                        engine_name(clock->events[clock->fetch.next].engine));
  return arena_printf(arena, "a token from the %s engine",
                      engine_name(missing_token(clock, operation)));
}

static NpucError *find_deadlock(Arena *arena, const Clock *clock) {
  Text waits = {.arena = arena};
  for (Engine i = 0; i < ENGINE_COUNT; i++) {
    const EngineState *engine = &clock->engines[i];
    if (engine->current < clock->program->count)
      text_printf(&waits, "%s%s waits for %s", waits.length ? "; " : "",
                  program_describe(arena, clock->program, engine->current),
                  describe_wait(arena, clock, engine));
  }
  return waits.length ? error_new("deadlock: %s", text_string(&waits)) : NULL;
}

static void prepare(Arena *arena, Clock *clock) {
  const Program *program = clock->program;
  clock->events = ARENA_NEW(arena, InstructionEvent, program->count);
  clock->next_on_engine = ARENA_NEW(arena, int, program->count);
  for (Engine i = 0; i < ENGINE_COUNT; i++)
    clock->engines[i] = (EngineState){
        .current = program->count, .slowness = (int)random_below(&clock->random, SLOWNESS_LEVELS)};
  int64_t cycles = 0;
  for (int i = program->count - 1; i >= 0; i--) {
    const Operation *operation = &program->operations[i];
    clock->events[i] = (InstructionEvent){.mnemonic = operation->mnemonic,
                                          .engine = operation->engine,
                                          .fetched = NEVER,
                                          .dram_bytes = operation->cost.dram_bytes};
    clock->next_on_engine[i] = clock->engines[operation->engine].current;
    clock->engines[operation->engine].current = i;
    cycles += operation->cost.cycles + channel_cycles(clock, operation->cost.dram_bytes);
  }
  int64_t latency = clock->machine->dram.latency_cycles;
  clock->mean_cycles = min_i64(latency + 1 + (cycles / (program->count + 1)), MAX_MEAN_CYCLES);
  clock->fetch.free = latency;
}

NpucError *program_time(Arena *arena, const Program *program, TimingOptions options,
                        Timing *timing) {
  *timing = (Timing){0};
  Clock clock = {.program = program,
                 .machine = &program->stream->machine,
                 .is_random = options.is_random,
                 .random = {options.seed}};
  prepare(arena, &clock);
  for (; clock.now != NEVER; clock.now = next_time(&clock)) {
    for (bool has_changed = true; has_changed;) {
      has_changed = fetch(&clock);
      for (Engine i = 0; i < ENGINE_COUNT; i++)
        while (advance(&clock, &clock.engines[i]))
          has_changed = true;
    }
  }
  NpucError *error = find_deadlock(arena, &clock);
  if (!error)
    *timing = tally_events(arena, program, clock.events);
  return error;
}

NpucError *stream_time(Arena *arena, const Stream *stream, TimingOptions options, Timing *timing) {
  Program program;
  *timing = (Timing){0};
  NpucError *error = program_analyze(arena, stream, &program);
  return error ? error : program_time(arena, &program, options, timing);
}
