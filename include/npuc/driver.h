// What the runtime asks of an NPU. The simulator is one driver; hardware, an FPGA or an RTL test
// bench can be another. See docs/npu/running.md.
//
// A driver is a table of functions, and needs none of this project's libraries. A shared library
// exports it through npuc_driver_entry.
//
// A function that returns a string returns NULL on success, or the cause, which must last until the
// next call on that device or, after a failed `open`, until the next call of `open` in that thread.
// Each instance opens a device of its own, and makes one call on it at a time.
#ifndef NPUC_DRIVER_H
#define NPUC_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPUC_DRIVER_VERSION 1

// Of every address that `allocate` gives.
#define NPUC_DEVICE_ALIGNMENT 4096

typedef struct NpucDriver NpucDriver;

// VTA has no vector engine: its compute engine counts as the matrix engine.
typedef enum {
  NPUC_ENGINE_LOAD = 0,
  NPUC_ENGINE_MATRIX = 1,
  NPUC_ENGINE_VECTOR = 2,
  NPUC_ENGINE_STORE = 3,
} NpucEngine;

#define NPUC_ENGINE_COUNT 4

// This structure and the next two are passed in arrays, so they never grow.
//
// Cycles. They add up to those of the run or of the layer.
typedef struct {
  uint64_t busy;
  uint64_t token_from[NPUC_ENGINE_COUNT]; // waiting for a token from that engine
  uint64_t full_token_queue;              // waiting for room in a token queue
  uint64_t dram_latency;                  // waiting for DRAM to answer
  uint64_t dram_channel;                  // waiting while others hold the DRAM channel
  uint64_t fetch;                         // waiting for its next instruction
  uint64_t idle;                          // after its last instruction
} NpucEngineCounters;

typedef struct {
  uint64_t cycles, instructions;
  uint64_t load_bytes, store_bytes, fetch_bytes; // on the DRAM channel
  NpucEngineCounters engines[NPUC_ENGINE_COUNT];
} NpucCounters;

// The cycles, since the start of its job, at which an instruction reached each state, in order.
typedef struct {
  uint64_t fetched;   // it is in its engine's queue
  uint64_t started;   // the engine is free and has taken its tokens
  uint64_t requested; // DRAM's latency has passed
  uint64_t granted;   // it has the DRAM channel, or needs none: the work begins
  uint64_t finished;  // the work is done
  uint64_t retired;   // its tokens are given
} NpucInstructionTimes;

// Later versions add fields at the end of this structure and of the next.
typedef struct {
  const char *machine; // the JSON description that the model was compiled for
  bool random_timing;  // a simulator should slow its engines down at random; hardware ignores it
  uint64_t timing_seed;
  const NpucDriver *simulator; // for a driver that forwards to it, or compares with it
} NpucDeviceOptions;

// One command stream. It stays valid until `wait` says that it is done, or the device is closed.
typedef struct {
  // The encoded instructions, in the host's memory.
  const void *code;
  size_t code_bytes, instruction_count;
  // The one allocation that they read and write. Addresses in the instruction set "npu" count from
  // it. Those of "vta" have been relocated to it, and count from the device's address 0.
  uint64_t address, bytes;
  // The number of each layer's first instruction, for the counters.
  const uint64_t *layer_starts;
  size_t layer_count;
} NpucJob;

struct NpucDriver {
  uint32_t version; // NPUC_DRIVER_VERSION
  const char *name;
  bool is_modelled; // its cycles come from a model, not from hardware or RTL

  // Refuses a machine that the device is not. `*device` is the driver's own state.
  const char *(*open)(const NpucDeviceOptions *options, void **device);
  // Stops a job that is not done, and releases everything.
  void (*close)(void *device);

  // Contiguous memory of the device, with any contents. `bytes` is not 0.
  const char *(*allocate)(void *device, uint64_t bytes, uint64_t *address);
  void (*release)(void *device, uint64_t address);
  // The range lies within one allocation and is not empty, and no job is running.
  const char *(*copy_in)(void *device, uint64_t address, const void *source, size_t bytes);
  const char *(*copy_out)(void *device, void *destination, uint64_t address, size_t bytes);

  // Starts a job. There is one at a time.
  const char *(*submit)(void *device, const NpucJob *job);
  // Returns when the job is done or, with `*done` false, when the time is up. After that, or after
  // a failure of either function, the device is only closed.
  const char *(*wait)(void *device, uint64_t timeout_ms, bool *done);

  // Of the job that was last done: its total, and one for each layer. They come zeroed, and what
  // the device does not count stays so.
  const char *(*counters)(void *device, NpucCounters *total, NpucCounters *layers);
  // The same for each instruction, for a timeline. May be NULL.
  const char *(*instruction_times)(void *device, NpucInstructionTimes *times);
};

// What a shared library exports. The table lasts as long as the library.
#if defined(__GNUC__)
__attribute__((visibility("default")))
#endif
const NpucDriver *npuc_driver_entry(void);

#ifdef __cplusplus
}
#endif

#endif
