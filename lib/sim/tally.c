#include "sim/tally.h"

#include "support/integer.h"

// One engine's progress through time, which layers divide.
typedef struct {
  Engine engine;
  Counters *layers;
  const int64_t *layer_ends;
  int layer;
  int64_t time;
} Ledger;

// Books the time up to `end` to the counter at `offset`, in each layer that it passes through.
static void book(Ledger *ledger, int64_t end, size_t offset) {
  while (ledger->time < end) {
    while (ledger->layer_ends[ledger->layer] <= ledger->time)
      ledger->layer++;
    int64_t stop = min_i64(end, ledger->layer_ends[ledger->layer]);
    EngineCounters *counters = &ledger->layers[ledger->layer].engines[ledger->engine];
    int64_t *counter = (void *)((char *)counters + offset);
    *counter += stop - ledger->time;
    ledger->time = stop;
  }
}

static void book_event(Ledger *ledger, const InstructionEvent *event) {
  // In the layers before its instruction's, the engine has no work that a fetch could hold up.
  if (event->layer > 0)
    book(ledger, min_i64(event->fetched, ledger->layer_ends[event->layer - 1]),
         offsetof(EngineCounters, idle));
  book(ledger, event->fetched, offsetof(EngineCounters, fetch));
  book(ledger, event->started,
       offsetof(EngineCounters, token_from) + (event->awaited * sizeof(int64_t)));
  book(ledger, event->requested, offsetof(EngineCounters, dram_latency));
  book(ledger, event->granted, offsetof(EngineCounters, dram_channel));
  book(ledger, event->finished, offsetof(EngineCounters, busy));
  book(ledger, event->retired, offsetof(EngineCounters, full_token_queue));
}

// Counts each layer's instructions and bytes, and finds when its own instructions end.
static void count_instructions(const Program *program, Timing *timing, int64_t *ends) {
  const Stream *stream = program->stream;
  int layer = 0;
  int64_t fetched = 0;
  for (int i = 0; i < program->count; i++) {
    while (layer + 1 < stream->layer_count && stream->layers[layer + 1].first_instruction <= i)
      layer++;
    InstructionEvent *event = &timing->events[i];
    event->layer = stream->layer_count ? layer : -1;
    const Operation *operation = &program->operations[i];
    int64_t needed = round_up(operation->bytes + operation->size - stream->code,
                              stream->machine.dram.burst_bytes);
    Counters *counters = &timing->layers[layer];
    counters->instructions++;
    counters->fetch_bytes += needed - fetched;
    fetched = needed;
    *(event->engine == ENGINE_STORE ? &counters->store_bytes : &counters->load_bytes) +=
        event->dram_bytes;
    ends[layer] = max_i64(ends[layer], event->retired);
  }
}

// The matrix unit's time must count for the layer that it works on, or a layer could seem to use
// more than all of it.
static void end_layers_at_handover(const Timing *timing, int layer_count, int64_t *ends) {
  for (int i = 1; i < layer_count; i++)
    ends[i] = max_i64(ends[i], ends[i - 1]);
  int64_t handover = INT64_MAX;
  int i = timing->event_count - 1;
  for (int layer = layer_count - 2; layer >= 0; layer--) {
    for (; i >= 0 && timing->events[i].layer > layer; i--)
      if (timing->events[i].engine == ENGINE_MATRIX &&
          timing->events[i].finished > timing->events[i].granted)
        handover = timing->events[i].granted;
    ends[layer] = min_i64(ends[layer], handover);
  }
}

Timing tally_events(Arena *arena, const Program *program, InstructionEvent *events) {
  int layer_count = (int)max_i64(program->stream->layer_count, 1);
  Timing timing = {.layers = ARENA_NEW(arena, Counters, layer_count),
                   .events = events,
                   .event_count = program->count};
  int64_t *ends = ARENA_NEW(arena, int64_t, layer_count), end = 0;
  count_instructions(program, &timing, ends);
  end_layers_at_handover(&timing, layer_count, ends);
  for (int i = 0; i < layer_count; i++) {
    timing.layers[i].cycles = ends[i] - end;
    end = ends[i];
  }
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
    Ledger ledger = {.engine = engine, .layers = timing.layers, .layer_ends = ends};
    for (int i = 0; i < program->count; i++)
      if (events[i].engine == engine)
        book_event(&ledger, &events[i]);
    book(&ledger, end, offsetof(EngineCounters, idle));
  }
  for (int i = 0; i < layer_count; i++)
    counters_add(&timing.total, &timing.layers[i]);
  return timing;
}

void counters_add(Counters *sum, const Counters *other) {
  sum->cycles += other->cycles;
  sum->instructions += other->instructions;
  sum->load_bytes += other->load_bytes;
  sum->store_bytes += other->store_bytes;
  sum->fetch_bytes += other->fetch_bytes;
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
    EngineCounters *to = &sum->engines[engine];
    const EngineCounters *from = &other->engines[engine];
    to->busy += from->busy;
    for (Engine partner = 0; partner < ENGINE_COUNT; partner++)
      to->token_from[partner] += from->token_from[partner];
    to->full_token_queue += from->full_token_queue;
    to->dram_latency += from->dram_latency;
    to->dram_channel += from->dram_channel;
    to->fetch += from->fetch;
    to->idle += from->idle;
  }
}
