// A driver that prints each call and forwards it to the simulator. To drive hardware, replace each
// forwarded call by what the comment above its function says.
#include <npuc/driver.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  const NpucDriver *simulator;
  void *simulated;
} Device;

// Compare options->machine with the hardware, map its registers, and reset it.
static const char *open_device(const NpucDeviceOptions *options, void **handle) {
  Device *device = malloc(sizeof *device);
  if (!device)
    return "out of memory";
  fprintf(stderr, "open\n");
  device->simulator = options->simulator;
  const char *fault = device->simulator->open(options, &device->simulated);
  if (fault)
    free(device);
  else
    *handle = device;
  return fault;
}

// Reset the hardware, since a job may still be running, and unmap everything.
static void close_device(void *handle) {
  Device *device = handle;
  fprintf(stderr, "close\n");
  device->simulator->close(device->simulated);
  free(device);
}

// Take contiguous memory that the DMA engines can reach, and give its address on their bus.
static const char *allocate(void *handle, uint64_t bytes, uint64_t *address) {
  Device *device = handle;
  fprintf(stderr, "allocate %" PRIu64 " bytes\n", bytes);
  return device->simulator->allocate(device->simulated, bytes, address);
}

static void release(void *handle, uint64_t address) {
  Device *device = handle;
  fprintf(stderr, "free 0x%" PRIx64 "\n", address);
  device->simulator->release(device->simulated, address);
}

// Copy, then flush the CPU's caches.
static const char *copy_in(void *handle, uint64_t address, const void *source, size_t bytes) {
  Device *device = handle;
  fprintf(stderr, "copy_in %zu bytes to 0x%" PRIx64 "\n", bytes, address);
  return device->simulator->copy_in(device->simulated, address, source, bytes);
}

// Invalidate the CPU's caches, then copy.
static const char *copy_out(void *handle, void *destination, uint64_t address, size_t bytes) {
  Device *device = handle;
  fprintf(stderr, "copy_out %zu bytes from 0x%" PRIx64 "\n", bytes, address);
  return device->simulator->copy_out(device->simulated, destination, address, bytes);
}

// Put job->code where the fetch unit reads, write its place and job->address into registers, and
// set the start bit.
static const char *submit(void *handle, const NpucJob *job) {
  Device *device = handle;
  fprintf(stderr, "submit %zu instructions\n", job->instruction_count);
  return device->simulator->submit(device->simulated, job);
}

// Sleep on the interrupt, or poll the done bit, for at most that long.
static const char *wait_for_job(void *handle, uint64_t timeout_ms, bool *done) {
  Device *device = handle;
  fprintf(stderr, "wait up to %" PRIu64 " ms\n", timeout_ms);
  return device->simulator->wait(device->simulated, timeout_ms, done);
}

// Read the performance counters that there are. total->cycles alone is useful.
static const char *counters(void *handle, NpucCounters *total, NpucCounters *layers) {
  Device *device = handle;
  const char *fault = device->simulator->counters(device->simulated, total, layers);
  fprintf(stderr, "counters: %" PRIu64 " cycles\n", total->cycles);
  return fault;
}

const NpucDriver *npuc_driver_entry(void) {
  static const NpucDriver driver = {.version = NPUC_DRIVER_VERSION,
                                    .name = "logging",
                                    .is_modelled = true,
                                    .open = open_device,
                                    .close = close_device,
                                    .allocate = allocate,
                                    .release = release,
                                    .copy_in = copy_in,
                                    .copy_out = copy_out,
                                    .submit = submit,
                                    .wait = wait_for_job,
                                    .counters = counters};
  return &driver;
}
