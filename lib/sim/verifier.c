// An instruction is ordered after those before it on its engine and after those whose tokens it
// takes: the nth pop of a queue takes the nth push. A vector clock holds that order, and each
// access is compared with the history of its bytes.
//
// Each queue has one writer and one reader, and nothing can test a queue without waiting for it. So
// a stream that deadlocks under one timing does under all, and one timing run decides.
#include "sim/verifier.h"

#include "sim/history.h"
#include "sim/timing.h"
#include "support/integer.h"

#include <inttypes.h>

// For each engine, its last instruction that is known to have ended.
typedef struct {
  int ended[ENGINE_COUNT];
} VectorClock;

typedef struct {
  VEC(VectorClock) tokens; // all that were ever pushed
  int taken;
} TokenQueue;

typedef struct {
  Arena *arena;
  const Program *program;
  int next[ENGINE_COUNT];
  VectorClock clocks[ENGINE_COUNT];
  TokenQueue queues[ENGINE_COUNT][ENGINE_COUNT]; // from, to
  Footprint footprint;
  History histories[MEMORY_COUNT];
  // The first read of SRAM that nothing has written. It may yet turn out to be a race.
  const char *unwritten;
  bool *is_written; // for each binding
} Verifier;

typedef struct {
  int instruction;
  bool writes;
} Use;

static const char *describe(const Verifier *v, int index) {
  return program_describe(v->arena, v->program, index);
}

static const char *describe_bytes(const Verifier *v, Memory memory, ByteRange range) {
  return arena_printf(v->arena, "%s bytes %" PRId64 " to %" PRId64, memory_name(memory),
                      range.begin, range.end - 1);
}

// The first run of bytes that `range` shares with `ranges`, at or after `from`; else `range`.
static ByteRange shared_bytes(const ByteRanges *ranges, ByteRange range, int64_t from) {
  for (int i = 0; i < ranges->count; i++)
    if (ranges->items[i].end > from && ranges->items[i].begin < range.end)
      return (ByteRange){max_i64(range.begin, ranges->items[i].begin),
                         min_i64(range.end, ranges->items[i].end)};
  return range;
}

// `use` covers `range`, and meets `other` at the address `at`.
static NpucError *race(const Verifier *v, Memory memory, Use use, ByteRange range, Use other,
                       int64_t at) {
  const Program *program = v->program;
  Footprint footprint = {.arena = v->arena};
  program->set->footprint(&program->stream->machine, &program->operations[other.instruction],
                          &footprint);
  range = shared_bytes(&(other.writes ? footprint.writes : footprint.reads)[memory], range, at);
  Use first = other.instruction < use.instruction ? other : use;
  Use second = other.instruction < use.instruction ? use : other;
  return error_new(
      "race (%s after %s) on %s: %s %s them and %s %s them, and no token orders the two",
      second.writes ? "write" : "read", first.writes ? "write" : "read",
      describe_bytes(v, memory, range), describe(v, first.instruction),
      first.writes ? "writes" : "reads", describe(v, second.instruction),
      second.writes ? "writes" : "reads");
}

// An earlier use of the segment that `use` must follow, and does not; else NO_INSTRUCTION.
static Use unordered_use(const Verifier *v, const Segment *segment, Use use, Engine engine) {
  const int *ended = v->clocks[engine].ended;
  int writer = segment->writer;
  for (Engine other = 0; use.writes && other < ENGINE_COUNT; other++)
    if (segment->readers[other] > ended[other])
      return (Use){segment->readers[other], false};
  if (writer != NO_INSTRUCTION && writer > ended[v->program->operations[writer].engine])
    return (Use){writer, true};
  return (Use){NO_INSTRUCTION, false};
}

static void record(Segment *segment, Use use, Engine engine) {
  if (!use.writes) {
    segment->readers[engine] = use.instruction;
    return;
  }
  segment->writer = use.instruction;
  for (Engine other = 0; other < ENGINE_COUNT; other++)
    segment->readers[other] = NO_INSTRUCTION;
}

static NpucError *check_range(Verifier *v, Memory memory, Use use, ByteRange range) {
  Engine engine = v->program->operations[use.instruction].engine;
  bool needs_writer = !use.writes && memory != MEMORY_DRAM && !v->unwritten;
  ByteRange unwritten = {0};
  for (ByteRange rest = range; rest.begin < rest.end;) {
    Span span = history_span(&v->histories[memory], rest);
    for (Segment *segment = span.segments; segment < span.segments + span.count; segment++) {
      ByteRange bytes = {span.page_address + segment->begin, span.page_address + segment->end};
      Use other = unordered_use(v, segment, use, engine);
      if (other.instruction != NO_INSTRUCTION)
        return race(v, memory, use, range, other, bytes.begin);
      if (needs_writer && segment->writer == NO_INSTRUCTION) {
        if (unwritten.end == 0)
          unwritten = bytes;
        else if (unwritten.end == bytes.begin)
          unwritten.end = bytes.end;
      }
      record(segment, use, engine);
    }
    history_join(&v->histories[memory], span);
    rest.begin = span.end;
  }
  if (unwritten.end)
    v->unwritten = arena_printf(v->arena, "%s reads %s, which nothing has written",
                                describe(v, use.instruction), describe_bytes(v, memory, unwritten));
  return NULL;
}

static NpucError *check_ranges(Verifier *v, Memory memory, Use use, const ByteRanges *ranges) {
  NpucError *error = NULL;
  for (int i = 0; !error && i < ranges->count; i++)
    error = check_range(v, memory, use, ranges->items[i]);
  return error;
}

static NpucError *check_data_is_kept(const Verifier *v, int index) {
  const Stream *stream = v->program->stream;
  ByteRange data = {stream->data_address, stream->data_address + stream->data_bytes};
  const ByteRanges *writes = &v->footprint.writes[MEMORY_DRAM];
  for (int i = 0; stream->data_bytes && i < writes->count; i++)
    if (writes->items[i].begin < data.end && writes->items[i].end > data.begin)
      return error_new("%s writes %s, which hold the stream's data", describe(v, index),
                       describe_bytes(v, MEMORY_DRAM, shared_bytes(writes, data, data.begin)));
  return NULL;
}

static void note_written_bindings(Verifier *v) {
  const Stream *stream = v->program->stream;
  const ByteRanges *writes = &v->footprint.writes[MEMORY_DRAM];
  for (int k = 0; writes->count && k < stream->binding_count; k++) {
    const StreamBinding *binding = &stream->bindings[k];
    for (int i = 0; binding->is_output && !v->is_written[k] && i < writes->count; i++)
      v->is_written[k] = writes->items[i].begin < binding->address + binding->bytes &&
                         writes->items[i].end > binding->address;
  }
}

static NpucError *check_outputs_are_written(const Verifier *v) {
  const Stream *stream = v->program->stream;
  for (int k = 0; k < stream->binding_count; k++)
    if (stream->bindings[k].is_output && stream->bindings[k].bytes && !v->is_written[k])
      return error_new("no instruction writes the output \"%s\"", stream->bindings[k].name);
  return NULL;
}

static NpucError *visit(Verifier *v, int index) {
  const Operation *operation = &v->program->operations[index];
  Engine engine = operation->engine;
  VectorClock *clock = &v->clocks[engine];
  clock->ended[engine] = index;
  for (Engine from = 0; from < ENGINE_COUNT; from++) {
    if (!(operation->pops >> from & 1))
      continue;
    TokenQueue *queue = &v->queues[from][engine];
    VectorClock token = queue->tokens.items[queue->taken++];
    for (Engine other = 0; other < ENGINE_COUNT; other++)
      clock->ended[other] = (int)max_i64(clock->ended[other], token.ended[other]);
  }
  for (Engine to = 0; to < ENGINE_COUNT; to++)
    if (operation->pushes >> to & 1)
      VEC_PUSH(v->arena, &v->queues[engine][to].tokens, *clock);

  footprint_clear(&v->footprint);
  v->program->set->footprint(&v->program->stream->machine, operation, &v->footprint);
  note_written_bindings(v);
  NpucError *error = check_data_is_kept(v, index);
  for (Memory memory = 0; !error && memory < MEMORY_COUNT; memory++) {
    error = check_ranges(v, memory, (Use){index, false}, &v->footprint.reads[memory]);
    if (!error)
      error = check_ranges(v, memory, (Use){index, true}, &v->footprint.writes[memory]);
  }
  return error;
}

static bool has_tokens(const Verifier *v, const Operation *operation) {
  for (Engine from = 0; from < ENGINE_COUNT; from++) {
    const TokenQueue *queue = &v->queues[from][operation->engine];
    if (operation->pops >> from & 1 && queue->taken == queue->tokens.count)
      return false;
  }
  return true;
}

// The stream's earliest instruction that can run now, or its count.
static int earliest_ready(Verifier *v) {
  const Program *program = v->program;
  int earliest = program->count;
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
    int *next = &v->next[engine];
    while (*next < program->count && program->operations[*next].engine != engine)
      ++*next;
    if (*next < earliest && has_tokens(v, &program->operations[*next]))
      earliest = *next;
  }
  return earliest;
}

static NpucError *check_races(Verifier *v) {
  NpucError *error = NULL;
  for (int index; !error && (index = earliest_ready(v)) < v->program->count;) {
    error = visit(v, index);
    v->next[v->program->operations[index].engine]++;
  }
  return error;
}

static NpucError *check_queues_are_empty(const Verifier *v) {
  for (Engine from = 0; from < ENGINE_COUNT; from++) {
    for (Engine to = 0; to < ENGINE_COUNT; to++) {
      const TokenQueue *queue = &v->queues[from][to];
      if (queue->taken < queue->tokens.count)
        return error_new("a token is left over: %s pushes it, and the %s engine never pops it",
                         describe(v, queue->tokens.items[queue->taken].ended[from]),
                         engine_name(to));
    }
  }
  return NULL;
}

// Only a stream's last instruction signals the end.
static NpucError *check_end_follows_stores(const Verifier *v) {
  const Operation *operations = v->program->operations;
  int last = v->program->count - 1, store = last;
  while (store >= 0 && !(operations[store].engine == ENGINE_STORE && operations[store].steps))
    store--;
  if (store < 0 || !operations[last].signals_end ||
      v->clocks[operations[last].engine].ended[ENGINE_STORE] >= store)
    return NULL;
  return error_new("race with the host: %s signals the end, and no token orders it after %s",
                   describe(v, last), describe(v, store));
}

static NpucError *verify(Arena *arena, const Program *program) {
  Verifier v = {.arena = arena, .program = program, .footprint.arena = arena};
  v.is_written = ARENA_NEW(arena, bool, program->stream->binding_count);
  for (Memory memory = 0; memory < MEMORY_COUNT; memory++)
    v.histories[memory].arena = arena;
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++)
    for (Engine other = 0; other < ENGINE_COUNT; other++)
      v.clocks[engine].ended[other] = NO_INSTRUCTION;
  Timing timing;
  NpucError *error = check_races(&v);
  if (!error)
    error = program_time(arena, program, (TimingOptions){0}, &timing);
  if (!error)
    error = check_queues_are_empty(&v);
  if (!error)
    error = check_end_follows_stores(&v);
  if (!error && v.unwritten)
    error = error_new("%s", v.unwritten);
  return error ? error : check_outputs_are_written(&v);
}

NpucError *stream_verify(const Stream *stream) {
  Arena arena = {0};
  Program program;
  NpucError *error = stream_check(stream);
  if (!error)
    error = program_analyze(&arena, stream, &program);
  if (!error)
    error = verify(&arena, &program);
  arena_free(&arena);
  return error;
}
