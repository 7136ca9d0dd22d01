// The CUDA backend. It shares each device's primary context with the rest of the process, and
// leaves the calling thread's current context as it was. A run replays a graph of all its launches.
#include "runtime/gpu/backend.h"
#include "runtime/gpu/cuda_api.h"

#include <string.h>

enum {
  NAME_BYTES = 256,
  LOG_BYTES = 16384,
  PLAIN_SHARED_BYTES = 48 << 10, // a function must ask for more
  MOST_GRAPH_NODES = 1 << 15,    // each takes kilobytes of the device's memory
};

typedef struct {
  const Cuda *api;
  int id;
} Handle;

typedef struct {
  const Cuda *api;
  int id;
  CuContext context;
  CuModule module;
  CuAddress weights;
} Device;

typedef struct {
  const Cuda *api;
  const Device *device;
  const GpuPlan *plan;
  CuStream stream;
  CuAddress *memories; // for each buffer
  CuKernelNode *nodes; // for each call
  CuEvent *events;     // before each step, and after the last
  CuExecutable graph;  // NULL when there are no launches, or too many
} Queue;

// Consumes both.
static NpucError *first_error(NpucError *earlier, NpucError *later) {
  if (!earlier)
    return later;
  npuc_error_free(later);
  return earlier;
}

static NpucError *enter(const Device *device) {
  return CUDA_CALL(device->api, cuCtxPushCurrent_v2, device->context);
}

static NpucError *leave(const Device *device, NpucError *error) {
  CuContext left;
  return first_error(error, CUDA_CALL(device->api, cuCtxPopCurrent_v2, &left));
}

//===--- Finding devices ---===//

static NpucError *describe_device(Arena *arena, const Cuda *api, int ordinal, GpuInfo *info) {
  Handle *handle = ARENA_NEW(arena, Handle, 1);
  handle->api = api;
  char *name = ARENA_NEW(arena, char, NAME_BYTES + 1);
  *info = (GpuInfo){.name = name,
                    .is_gpu = true,
                    .memory_bytes = UINT64_MAX,
                    .largest_buffer_bytes = UINT64_MAX,
                    .handle = handle};
  uint64_t major = 0, minor = 0;
  const struct {
    unsigned key;
    uint64_t *value;
  } numbers[] = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->threads_per_block},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, &info->threads[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, &info->threads[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, &info->threads[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &info->blocks[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &info->blocks[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &info->blocks[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &info->shared_bytes},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
  };
  NpucError *error = CUDA_CALL(api, cuDeviceGet, &handle->id, ordinal);
  if (!error)
    error = CUDA_CALL(api, cuDeviceGetName, name, NAME_BYTES, handle->id);
  for (int i = 0; !error && i < COUNT_OF(numbers); i++) {
    int value = 0;
    error = CUDA_CALL(api, cuDeviceGetAttribute, &value, numbers[i].key, handle->id);
    *numbers[i].value = (uint64_t)value;
  }
  info->compute_capability = (10 * major) + minor;
  return error;
}

static NpucError *find_devices(Arena *arena, GpuInfoList *devices) {
  Cuda *api = ARENA_NEW(arena, Cuda, 1);
  NpucError *error = cuda_load(api);
  if (error)
    return error;
  unsigned status = api->cuInit(0);
  if (status)
    return status == CUDA_ERROR_NO_DEVICE ? NULL : cuda_error(api, "cuInit", status);
  int count = 0;
  error = CUDA_CALL(api, cuDeviceGetCount, &count);
  for (int i = 0; !error && i < count; i++) {
    GpuInfo info;
    error = describe_device(arena, api, i, &info);
    VEC_PUSH(arena, devices, info);
  }
  return error;
}

//===--- Code and weights ---===//

static NpucError *driver_too_old(const Cuda *api, const char *ptx) {
  static const char directive[] = ".version ";
  const char *version = strstr(ptx, directive);
  version = version ? version + strlen(directive) : "";
  int driver = 0;
  NpucError *error = CUDA_CALL(api, cuDriverGetVersion, &driver);
  return error ? error
               : error_new("the driver, which is for CUDA %d.%d, is too old for the artifact's PTX "
                           "%.*s; install a newer one",
                           driver / 1000, driver % 1000 / 10, (int)strspn(version, "0123456789."),
                           version);
}

static NpucError *load_module(Arena *arena, Device *device, const char *ptx) {
  char *log = ARENA_NEW(arena, char, LOG_BYTES + 1);
  unsigned options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a number in place of a pointer.
  void *values[] = {log, (void *)(uintptr_t)LOG_BYTES};
  unsigned status =
      device->api->cuModuleLoadDataEx(&device->module, ptx, COUNT_OF(options), options, values);
  if (!status)
    return NULL;
  if (status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    return driver_too_old(device->api, ptx);
  NpucError *cause = cuda_error(device->api, "cuModuleLoadDataEx", status);
  NpucError *error = error_new("the driver cannot build the kernels: %s%s%s",
                               npuc_error_message(cause), *log ? "; its log is:\n" : "", log);
  npuc_error_free(cause);
  return error;
}

static NpucError *allocate(const Cuda *api, size_t bytes, const char *purpose, CuAddress *memory) {
  unsigned status = api->cuMemAlloc_v2(memory, bytes);
  size_t available = 0, total = 0;
  if (status == CUDA_ERROR_OUT_OF_MEMORY && !api->cuMemGetInfo_v2(&available, &total))
    return error_new("the device has too little memory: %zu bytes are needed for %s, and %zu of "
                     "%zu are free",
                     bytes, purpose, available, total);
  return error_wrap(cuda_error(api, "cuMemAlloc", status), "cannot allocate %zu bytes for %s",
                    bytes, purpose);
}

// On a stream of its own, since the default stream waits for the process's other work.
static NpucError *upload_weights(Device *device, const NpucModel *model) {
  const Cuda *api = device->api;
  CuStream stream = NULL;
  NpucError *error = allocate(api, model->weight_bytes, "the weights", &device->weights);
  if (!error)
    error = CUDA_CALL(api, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  if (error)
    return error;
  error = CUDA_CALL(api, cuMemcpyHtoDAsync_v2, device->weights, model->weights, model->weight_bytes,
                    stream);
  error = first_error(error, CUDA_CALL(api, cuStreamSynchronize, stream));
  return first_error(error, CUDA_CALL(api, cuStreamDestroy_v2, stream));
}

static NpucError *device_open(Arena *arena, const GpuInfo *info, const NpucModel *model,
                              void **opened) {
  const Handle *handle = info->handle;
  Device *device = *opened = ARENA_NEW(arena, Device, 1);
  *device = (Device){.api = handle->api, .id = handle->id};
  NpucError *error = CUDA_CALL(device->api, cuDevicePrimaryCtxRetain, &device->context, device->id);
  if (!error)
    error = enter(device);
  if (error)
    return error;
  if (*model->gpu->code)
    error = load_module(arena, device, model->gpu->code);
  if (!error && model->weight_bytes)
    error = upload_weights(device, model);
  return leave(device, error);
}

// Nothing can be done about a failed release.
static void device_close(void *opened) {
  const Device *device = opened;
  const Cuda *api = device->api;
  if (!device->context)
    return;
  bool has_entered = !api->cuCtxPushCurrent_v2(device->context);
  if (device->weights)
    api->cuMemFree_v2(device->weights);
  if (device->module)
    api->cuModuleUnload(device->module);
  if (has_entered)
    npuc_error_free(leave(device, NULL));
  api->cuDevicePrimaryCtxRelease_v2(device->id);
}

//===--- Queues ---===//

static NpucError *allocate_buffer(const Queue *queue, size_t index) {
  GpuBuffer *buffer = &queue->plan->buffers[index];
  NpucError *error = allocate(queue->api, buffer->bytes, buffer->purpose, &queue->memories[index]);
  if (error || !buffer->staged_bytes)
    return error;
  return error_wrap(
      CUDA_CALL(queue->api, cuMemAllocHost_v2, &buffer->staging, buffer->staged_bytes),
      "cannot allocate %zu bytes of pinned memory for %s", buffer->staged_bytes, buffer->purpose);
}

static NpucError *find_function(const Queue *queue, const GpuCall *call, CuFunction *function) {
  const Cuda *api = queue->api;
  const Dispatch *dispatch = call->dispatch;
  int most_threads = 0;
  NpucError *error =
      CUDA_CALL(api, cuModuleGetFunction, function, queue->device->module, dispatch->function);
  if (!error)
    error = CUDA_CALL(api, cuFuncGetAttribute, &most_threads,
                      CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, *function);
  if (!error && dispatch_threads(dispatch) > (uint64_t)most_threads)
    return gpu_too_many_threads(call, (uint64_t)most_threads);
  if (!error && dispatch->shared_bytes > PLAIN_SHARED_BYTES)
    error = CUDA_CALL(api, cuFuncSetAttribute, *function,
                      CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)dispatch->shared_bytes);
  return error_wrap(error, "%s", dispatch->function);
}

static NpucError *prepare(Arena *arena, const Queue *queue, size_t index) {
  const GpuCall *call = &queue->plan->calls[index];
  const Dispatch *dispatch = call->dispatch;
  CuKernelNode *node = &queue->nodes[index];
  for (int i = 0; i < 3; i++) {
    node->blocks[i] = (unsigned)dispatch->blocks[i];
    node->threads[i] = (unsigned)dispatch->threads[i];
  }
  node->shared_bytes = (unsigned)dispatch->shared_bytes;
  node->parameters = ARENA_NEW(arena, void *, dispatch->buffer_count + dispatch->counter_count);
  CuAddress *addresses = ARENA_NEW(arena, CuAddress, dispatch->buffer_count);
  for (size_t i = 0; i < dispatch->buffer_count; i++) {
    GpuPlace place = call->places[i];
    addresses[i] = place.offset + (place.buffer == GPU_WEIGHTS ? queue->device->weights
                                                               : queue->memories[place.buffer]);
    node->parameters[i] = &addresses[i];
  }
  return find_function(queue, call, &node->function);
}

// The driver copies the parameters, so one node serves all launches of a call.
static const CuKernelNode *node_of(const Queue *queue, const GpuLaunch *launch) {
  const Dispatch *dispatch = queue->plan->calls[launch->call].dispatch;
  const CuKernelNode *node = &queue->nodes[launch->call];
  for (size_t i = 0; i < dispatch->counter_count; i++)
    node->parameters[dispatch->buffer_count + i] = (void *)&launch->counters[i];
  return node;
}

// A chain, since steps share the arena. Capturing a stream would do the same, but fails when
// another thread synchronises the context meanwhile.
static NpucError *build_graph(Queue *queue) {
  const Cuda *api = queue->api;
  CuGraph graph = NULL;
  NpucError *error = CUDA_CALL(api, cuGraphCreate, &graph, 0);
  if (error)
    return error;
  CuNode latest = NULL;
  for (size_t step = 0; step < queue->plan->entry->step_count; step++)
    for (GpuLaunch launch = {0}; !error && gpu_next_launch(queue->plan, step, &launch);) {
      CuNode previous = latest;
      error = CUDA_CALL(api, cuGraphAddKernelNode, &latest, graph, previous ? &previous : NULL,
                        previous ? 1 : 0, node_of(queue, &launch));
    }
  if (!error)
    error = CUDA_CALL(api, cuGraphInstantiateWithFlags, &queue->graph, graph, 0);
  return first_error(error, CUDA_CALL(api, cuGraphDestroy, graph));
}

static NpucError *queue_open(Arena *arena, void *opened_device, const GpuPlan *plan,
                             void **opened) {
  const Device *device = opened_device;
  Queue *queue = *opened = ARENA_NEW(arena, Queue, 1);
  *queue = (Queue){.api = device->api, .device = device, .plan = plan};
  queue->memories = ARENA_NEW(arena, CuAddress, plan->buffer_count);
  queue->nodes = ARENA_NEW(arena, CuKernelNode, plan->call_count);
  queue->events = ARENA_NEW(arena, CuEvent, plan->entry->step_count + 1);
  NpucError *error = enter(device);
  if (error)
    return error;
  error = CUDA_CALL(queue->api, cuStreamCreate, &queue->stream, CU_STREAM_NON_BLOCKING);
  for (size_t i = 0; !error && i < plan->buffer_count; i++)
    error = allocate_buffer(queue, i);
  for (size_t i = 0; !error && i < plan->call_count; i++)
    error = prepare(arena, queue, i);
  for (size_t i = 0; !error && i <= plan->entry->step_count; i++)
    error = CUDA_CALL(queue->api, cuEventCreate, &queue->events[i], 0);
  if (!error && plan->launch_count && plan->launch_count <= MOST_GRAPH_NODES)
    error = build_graph(queue);
  return leave(device, error);
}

static void queue_close(void *opened) {
  const Queue *queue = opened;
  const Cuda *api = queue->api;
  const GpuPlan *plan = queue->plan;
  if (!queue->stream)
    return;
  bool has_entered = !api->cuCtxPushCurrent_v2(queue->device->context);
  if (queue->graph)
    api->cuGraphExecDestroy(queue->graph);
  for (size_t i = 0; i <= plan->entry->step_count && queue->events[i]; i++)
    api->cuEventDestroy_v2(queue->events[i]);
  for (size_t i = 0; i < plan->buffer_count; i++) {
    if (plan->buffers[i].staging)
      api->cuMemFreeHost(plan->buffers[i].staging);
    if (queue->memories[i])
      api->cuMemFree_v2(queue->memories[i]);
  }
  api->cuStreamDestroy_v2(queue->stream);
  if (has_entered)
    npuc_error_free(leave(queue->device, NULL));
}

//===--- Running ---===//

static NpucError *enqueue_copies(const Queue *queue, GpuCopy direction) {
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < queue->plan->buffer_count; i++) {
    const GpuBuffer *buffer = &queue->plan->buffers[i];
    if (buffer->copy == direction && direction == GPU_COPY_IN)
      error = CUDA_CALL(queue->api, cuMemcpyHtoDAsync_v2, queue->memories[i], buffer->staging,
                        buffer->staged_bytes, queue->stream);
    else if (buffer->copy == direction)
      error = CUDA_CALL(queue->api, cuMemcpyDtoHAsync_v2, buffer->staging, queue->memories[i],
                        buffer->staged_bytes, queue->stream);
  }
  return error;
}

static NpucError *record(const Queue *queue, size_t event) {
  return CUDA_CALL(queue->api, cuEventRecord, queue->events[event], queue->stream);
}

static NpucError *enqueue_step(const Queue *queue, size_t step) {
  NpucError *error = NULL;
  for (GpuLaunch launch = {0}; !error && gpu_next_launch(queue->plan, step, &launch);) {
    const CuKernelNode *node = node_of(queue, &launch);
    error = CUDA_CALL(queue->api, cuLaunchKernel, node->function, node->blocks[0], node->blocks[1],
                      node->blocks[2], node->threads[0], node->threads[1], node->threads[2],
                      node->shared_bytes, queue->stream, node->parameters, NULL);
  }
  return error_wrap(error, "cannot launch the kernel of '%s'",
                    queue->plan->entry->steps[step].info.nodes);
}

static NpucError *enqueue_steps(const Queue *queue, bool is_profiled) {
  size_t steps = queue->plan->entry->step_count;
  bool replays = queue->graph && !is_profiled;
  NpucError *error = record(queue, 0);
  if (!error && replays)
    error = CUDA_CALL(queue->api, cuGraphLaunch, queue->graph, queue->stream);
  for (size_t step = 0; !error && !replays && step < steps; step++) {
    error = step && is_profiled ? record(queue, step) : NULL;
    if (!error)
      error = enqueue_step(queue, step);
  }
  return error ? error : record(queue, steps);
}

static NpucError *time_until(const Queue *queue, size_t event, uint64_t *nanoseconds) {
  float ms = 0;
  NpucError *error =
      CUDA_CALL(queue->api, cuEventElapsedTime, &ms, queue->events[0], queue->events[event]);
  *nanoseconds = ms > 0 ? (uint64_t)((double)ms * 1e6) : 0;
  return error;
}

static NpucError *read_times(const Queue *queue, GpuTimes *times) {
  size_t steps = queue->plan->entry->step_count;
  NpucError *error = time_until(queue, steps, &times->total_ns);
  uint64_t start = 0, end = 0;
  for (size_t step = 0; !error && times->steps && step < steps; step++, start = end) {
    error = time_until(queue, step + 1, &end);
    times->steps[step] = (NpucStepTime){start, end > start ? end - start : 0};
  }
  return error;
}

static NpucError *queue_run(void *opened, GpuTimes *times) {
  const Queue *queue = opened;
  NpucError *error = enter(queue->device);
  if (error)
    return error;
  error = enqueue_copies(queue, GPU_COPY_IN);
  if (!error)
    error = enqueue_steps(queue, times->steps != NULL);
  if (!error)
    error = enqueue_copies(queue, GPU_COPY_OUT);
  error = first_error(error, CUDA_CALL(queue->api, cuStreamSynchronize, queue->stream));
  if (!error)
    error = read_times(queue, times);
  return leave(queue->device, error);
}

const GpuBackend cuda_backend = {"CUDA",     find_devices, device_open, device_close,
                                 queue_open, queue_run,    queue_close};
