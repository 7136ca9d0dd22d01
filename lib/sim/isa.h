// An instruction set is a table of functions. Timing, the simulator, the verifier and the text
// form know instructions only through it.
#pragma once

#include "sim/footprint.h"
#include "sim/instruction.h"
#include "sim/stream.h"
#include "sim/words.h"

enum { INSTRUCTION_UNIT_BYTES = 16 };

// How long an instruction holds its engine: the three parts follow each other.
typedef struct {
  bool has_latency;   // first it waits for DRAM's latency
  int64_t dram_bytes; // then it holds the channel; as charged
  int64_t cycles;     // then it works: fill and steps, or padding
} InstructionCost;

// An instruction of any set.
typedef struct {
  const uint8_t *bytes;
  int size; // a multiple of INSTRUCTION_UNIT_BYTES
  const char *mnemonic;
  Engine engine;
  unsigned pops, pushes;
  // Set by `analyze`.
  InstructionCost cost;
  bool signals_end;   // the host may then read the results
  int64_t steps;      // the parts in which it can be executed; 0 if it does nothing
  const void *detail; // the instruction set's own, such as the micro-ops that it runs
} Operation;

// What lasts while the instructions of a stream are analysed, in their order.
typedef struct {
  Arena *arena;
  const Stream *stream;
  void *state; // the instruction set's own, NULL at first
} Analysis;

typedef struct {
  uint8_t *bytes[MEMORY_COUNT];
  int32_t *scratch; // an element for each byte of the largest SRAM
} Memories;

// A function that returns a string returns NULL on success, or the cause.
typedef struct {
  const char *name;
  // For each engine, a bit for each engine that it has token queues to and from.
  unsigned partners[ENGINE_COUNT];
  // Sets the fields up to `pushes`. At least INSTRUCTION_UNIT_BYTES are available. It refuses
  // whatever `print` and `parse` would not bring back to the same bytes.
  const char *(*decode)(const uint8_t *bytes, int64_t available, Operation *operation);
  // Checks that the machine can run it within its memories, and sets the other fields.
  const char *(*analyze)(Analysis *analysis, Operation *operation);
  // Adds to the footprint.
  void (*footprint)(const Machine *machine, const Operation *operation, Footprint *footprint);
  // Runs the steps from `first` up to `end`. Other engines may run between two calls.
  void (*execute)(const Machine *machine, const Operation *operation, const Memories *memories,
                  int64_t first, int64_t end);
  // One line without its tokens and its newline. It needs only what `decode` sets.
  void (*print)(const Operation *operation, Text *text);
  // Appends the encoding of a line, or fails through `words`.
  void (*parse)(Words *words, unsigned pops, unsigned pushes, Text *code);
  // Adds a base to the DRAM address in `bytes`. NULL if the machine adds the base itself.
  const char *(*relocate)(uint8_t *bytes, int64_t base);
} InstructionSet;

extern const InstructionSet npu_instruction_set, vta_instruction_set;

const InstructionSet *instruction_set(Isa isa);

// "load", "matrix", "vector" and "store".
const char *engine_name(Engine engine);
// ENGINE_COUNT when there is none of that name.
Engine engine_named(const char *name);
