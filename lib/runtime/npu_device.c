#include "runtime/npu_device.h"

#include "runtime/driver.h"
#include "sim/program.h"
#include "support/integer.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_TIMEOUT_MS = 60000 };

typedef struct {
  NpucJob job;
  size_t number; // among the entry's streams
  bool is_allocated, has_times;
  NpucCounters counters;
  NpucInstructionTimes *times;
} Image;

struct NpuDevice {
  Arena arena;
  const NpucEntry *entry;
  const NpucDriver *driver;
  void *handle;
  uint64_t timeout_ms;
  bool is_open;
  bool is_lost;  // a job failed or never ended
  Image *images; // one for each step
  NpucCounters *layers;
};

// `fault` is what a function of the driver returned.
static NpucError *outcome(const NpuDevice *device, const char *action, const char *fault) {
  return fault ? error_new("the driver '%s' cannot %s: %s", device->driver->name, action, fault)
               : NULL;
}

static NpucError *copy_in(const NpuDevice *device, const Image *image, int64_t address,
                          const void *source, int64_t bytes) {
  if (!bytes)
    return NULL;
  return outcome(device, "copy to the device",
                 device->driver->copy_in(device->handle, image->job.address + (uint64_t)address,
                                         source, (size_t)bytes));
}

static NpucError *copy_out(const NpuDevice *device, const Image *image, void *destination,
                           int64_t address, int64_t bytes) {
  if (!bytes)
    return NULL;
  return outcome(device, "copy from the device",
                 device->driver->copy_out(device->handle, destination,
                                          image->job.address + (uint64_t)address, (size_t)bytes));
}

// Hardware checks no bounds, so no driver is given an instruction that leaves its memories.
static NpucError *describe_job(Arena *arena, const Stream *stream, NpucJob *job) {
  Arena scratch = {0};
  Program program = {0};
  NpucError *error = program_analyze(&scratch, stream, &program);
  arena_free(&scratch);
  uint64_t *starts = ARENA_NEW(arena, uint64_t, stream->layer_count);
  for (int i = 0; i < stream->layer_count; i++)
    starts[i] = (uint64_t)stream->layers[i].first_instruction;
  *job = (NpucJob){.code = stream->code,
                   .code_bytes = (size_t)stream->code_bytes,
                   .instruction_count = (size_t)program.count,
                   .bytes = (uint64_t)max_i64(stream->dram_bytes, 1),
                   .layer_starts = starts,
                   .layer_count = (size_t)stream->layer_count};
  return error_wrap(error, "the artifact is damaged");
}

static NpucError *place_image(NpuDevice *device, const Stream *stream, Image *image) {
  NpucJob *job = &image->job;
  NpucError *error =
      outcome(device, arena_printf(&device->arena, "allocate %" PRIu64 " bytes", job->bytes),
              device->driver->allocate(device->handle, job->bytes, &job->address));
  if (error)
    return error;
  image->is_allocated = true;
  if (job->address % NPUC_DEVICE_ALIGNMENT || job->address > INT64_MAX - job->bytes)
    return error_new("the driver '%s' gave the address 0x%" PRIx64
                     ", which must be a multiple of %d below 2^63",
                     device->driver->name, job->address, NPUC_DEVICE_ALIGNMENT);
  if (!instruction_set(stream->machine.isa)->relocate)
    return NULL;
  uint8_t *code = arena_copy(&device->arena, stream->code, job->code_bytes, 1);
  job->code = code;
  return stream_relocate(stream, code, (int64_t)job->address);
}

static NpucError *prepare_step(NpuDevice *device, const Step *step, Image *image) {
  const Stream *stream = step->stream;
  NpucError *error = describe_job(&device->arena, stream, &image->job);
  if (!error)
    error = place_image(device, stream, image);
  if (!error)
    error = copy_in(device, image, stream->data_address, stream->data, stream->data_bytes);
  for (int i = 0; !error && i < stream->binding_count; i++)
    if (step->arguments[i].space == ARTIFACT_WEIGHTS)
      error = copy_in(device, image, stream->bindings[i].address,
                      device->entry->model->weights + step->arguments[i].offset,
                      stream->bindings[i].bytes);
  return error;
}

static NpucError *prepare(NpuDevice *device, const NpucInstanceOptions *options) {
  const NpucEntry *entry = device->entry;
  NpucError *error = driver_check(device->driver);
  if (error)
    return error;
  NpucDeviceOptions request = {.machine = entry->model->target,
                               .random_timing = options->random_timing,
                               .timing_seed = options->timing_seed,
                               .simulator = npuc_simulator_driver()};
  error = outcome(device, "open a device", device->driver->open(&request, &device->handle));
  device->is_open = !error;
  for (size_t i = 0, number = 0; !error && i < entry->step_count; i++) {
    if (!entry->steps[i].stream)
      continue;
    device->images[i].number = number;
    error = error_wrap(prepare_step(device, &entry->steps[i], &device->images[i]), "stream %zu",
                       number);
    number++;
  }
  return error;
}

NpucError *npu_device_open(const NpucEntry *entry, const NpucInstanceOptions *options,
                           NpuDevice **device) {
  *device = NULL;
  NpuDevice *opened = calloc(1, sizeof *opened);
  if (!opened)
    return error_new("out of memory");
  opened->entry = entry;
  opened->driver = options->driver ? options->driver : npuc_simulator_driver();
  opened->timeout_ms = options->driver_timeout_ms ? options->driver_timeout_ms : DEFAULT_TIMEOUT_MS;
  opened->images = ARENA_NEW(&opened->arena, Image, entry->step_count);
  opened->layers = ARENA_NEW(&opened->arena, NpucCounters, entry->layer_count);
  NpucError *error = prepare(opened, options);
  if (error)
    npu_device_close(opened);
  else
    *device = opened;
  return error;
}

void npu_device_close(NpuDevice *device) {
  if (!device)
    return;
  for (size_t i = 0; !device->is_lost && i < device->entry->step_count; i++)
    if (device->images[i].is_allocated)
      device->driver->release(device->handle, device->images[i].job.address);
  if (device->is_open)
    device->driver->close(device->handle);
  arena_free(&device->arena);
  free(device);
}

static NpucError *dump_file(const char *directory, const Image *image, const char *ending,
                            const void *bytes, size_t size) {
  Arena arena = {0};
  NpucError *error = file_write(
      arena_printf(&arena, "%s/stream_%zu%s", directory, image->number, ending), bytes, size);
  arena_free(&arena);
  return error;
}

static NpucError *dump_image(const NpuDevice *device, const Stream *stream, const Image *image,
                             const char *directory, const char *ending) {
  void *bytes = malloc(image->job.bytes);
  if (!bytes)
    return error_new("there is no memory for a DRAM image of %" PRIu64 " bytes", image->job.bytes);
  NpucError *error = copy_out(device, image, bytes, 0, stream->dram_bytes);
  if (!error)
    error = dump_file(directory, image, ending, bytes, (size_t)stream->dram_bytes);
  free(bytes);
  return error;
}

static NpucError *dump_start(const NpuDevice *device, const Step *step, const Image *image,
                             const char *directory) {
  NpucError *error = directory_create(directory);
  if (!error)
    error = dump_file(directory, image, ".bin", step->stream_file, step->stream_file_bytes);
  if (!error)
    error = dump_file(directory, image, ".code", step->stream->code, image->job.code_bytes);
  return error ? error : dump_image(device, step->stream, image, directory, ".before");
}

static NpucError *run_job(NpuDevice *device, const NpucJob *job) {
  bool done = false;
  NpucError *error = outcome(device, "start it", device->driver->submit(device->handle, job));
  if (!error)
    error = outcome(device, "finish it",
                    device->driver->wait(device->handle, device->timeout_ms, &done));
  if (!error && !done)
    error = error_new("timed out: the driver '%s' did not finish it within %" PRIu64 " ms",
                      device->driver->name, device->timeout_ms);
  device->is_lost = error != NULL;
  return error;
}

static NpucError *read_counters(NpuDevice *device, const Step *step, Image *image,
                                bool keeps_times) {
  NpucCounters *layers = device->layers + step->first_layer;
  image->counters = (NpucCounters){0};
  for (size_t i = 0; i < image->job.layer_count; i++)
    layers[i] = (NpucCounters){0};
  NpucError *error = outcome(device, "read its counters",
                             device->driver->counters(device->handle, &image->counters, layers));
  image->has_times = !error && keeps_times && device->driver->instruction_times;
  if (!image->has_times)
    return error;
  if (!image->times)
    image->times = ARENA_NEW(&device->arena, NpucInstructionTimes, image->job.instruction_count);
  for (size_t i = 0; i < image->job.instruction_count; i++)
    image->times[i] = (NpucInstructionTimes){0};
  return outcome(device, "read its instructions' times",
                 device->driver->instruction_times(device->handle, image->times));
}

NpucError *npu_device_run(NpuDevice *device, size_t step_index, void *const *arguments,
                          NpuRunOptions options) {
  if (device->is_lost)
    return error_new("the NPU failed in an earlier run; create a new instance");
  const Step *step = &device->entry->steps[step_index];
  const Stream *stream = step->stream;
  const StreamBinding *bindings = stream->bindings;
  Image *image = &device->images[step_index];
  NpucError *error = NULL;
  for (int i = 0; !error && i < stream->binding_count; i++)
    if (!bindings[i].is_output && step->arguments[i].space != ARTIFACT_WEIGHTS)
      error = copy_in(device, image, bindings[i].address, arguments[i], bindings[i].bytes);
  if (!error && options.dump_directory)
    error = dump_start(device, step, image, options.dump_directory);
  if (!error)
    error = run_job(device, &image->job);
  if (!error)
    error = read_counters(device, step, image, options.keeps_times);
  if (!error && options.dump_directory)
    error = dump_image(device, stream, image, options.dump_directory, ".after");
  for (int i = 0; !error && i < stream->binding_count; i++)
    if (bindings[i].is_output)
      error = copy_out(device, image, arguments[i], bindings[i].address, bindings[i].bytes);
  return error_wrap(error, "stream %zu", image->number);
}

const NpucCounters *npu_device_step_counters(const NpuDevice *device, size_t step) {
  return &device->images[step].counters;
}

const NpucCounters *npu_device_layer_counters(const NpuDevice *device, size_t layer) {
  return &device->layers[layer];
}

const NpucInstructionTimes *npu_device_times(const NpuDevice *device, size_t step, size_t *count) {
  const Image *image = &device->images[step];
  *count = image->has_times ? image->job.instruction_count : 0;
  return image->has_times ? image->times : NULL;
}
