#include "sim/simulator.h"

#include "support/integer.h"
#include "support/random.h"

#include <string.h>

typedef struct {
  int current;  // its first instruction that has not finished, or the program's count
  int64_t done; // steps of that instruction
} Progress;

typedef struct {
  const Program *program;
  const InstructionEvent *events;
  Memories memories;
  Progress engines[ENGINE_COUNT];
} Run;

static Memories power_on(Arena *arena, const Machine *machine, uint8_t *dram, uint64_t seed) {
  Memories memories = {.bytes[MEMORY_DRAM] = dram};
  Random random = {seed};
  int64_t largest = 0;
  for (Memory memory = MEMORY_ACTIVATION; memory < MEMORY_COUNT; memory++) {
    int64_t size = round_up(machine->sram_bytes[memory], sizeof(uint64_t));
    memories.bytes[memory] = ARENA_NEW(arena, uint8_t, size);
    for (int64_t i = 0; i < size; i += sizeof(uint64_t)) {
      uint64_t garbage = random_next(&random);
      memcpy(memories.bytes[memory] + i, &garbage, sizeof garbage);
    }
    largest = max_i64(largest, size);
  }
  memories.scratch = ARENA_NEW(arena, int32_t, largest);
  return memories;
}

static void begin_from(Run *run, Engine engine, int index) {
  while (index < run->program->count && run->events[index].engine != engine)
    index++;
  run->engines[engine] = (Progress){.current = index};
}

// An instruction's steps are spread evenly over the time of its work.
static void catch_up(Run *run, Progress *progress, int64_t now) {
  const Program *program = run->program;
  if (progress->current == program->count)
    return;
  const Operation *operation = &program->operations[progress->current];
  const InstructionEvent *event = &run->events[progress->current];
  int64_t due = 0;
  if (now >= event->finished)
    due = operation->steps;
  else if (now > event->granted)
    due = (int64_t)((double)(now - event->granted) / (double)(event->finished - event->granted) *
                    (double)operation->steps);
  if (due > progress->done)
    program->set->execute(&program->stream->machine, operation, &run->memories, progress->done,
                          due);
  progress->done = due;
}

// ENGINE_COUNT when all are done.
static Engine next_to_finish(const Run *run) {
  Engine first = ENGINE_COUNT;
  int64_t time = INT64_MAX;
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
    int index = run->engines[engine].current;
    if (index < run->program->count && run->events[index].finished < time) {
      first = engine;
      time = run->events[index].finished;
    }
  }
  return first;
}

static void execute(Run *run) {
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++)
    begin_from(run, engine, 0);
  for (Engine first; (first = next_to_finish(run)) != ENGINE_COUNT;) {
    int index = run->engines[first].current;
    for (Engine engine = 0; engine < ENGINE_COUNT; engine++)
      catch_up(run, &run->engines[engine], run->events[index].finished);
    begin_from(run, first, index + 1);
  }
}

NpucError *stream_run(Arena *arena, const Stream *stream, uint8_t *dram, TimingOptions options,
                      Timing *timing) {
  *timing = (Timing){0};
  // The machine knows no data section: it finds its constants in the image.
  Stream seen = *stream;
  seen.data = dram;
  seen.data_address = 0;
  seen.data_bytes = stream->dram_bytes;
  Arena scratch = {0};
  Program program;
  NpucError *error = program_analyze(&scratch, &seen, &program);
  if (!error)
    error = program_time(arena, &program, options, timing);
  if (!error) {
    Run run = {.program = &program,
               .events = timing->events,
               .memories = power_on(&scratch, &stream->machine, dram, options.seed)};
    execute(&run);
  }
  arena_free(&scratch);
  return error;
}
