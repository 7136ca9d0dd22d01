// The simulator as a driver. Its DRAM is one block, in which an address is an offset.
#include "npuc/runtime.h"

#include "runtime/npu_summary.h"
#include "sim/simulator.h"
#include "support/integer.h"
#include "target/written.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
  uint64_t address, bytes;
} Allocation;

typedef struct {
  Arena arena, job_arena;
  Machine machine;
  TimingOptions timing_options;
  uint8_t *dram;
  size_t dram_bytes;
  VEC(Allocation) allocations; // ascending
  NpucJob job;
  bool has_job;
  Timing timing;
  size_t timed_layers;
} Simulator;

static const char *open_device(const NpucDeviceOptions *options, void **device) {
  Machine machine;
  if (!written_machine(options->machine, &machine))
    return "the description is not that of an NPU";
  Simulator *simulator = calloc(1, sizeof *simulator);
  if (!simulator)
    return "out of memory";
  simulator->machine = machine;
  simulator->timing_options = (TimingOptions){options->random_timing, options->timing_seed};
  *device = simulator;
  return NULL;
}

static void close_device(void *device) {
  Simulator *simulator = device;
  if (simulator->dram)
    munmap(simulator->dram, simulator->dram_bytes);
  arena_free(&simulator->job_arena);
  arena_free(&simulator->arena);
  free(simulator);
}

static bool grow_dram(Simulator *simulator, size_t bytes) {
  void *dram = simulator->dram
                   ? mremap(simulator->dram, simulator->dram_bytes, bytes, MREMAP_MAYMOVE)
                   : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (dram == MAP_FAILED)
    return false;
  simulator->dram = dram;
  simulator->dram_bytes = bytes;
  return true;
}

// Each allocation follows the last that is alive. None is at 0, as on hardware.
static const char *allocate(void *device, uint64_t bytes, uint64_t *address) {
  Simulator *simulator = device;
  int count = simulator->allocations.count;
  Allocation last = count ? simulator->allocations.items[count - 1] : (Allocation){.bytes = 1};
  *address = (uint64_t)round_up((int64_t)(last.address + last.bytes), NPUC_DEVICE_ALIGNMENT);
  if (bytes > (uint64_t)MAX_DRAM_BYTES - *address ||
      (*address + bytes > simulator->dram_bytes && !grow_dram(simulator, *address + bytes)))
    return "out of memory";
  VEC_PUSH(&simulator->arena, &simulator->allocations, (Allocation){*address, bytes});
  return NULL;
}

static void release(void *device, uint64_t address) {
  Simulator *simulator = device;
  int kept = 0;
  for (int i = 0; i < simulator->allocations.count; i++)
    if (simulator->allocations.items[i].address != address)
      simulator->allocations.items[kept++] = simulator->allocations.items[i];
  simulator->allocations.count = kept;
}

static const char *check_range(const Simulator *simulator, uint64_t address, uint64_t bytes) {
  for (int i = 0; i < simulator->allocations.count; i++) {
    Allocation allocation = simulator->allocations.items[i];
    if (address >= allocation.address && bytes <= allocation.bytes &&
        address - allocation.address <= allocation.bytes - bytes)
      return NULL;
  }
  return "the range lies in no allocation";
}

static const char *copy_in(void *device, uint64_t address, const void *source, size_t bytes) {
  Simulator *simulator = device;
  const char *fault = check_range(simulator, address, bytes);
  if (!fault)
    memcpy(simulator->dram + address, source, bytes);
  return fault;
}

static const char *copy_out(void *device, void *destination, uint64_t address, size_t bytes) {
  Simulator *simulator = device;
  const char *fault = check_range(simulator, address, bytes);
  if (!fault)
    memcpy(destination, simulator->dram + address, bytes);
  return fault;
}

static const char *submit(void *device, const NpucJob *job) {
  Simulator *simulator = device;
  const char *fault = simulator->has_job ? "a job is running already"
                                         : check_range(simulator, job->address, job->bytes);
  if (fault)
    return fault;
  simulator->job = *job;
  simulator->has_job = true;
  return NULL;
}

static NpucError *run_job(Simulator *simulator) {
  const NpucJob *job = &simulator->job;
  StreamLayer *layers = ARENA_NEW(&simulator->job_arena, StreamLayer, job->layer_count);
  for (size_t i = 0; i < job->layer_count; i++)
    layers[i] = (StreamLayer){.name = arena_printf(&simulator->job_arena, "%zu", i),
                              .first_instruction = (int)job->layer_starts[i]};
  uint64_t origin = instruction_set(simulator->machine.isa)->relocate ? 0 : job->address;
  Stream stream = {.machine = simulator->machine,
                   .dram_bytes = (int64_t)(job->address + job->bytes - origin),
                   .layers = layers,
                   .layer_count = (int)job->layer_count,
                   .code = job->code,
                   .code_bytes = (int64_t)job->code_bytes};
  NpucError *error = stream_run(&simulator->job_arena, &stream, simulator->dram + origin,
                                simulator->timing_options, &simulator->timing);
  if (!error && (size_t)simulator->timing.event_count != job->instruction_count)
    error = error_new("the job has %d instructions, not %zu", simulator->timing.event_count,
                      job->instruction_count);
  return error;
}

// The simulator finds a deadlock by itself, so it needs no time limit.
static const char *wait_for_job(void *device, uint64_t timeout_ms, bool *done) {
  (void)timeout_ms;
  Simulator *simulator = device;
  if (!simulator->has_job)
    return "no job was submitted";
  arena_free(&simulator->job_arena);
  NpucError *error = run_job(simulator);
  simulator->has_job = false;
  simulator->timed_layers = error ? 0 : simulator->job.layer_count;
  *done = !error;
  if (!error)
    return NULL;
  simulator->timing = (Timing){0};
  const char *cause = arena_printf(&simulator->job_arena, "%s", npuc_error_message(error));
  npuc_error_free(error);
  return cause;
}

static const char *counters(void *device, NpucCounters *total, NpucCounters *layers) {
  const Simulator *simulator = device;
  *total = public_counters(&simulator->timing.total);
  for (size_t i = 0; i < simulator->timed_layers; i++)
    layers[i] = public_counters(&simulator->timing.layers[i]);
  return NULL;
}

static const char *instruction_times(void *device, NpucInstructionTimes *times) {
  const Simulator *simulator = device;
  for (int i = 0; i < simulator->timing.event_count; i++) {
    const InstructionEvent *event = &simulator->timing.events[i];
    times[i] = (NpucInstructionTimes){(uint64_t)event->fetched,   (uint64_t)event->started,
                                      (uint64_t)event->requested, (uint64_t)event->granted,
                                      (uint64_t)event->finished,  (uint64_t)event->retired};
  }
  return NULL;
}

const NpucDriver *npuc_simulator_driver(void) {
  static const NpucDriver driver = {.version = NPUC_DRIVER_VERSION,
                                    .name = "simulator",
                                    .is_modelled = true,
                                    .open = open_device,
                                    .close = close_device,
                                    .allocate = allocate,
                                    .release = release,
                                    .copy_in = copy_in,
                                    .copy_out = copy_out,
                                    .submit = submit,
                                    .wait = wait_for_job,
                                    .counters = counters,
                                    .instruction_times = instruction_times};
  return &driver;
}
