// When each instruction of a stream runs, and where the cycles go. See docs/npu/streams.md.
#pragma once

#include "sim/program.h"

// The fields add up to the cycles of the run or of the layer.
typedef struct {
  int64_t busy;                     // fill, steps, padding, and holding the DRAM channel
  int64_t token_from[ENGINE_COUNT]; // waiting for a token from that engine
  int64_t full_token_queue;         // waiting for room in a token queue
  int64_t dram_latency;             // waiting for DRAM to answer
  int64_t dram_channel;             // waiting while others hold the DRAM channel
  int64_t fetch;                    // waiting for its next instruction
  int64_t idle;                     // after its last instruction
} EngineCounters;

typedef struct {
  int64_t cycles, instructions;
  int64_t load_bytes, store_bytes, fetch_bytes; // as charged
  EngineCounters engines[ENGINE_COUNT];
} Counters;

static inline int64_t counters_dram_bytes(const Counters *counters) {
  return counters->load_bytes + counters->store_bytes + counters->fetch_bytes;
}

void counters_add(Counters *sum, const Counters *other);

// The cycles at which an instruction reached each state, in order.
typedef struct {
  const char *mnemonic; // a static string
  Engine engine;
  int layer;         // -1 in a stream without layers
  Engine awaited;    // whose token came last, if it had to wait
  int64_t fetched;   // it is in its engine's queue
  int64_t started;   // the engine is free and has taken its tokens
  int64_t requested; // the latency has passed
  int64_t granted;   // it has the channel, or needs none: the work begins
  int64_t finished;  // the work is done
  int64_t retired;   // its tokens are given
  int64_t dram_bytes;
} InstructionEvent;

typedef struct {
  Counters total;
  // One for each of the stream's layers; they add up to the total. A layer's cycles run from the
  // end of the layers before it to the end of its last instruction, or to a later layer's first
  // matrix work. Its engines' counters cover that time. Its bytes are those of its instructions.
  Counters *layers;
  InstructionEvent *events; // one for each instruction
  int event_count;
} Timing;

// Zeroed, it asks for the machine's own timing.
typedef struct {
  bool is_random; // engines are slowed down at random, so the counters mean little
  uint64_t seed;
} TimingOptions;

// Executes nothing. Fails on an illegal instruction and on a deadlock.
NPUC_MUST_USE NpucError *stream_time(Arena *arena, const Stream *stream, TimingOptions options,
                                     Timing *timing);

// The same for an analysed program.
NPUC_MUST_USE NpucError *program_time(Arena *arena, const Program *program, TimingOptions options,
                                      Timing *timing);
