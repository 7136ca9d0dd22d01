// Prepares a job's instances, and collects what they know after its runs.
#include "runtime/job.h"

#include "runtime/gpu/devices.h"
#include "runtime/instance.h"
#include "runtime/peak.h"
#include "support/clock.h"
#include "support/cpu.h"

#include <stdlib.h>
#include <string.h>

static NpucError *list_devices(Arena *arena, const NpucModel *model, JobResult *result) {
  if (!model->gpu)
    return error_new("the artifact was compiled for no GPU");
  GpuInfoList found = {0};
  NpucError *error = gpu_devices_find(model->devices, &found);
  for (int i = 0; !error && i < found.count; i++) {
    GpuInfo device = found.items[i];
    device.name = arena_printf(arena, "%s", device.name);
    device.handle = NULL;
    VEC_PUSH(arena, &result->devices, device);
  }
  return error;
}

static NpucError *create_instance(Arena *arena, const NpucEntry *entry, const JobOptions *options,
                                  NpucInstance **instance, JobResult *result) {
  uint64_t start = clock_nanoseconds();
  NpucInstanceOptions chosen = {.struct_size = sizeof chosen,
                                .threads = options->threads,
                                .driver = npuc_simulator_driver(),
                                .driver_timeout_ms = options->driver_timeout_ms,
                                .random_timing = options->random_timing,
                                .timing_seed = options->timing_seed,
                                .device = options->device};
  NpucError *error = options->driver ? npuc_driver_load(options->driver, &chosen.driver) : NULL;
  if (!error)
    error = npuc_instance_create(entry, &chosen, instance);
  if (error)
    return error;
  const char *device = npuc_instance_device_name(*instance);
  result->device = device ? arena_printf(arena, "%s", device) : NULL;
  result->threads = npuc_instance_thread_count(*instance);
  result->is_modelled = chosen.driver->is_modelled;
  result->load_ms = (double)(clock_nanoseconds() - start) / 1e6;
  return NULL;
}

static void collect_step(Arena *arena, const NpucInstance *instance, size_t index,
                         bool wants_instructions, JobStep *step) {
  const NpucStepTime *time = npuc_instance_step_time(instance, index);
  const NpucCounters *counters = npuc_instance_step_counters(instance, index);
  if (time)
    step->last = *time;
  if (counters)
    step->counters = *counters;
  size_t count;
  const NpucInstructionTimes *times = npuc_instance_instruction_times(instance, index, &count);
  if (!times || !wants_instructions)
    return;
  step->instructions = arena_copy(arena, times, count, sizeof *times);
  step->instruction_count = count;
}

static void collect(Arena *arena, const NpucEntry *entry, const NpucInstance *instance,
                    const JobOptions *options, JobResult *result) {
  result->output_count = entry->output_count;
  result->shapes = ARENA_NEW(arena, JobShape, entry->output_count);
  for (size_t i = 0; i < entry->output_count; i++) {
    JobShape *shape = &result->shapes[i];
    shape->rank = entry->outputs[i].info.rank;
    memcpy(shape->dims, npuc_instance_output_shape(instance, i), shape->rank * sizeof(int64_t));
  }
  for (size_t i = 0; i < result->step_count; i++)
    collect_step(arena, instance, i, options->timeline, &result->steps[i]);
  result->has_counters = npuc_instance_counters(instance) != NULL;
  if (!result->has_counters)
    return;
  result->counters = *npuc_instance_counters(instance);
  result->layer_count = entry->layer_count;
  result->layers = ARENA_NEW(arena, NpucCounters, entry->layer_count);
  for (size_t i = 0; i < entry->layer_count; i++)
    result->layers[i] = *npuc_instance_layer_counters(instance, i);
}

// Not from getrusage, whose figure starts at that of the parent process.
static uint64_t peak_memory_bytes(Arena *arena) {
  static const char key[] = "\nVmHWM:";
  MappedFile status;
  npuc_error_free(file_map("/proc/self/status", &status));
  const char *line = status.size
                         ? strstr(arena_string(arena, (const char *)status.bytes, status.size), key)
                         : NULL;
  file_unmap(&status);
  return line ? 1024 * strtoull(line + strlen(key), NULL, 10) : 0;
}

static NpucError *run_instances(Arena *arena, const Job *job, NpucInstance *const *instances,
                                JobResult *results) {
  if (job->options.dump_directory)
    npuc_instance_dump_streams(instances[0], job->options.dump_directory);
  if (job->options.shares_memory)
    instances_share_memory(instances, job->subject_count);
  NpucError *error = job_measure(arena, job, instances, results);
  uint64_t memory_bytes = peak_memory_bytes(arena);
  for (size_t i = 0; !error && i < job->subject_count; i++) {
    const NpucEntry *entry = job->subjects[i].entry;
    collect(arena, entry, instances[i], &job->options, &results[i]);
    results[i].peak_memory_bytes = memory_bytes;
    if (job->options.measures_peak && !entry->model->gpu && !results[i].is_emulated)
      error = measure_peak(entry->model, results[i].threads, &results[i].peak_gflops);
  }
  return error;
}

NpucError *job_run(Arena *arena, const Job *job, JobResult *results) {
  NpucInstance **instances = ARENA_NEW(arena, NpucInstance *, job->subject_count);
  NpucError *error = job->subject_count ? NULL : error_new("the job has nothing to run");
  for (size_t i = 0; !error && i < job->subject_count; i++) {
    const NpucEntry *entry = job->subjects[i].entry;
    results[i] = (JobResult){0};
    error = job->options.lists_devices
                ? list_devices(arena, entry->model, &results[i])
                : create_instance(arena, entry, &job->options, &instances[i], &results[i]);
  }
  if (!error && job_has_runs(&job->options))
    error = run_instances(arena, job, instances, results);
  for (size_t i = 0; i < job->subject_count; i++)
    npuc_instance_destroy(instances[i]);
  return error;
}
