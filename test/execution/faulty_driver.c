// The simulator, with the one fault that $DRIVER_FAULT names. It says when it is closed.
#include <npuc/driver.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const NpucDriver *simulator;
  void *simulated;
} Device;

static bool has_fault(const char *name) {
  const char *fault = getenv("DRIVER_FAULT");
  return fault && strcmp(fault, name) == 0;
}

#define FORWARD(function, handle, ...)                                                             \
  (has_fault(#function)                                                                            \
       ? "on purpose"                                                                              \
       : ((Device *)(handle))->simulator->function(((Device *)(handle))->simulated, __VA_ARGS__))

static const char *open_device(const NpucDeviceOptions *options, void **handle) {
  if (has_fault("open") || !strstr(options->machine, "\"matrix\""))
    return "on purpose";
  Device *device = malloc(sizeof *device);
  if (!device)
    return "out of memory";
  *handle = device;
  device->simulator = options->simulator;
  return device->simulator->open(options, &device->simulated);
}

static void close_device(void *handle) {
  Device *device = handle;
  device->simulator->close(device->simulated);
  free(device);
  fputs("closed\n", stderr);
}

static const char *allocate(void *handle, uint64_t bytes, uint64_t *address) {
  const char *fault = FORWARD(allocate, handle, bytes, address);
  *address += has_fault("alignment");
  return fault;
}

static void release(void *handle, uint64_t address) {
  Device *device = handle;
  device->simulator->release(device->simulated, address);
  fputs("freed\n", stderr);
}

static const char *copy_in(void *handle, uint64_t address, const void *source, size_t bytes) {
  return FORWARD(copy_in, handle, address, source, bytes);
}

static const char *copy_out(void *handle, void *destination, uint64_t address, size_t bytes) {
  return FORWARD(copy_out, handle, destination, address, bytes);
}

static const char *submit(void *handle, const NpucJob *job) { return FORWARD(submit, handle, job); }

static const char *wait_for_job(void *handle, uint64_t timeout_ms, bool *done) {
  *done = false;
  return has_fault("hang") ? NULL : FORWARD(wait, handle, timeout_ms, done);
}

static const char *counters(void *handle, NpucCounters *total, NpucCounters *layers) {
  return has_fault("uncounted") ? NULL : FORWARD(counters, handle, total, layers);
}

const NpucDriver *npuc_driver_entry(void) {
  static NpucDriver driver;
  driver = (NpucDriver){.version = NPUC_DRIVER_VERSION + has_fault("version"),
                        .name = "faulty",
                        .open = open_device,
                        .close = close_device,
                        .allocate = allocate,
                        .release = release,
                        .copy_in = copy_in,
                        .copy_out = copy_out,
                        .submit = has_fault("incomplete") ? NULL : submit,
                        .wait = wait_for_job,
                        .counters = counters};
  return has_fault("no table") ? NULL : &driver;
}
