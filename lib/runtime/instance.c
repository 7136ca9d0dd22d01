#include "runtime/instance.h"

#include "runtime/gpu/session.h"
#include "runtime/npu_device.h"
#include "runtime/npu_summary.h"
#include "runtime/pages.h"
#include "runtime/thread_pool.h"
#include "support/clock.h"
#include "support/compact.h"
#include "support/cpu.h"
#include "support/element_type.h"
#include "support/integer.h"
#include "support/sized_options.h"
#include "support/tensor_limits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { REGION_ALIGNMENT = SMALL_PAGE_BYTES }; // no prefetcher crosses into another thread's scratch

struct NpucInstance {
  Arena arena;
  const NpucEntry *entry;
  Pages pages;
  char *memory; // the start of those, or of another instance's
  char **arenas;
  void **arguments; // room for any one step's
  ThreadPool *pool;
  size_t thread_count;
  NpucStepTime *times;
  int64_t *shapes; // MAX_RANK sizes for each output
  NpuDevice *npu;  // NULL if the model has none
  GpuSession *gpu; // likewise; with one, there is no memory and no pool
  uint64_t device_ns;
  NpucCounters counters;
  const char *dump_directory; // for the next run
  bool profiling, has_times, has_counters, has_shapes;
  atomic_bool running;
  Arena latest;     // what the latest benchmark or delegated run has given
  JobResult result; // of a delegated run
  // With a delegate there is no memory, pool or device: each run is a job with these options.
  JobOptions job_options;
  const char *device_name;
};

// Adds `count` regions of `bytes`, each padded to the alignment. False on overflow.
static bool add_regions(int64_t *total, uint64_t bytes, size_t count) {
  int64_t added;
  return bytes < INT64_MAX / 2 &&
         checked_mul(round_up((int64_t)bytes, REGION_ALIGNMENT), (int64_t)count, &added) &&
         checked_add(*total, added, total) && *total < INT64_MAX / 2;
}

// The arenas come first, then each thread's scratch.
static void work_in(NpucInstance *instance, char *memory) {
  const NpucEntry *entry = instance->entry;
  instance->memory = memory;
  for (size_t i = 0; i < entry->arena_count; i++) {
    instance->arenas[i] = memory;
    memory += round_up((int64_t)entry->arenas[i].bytes, REGION_ALIGNMENT);
  }
  thread_pool_set_scratch(instance->pool, memory,
                          (size_t)round_up((int64_t)entry->scratch_bytes, REGION_ALIGNMENT));
}

static NpucError *acquire_resources(NpucInstance *instance) {
  const NpucEntry *entry = instance->entry;
  int64_t total = 0;
  bool possible = add_regions(&total, entry->scratch_bytes, instance->thread_count);
  for (size_t i = 0; possible && i < entry->arena_count; i++)
    possible = add_regions(&total, entry->arenas[i].bytes, 1);
  if (!possible)
    return error_new("'%s' needs more working memory than can be addressed", entry->name);
  if (!pages_map((size_t)total, &instance->pages))
    return error_new("cannot allocate %zu bytes of working memory for '%s': %s", (size_t)total,
                     entry->name, strerror(errno));
  instance->arenas = ARENA_NEW(&instance->arena, char *, entry->arena_count);

  int64_t most_arguments = 0;
  for (size_t i = 0; i < entry->step_count; i++)
    most_arguments = max_i64(most_arguments, (int64_t)entry->steps[i].argument_count);
  instance->arguments = ARENA_NEW(&instance->arena, void *, most_arguments);

  NpucError *error = thread_pool_create(instance->thread_count, &instance->pool);
  if (!error)
    work_in(instance, instance->pages.start);
  return error;
}

void instances_share_memory(NpucInstance *const *instances, size_t count) {
  const Pages *largest = NULL;
  for (size_t i = 0; i < count; i++)
    if (instances[i]->pool && (!largest || instances[i]->pages.bytes > largest->bytes))
      largest = &instances[i]->pages;
  for (size_t i = 0; largest && i < count; i++)
    if (instances[i]->pool)
      work_in(instances[i], largest->start);
}

NpucInput instance_memory(const NpucInstance *instance) {
  return (NpucInput){instance->memory, instance->pages.bytes};
}

// `given` may be NULL.
static NpucError *read_options(const NpucInstanceOptions *given, NpucInstanceOptions *options) {
  NpucError *error = sized_options_read(given, options, sizeof *options, "NpucInstanceOptions");
  if (error)
    return error;
  if (options->threads > NPUC_MAX_THREADS)
    return error_new("%zu threads were asked for, and the most is %d", options->threads,
                     NPUC_MAX_THREADS);
  return NULL;
}

static NpucError *open_delegated(NpucInstance *instance, const NpucInstanceOptions *options) {
  Arena *arena = &instance->arena;
  if (options->driver && options->driver != npuc_simulator_driver())
    return error_new("a remote model cannot use a driver of this process; name one on the device "
                     "in NpucRemoteOptions");
  instance->job_options =
      (JobOptions){.threads = options->threads,
                   .device = options->device ? arena_printf(arena, "%s", options->device) : NULL,
                   .driver_timeout_ms = options->driver_timeout_ms,
                   .random_timing = options->random_timing,
                   .timing_seed = options->timing_seed};
  Job job = {&(JobSubject){.entry = instance->entry}, 1, instance->job_options};
  job.options.only_loads = true;
  JobResult result = {0};
  Delegate *delegate = instance->entry->model->delegate;
  NpucError *error = delegate->run(delegate, arena, job, &result);
  instance->thread_count = result.threads;
  instance->device_name = result.device;
  return error;
}

NpucError *npuc_instance_create(const NpucEntry *entry, const NpucInstanceOptions *options,
                                NpucInstance **instance) {
  *instance = NULL;
  if (!entry)
    return error_new("the entry point is NULL");
  if (!model_is_loaded(entry->model) && !entry->model->delegate)
    return error_new("the model was only inspected, and cannot run in this process");
  NpucInstanceOptions chosen;
  NpucError *error = read_options(options, &chosen);
  if (error)
    return error;
  NpucInstance *created = calloc(1, sizeof *created);
  if (!created)
    return error_new("out of memory");
  atomic_fetch_add(&entry->model->holders, 1);
  created->entry = entry;
  created->times = ARENA_NEW(&created->arena, NpucStepTime, entry->step_count);
  created->shapes = ARENA_NEW(&created->arena, int64_t, entry->output_count *MAX_RANK);
  if (entry->model->delegate) {
    error = open_delegated(created, &chosen);
  } else if (entry->model->gpu) {
    created->thread_count = 1;
    error = gpu_session_open(&created->arena, entry, chosen.device, &created->gpu);
  } else {
    created->thread_count =
        chosen.threads ? chosen.threads : (size_t)min_i64(cpu_usable_cores(), NPUC_MAX_THREADS);
    error = acquire_resources(created);
  }
  if (!error && entry->model->npu && !entry->model->delegate)
    error = npu_device_open(entry, &chosen, &created->npu);
  if (error)
    npuc_instance_destroy(created);
  else
    *instance = created;
  return error;
}

void npuc_instance_destroy(NpucInstance *instance) {
  if (!instance)
    return;
  gpu_session_close(instance->gpu);
  npu_device_close(instance->npu);
  thread_pool_destroy(instance->pool);
  pages_unmap(&instance->pages);
  npuc_model_unload(instance->entry->model);
  arena_free(&instance->latest);
  arena_free(&instance->arena);
  free(instance);
}

size_t npuc_instance_thread_count(const NpucInstance *instance) { return instance->thread_count; }

static NpucError *check_buffer(const char *role, const NpucTensorInfo *info, const void *data,
                               size_t bytes) {
  if (!data && info->has_default)
    return NULL;
  if (!data && info->bytes)
    return error_new("%s '%s' is NULL", role, info->name);
  if (bytes != info->bytes)
    return error_new("%s '%s' must have %zu bytes, but has %zu", role, info->name, info->bytes,
                     bytes);
  int alignment = element_type_bytes(info->type);
  if (bytes && (uintptr_t)data % (uintptr_t)alignment)
    return error_new("%s '%s' must be aligned to %d bytes", role, info->name, alignment);
  return NULL;
}

static bool overlaps(NpucOutput output, const void *data, size_t bytes) {
  uintptr_t a = (uintptr_t)output.data, b = (uintptr_t)data;
  return data && bytes && output.bytes && a < b + bytes && b < a + output.bytes;
}

NpucError *entry_check_buffers(const NpucEntry *entry, const NpucInput *inputs,
                               const NpucOutput *outputs) {
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < entry->input_count; i++)
    error = check_buffer("input", &entry->inputs[i].info, inputs[i].data, inputs[i].bytes);
  for (size_t i = 0; outputs && !error && i < entry->output_count; i++) {
    const NpucTensorInfo *info = &entry->outputs[i].info;
    error = check_buffer("output", info, outputs[i].data, outputs[i].bytes);
    for (size_t j = 0; !error && j < entry->input_count; j++)
      if (overlaps(outputs[i], inputs[j].data, inputs[j].bytes))
        error =
            error_new("output '%s' overlaps input '%s'", info->name, entry->inputs[j].info.name);
    for (size_t j = 0; !error && j < i; j++)
      if (overlaps(outputs[i], outputs[j].data, outputs[j].bytes))
        error =
            error_new("output '%s' overlaps output '%s'", info->name, entry->outputs[j].info.name);
  }
  return error;
}

static void *resolve(const NpucInstance *instance, const ArtifactBuffer *buffer,
                     const NpucInput *inputs, const NpucOutput *outputs) {
  const NpucEntry *entry = instance->entry;
  const void *base = entry->model->weights;
  if (buffer->space == ARTIFACT_ARENA)
    base = instance->arenas[buffer->index];
  else if (buffer->space == ARTIFACT_OUTPUT)
    base = outputs[buffer->index].data;
  else if (buffer->space == ARTIFACT_INPUT && inputs[buffer->index].data)
    base = inputs[buffer->index].data;
  else if (buffer->space == ARTIFACT_INPUT)
    base = entry->inputs[buffer->index].default_value;
  // Even an empty tensor reaches a kernel as a valid address.
  return base ? (char *)base + buffer->offset : instance->memory;
}

// The workers would spin for as long as the NPU takes.
static NpucError *launch_stream(NpucInstance *instance, size_t step) {
  thread_pool_set_active(instance->pool, false);
  NpucError *error = npu_device_run(instance->npu, step, instance->arguments,
                                    (NpuRunOptions){instance->profiling, instance->dump_directory});
  thread_pool_set_active(instance->pool, true);
  public_counters_add(&instance->counters, npu_device_step_counters(instance->npu, step));
  return error;
}

static NpucError *launch_steps(NpucInstance *instance, const NpucInput *inputs,
                               const NpucOutput *outputs) {
  const NpucEntry *entry = instance->entry;
  const ArtifactHost *host = thread_pool_host(instance->pool);
  thread_pool_set_active(instance->pool, true);
  uint64_t run_start = instance->profiling ? clock_nanoseconds() : 0;
  uint64_t step_start = 0;
  NpucError *error = NULL;
  if (instance->npu)
    instance->counters = (NpucCounters){0};
  for (size_t i = 0; !error && i < entry->step_count; i++) {
    const Step *step = &entry->steps[i];
    for (size_t j = 0; j < step->argument_count; j++)
      instance->arguments[j] = resolve(instance, &step->arguments[j], inputs, outputs);
    if (step->stream)
      error = launch_stream(instance, i);
    else
      step->function(host, instance->arguments);
    if (instance->profiling) {
      uint64_t step_end = clock_nanoseconds() - run_start;
      instance->times[i] = (NpucStepTime){step_start, step_end - step_start};
      step_start = step_end;
    }
  }
  thread_pool_set_active(instance->pool, false);
  instance->has_counters = !error && instance->npu;
  instance->dump_directory = NULL;
  return error;
}

static NpucError *launch_on_gpu(NpucInstance *instance, const NpucInput *inputs,
                                const NpucOutput *outputs) {
  GpuTimes times = {.steps = instance->profiling ? instance->times : NULL};
  NpucError *error = gpu_session_run(instance->gpu, inputs, outputs, &times);
  instance->device_ns = error ? 0 : times.total_ns;
  return error;
}

static uint64_t arena_word(const NpucInstance *instance, uint64_t offset) {
  uint64_t word;
  const char *words = instance->gpu ? gpu_session_words(instance->gpu) : instance->arenas[0];
  memcpy(&word, words + offset, sizeof word);
  return word;
}

static NpucError *first_failed_check(const NpucInstance *instance) {
  const NpucEntry *entry = instance->entry;
  for (size_t i = 0; i < entry->check_count; i++) {
    uint64_t status = arena_word(instance, entry->checks[i].offset);
    if (status)
      return error_new(ARTIFACT_CHECK_FORMAT, entry->checks[i].message,
                       artifact_value_at_fault(status));
  }
  return NULL;
}

static NpucError *shrink_output(NpucInstance *instance, size_t index, NpucOutput output) {
  const Port *port = &instance->entry->outputs[index];
  const NpucTensorInfo *info = &port->info;
  int64_t *shape = instance->shapes + (index * MAX_RANK);
  for (size_t d = 0; d < info->rank; d++) {
    bool is_bounded = (info->bounded_dimensions >> d) & 1;
    shape[d] = is_bounded ? (int64_t)arena_word(instance, (uint64_t)port->size_offsets[d])
                          : info->shape[d];
    if (shape[d] < 0 || shape[d] > info->shape[d])
      return error_new("dimension %zu of output '%s' has the size %" PRId64
                       ", and room for %" PRId64,
                       d, info->name, shape[d], info->shape[d]);
  }
  array_compact(output.data, (size_t)element_type_bytes(info->type), info->shape, shape,
                info->rank);
  return NULL;
}

static NpucError *run_here(NpucInstance *instance, const NpucInput *inputs,
                           const NpucOutput *outputs) {
  NpucError *error = instance->gpu ? launch_on_gpu(instance, inputs, outputs)
                                   : launch_steps(instance, inputs, outputs);
  instance->has_times = !error && instance->profiling;
  if (!error)
    error = first_failed_check(instance);
  for (size_t i = 0; !error && i < instance->entry->output_count; i++)
    error = shrink_output(instance, i, outputs[i]);
  instance->has_shapes = !error;
  return error;
}

// `runs` is 0 for one run without a warm-up.
static NpucError *run_delegated(NpucInstance *instance, const NpucInput *inputs,
                                const NpucOutput *outputs, size_t runs) {
  const NpucEntry *entry = instance->entry;
  Job job = {&(JobSubject){entry, inputs, outputs, NULL}, 1, instance->job_options};
  job.options.runs = runs;
  job.options.warm_up = runs > 0;
  job.options.timeline = instance->profiling;
  job.options.dump_directory = instance->dump_directory;
  instance->dump_directory = NULL;
  arena_free(&instance->latest);
  JobResult *result = &instance->result;
  Delegate *delegate = entry->model->delegate;
  NpucError *error = delegate->run(delegate, &instance->latest, job, result);
  if (error)
    *result = (JobResult){0};
  instance->has_shapes = !error;
  instance->has_times = !error && instance->profiling;
  instance->has_counters = result->has_counters;
  instance->counters = result->counters;
  instance->device_ns = (uint64_t)(result->device_times.median_ms * 1e6);
  for (size_t i = 0; i < result->step_count; i++)
    instance->times[i] = result->steps[i].last;
  for (size_t i = 0; i < result->output_count; i++)
    memcpy(instance->shapes + (i * MAX_RANK), result->shapes[i].dims, MAX_RANK * sizeof(int64_t));
  return error;
}

static NpucError *check_call(const NpucEntry *entry, const NpucInput *inputs, size_t input_count,
                             const NpucOutput *outputs, size_t output_count) {
  if (input_count != entry->input_count || output_count != entry->output_count)
    return error_new("'%s' has %zu inputs and %zu outputs, but was given %zu and %zu", entry->name,
                     entry->input_count, entry->output_count, input_count, output_count);
  if ((input_count && !inputs) || (output_count && !outputs))
    return error_new("the array of inputs or of outputs is NULL");
  return entry_check_buffers(entry, inputs, outputs);
}

NpucError *npuc_instance_check_linked(const NpucInstance *instance,
                                      const NpucLinkedArtifact *artifact, size_t entry_index) {
  if (!instance)
    return error_new("the instance is NULL");
  const NpucEntry *entry = instance->entry;
  if (!artifact || entry->model->linked != artifact)
    return error_new("the instance is of another model");
  return entry == npuc_model_entry(entry->model, entry_index)
             ? NULL
             : error_new("the instance is of another entry point, '%s'", entry->name);
}

static NpucError *run_alone(NpucInstance *instance, const NpucInput *inputs,
                            const NpucOutput *outputs, size_t delegated_runs) {
  if (atomic_exchange(&instance->running, true))
    return error_new("the instance is already running; give each thread an instance of its own");
  NpucError *error = instance->entry->model->delegate
                         ? run_delegated(instance, inputs, outputs, delegated_runs)
                         : run_here(instance, inputs, outputs);
  atomic_store(&instance->running, false);
  return error;
}

NpucError *npuc_instance_run(NpucInstance *instance, const NpucInput *inputs, size_t input_count,
                             const NpucOutput *outputs, size_t output_count) {
  NpucError *error = check_call(instance->entry, inputs, input_count, outputs, output_count);
  return error ? error : run_alone(instance, inputs, outputs, 0);
}

static const NpucTimes *public_times(Arena *arena, const JobResult *result, bool has_steps) {
  double *step_ms = has_steps ? ARENA_NEW(arena, double, result->step_count) : NULL;
  for (size_t i = 0; has_steps && i < result->step_count; i++)
    step_ms[i] = result->steps[i].times.median_ms;
  NpucTimes times = {result->times.min_ms, result->times.median_ms, result->times.max_ms, step_ms,
                     result->is_emulated};
  return arena_copy(arena, &times, 1, sizeof times);
}

NpucError *npuc_instance_bench(NpucInstance *instance, const NpucInput *inputs, size_t input_count,
                               const NpucOutput *outputs, size_t output_count, size_t runs,
                               const NpucTimes **times) {
  *times = NULL;
  if (!runs)
    return error_new("a benchmark needs at least one run");
  NpucError *error = check_call(instance->entry, inputs, input_count, outputs, output_count);
  if (error)
    return error;
  if (instance->entry->model->delegate) {
    error = run_alone(instance, inputs, outputs, runs);
  } else {
    Job job = {&(JobSubject){instance->entry, inputs, outputs, NULL},
               1,
               {.runs = runs, .warm_up = true, .profile = instance->profiling}};
    arena_free(&instance->latest);
    error = job_measure(&instance->latest, &job, &instance, &instance->result);
  }
  if (!error)
    *times = public_times(&instance->latest, &instance->result, instance->profiling);
  return error;
}

void instance_parallel_for(NpucInstance *instance, ArtifactTaskFunction *task, void *closure,
                           int64_t count) {
  if (!instance->pool)
    return;
  const ArtifactHost *host = thread_pool_host(instance->pool);
  thread_pool_set_active(instance->pool, true);
  host->parallel_for(host, task, closure, count);
  thread_pool_set_active(instance->pool, false);
}

const int64_t *npuc_instance_output_shape(const NpucInstance *instance, size_t index) {
  bool available = instance->has_shapes && index < instance->entry->output_count;
  return available ? instance->shapes + (index * MAX_RANK) : NULL;
}

void npuc_instance_set_profiling(NpucInstance *instance, bool enabled) {
  instance->profiling = enabled;
}

const NpucStepTime *npuc_instance_step_time(const NpucInstance *instance, size_t index) {
  bool available = instance->has_times && index < instance->entry->step_count;
  return available ? &instance->times[index] : NULL;
}

const char *npuc_instance_device_name(const NpucInstance *instance) {
  return instance->gpu ? gpu_session_device_name(instance->gpu) : instance->device_name;
}

uint64_t npuc_instance_device_time_ns(const NpucInstance *instance) { return instance->device_ns; }

const NpucCounters *npuc_instance_counters(const NpucInstance *instance) {
  return instance->has_counters ? &instance->counters : NULL;
}

const NpucCounters *npuc_instance_step_counters(const NpucInstance *instance, size_t index) {
  bool available = instance->has_counters && index < instance->entry->step_count;
  if (available && !instance->npu)
    return &instance->result.steps[index].counters;
  return available ? npu_device_step_counters(instance->npu, index) : NULL;
}

const NpucCounters *npuc_instance_layer_counters(const NpucInstance *instance, size_t index) {
  bool available = instance->has_counters && index < instance->entry->layer_count;
  if (available && !instance->npu)
    return &instance->result.layers[index];
  return available ? npu_device_layer_counters(instance->npu, index) : NULL;
}

const NpucInstructionTimes *npuc_instance_instruction_times(const NpucInstance *instance,
                                                            size_t index, size_t *count) {
  *count = 0;
  bool available = instance->has_counters && index < instance->entry->step_count;
  if (available && !instance->npu) {
    *count = instance->result.steps[index].instruction_count;
    return *count ? instance->result.steps[index].instructions : NULL;
  }
  return available ? npu_device_times(instance->npu, index, count) : NULL;
}

void npuc_instance_dump_streams(NpucInstance *instance, const char *directory) {
  instance->dump_directory = arena_printf(&instance->arena, "%s", directory);
}
