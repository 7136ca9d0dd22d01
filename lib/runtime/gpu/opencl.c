// The OpenCL backend. Each call has a kernel object of its own, whose buffers are set once.
#include "runtime/gpu/backend.h"
#include "runtime/gpu/opencl_api.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

typedef struct {
  const OpenCl *api;
  ClPlatform platform;
  ClDevice id;
  uint64_t float_abilities;
  const char *version; // of OpenCL, and then the vendor's own words
} Handle;

typedef struct {
  const OpenCl *api;
  ClDevice id;
  ClContext context;
  ClProgram program;
  ClMemory weights;
} Device;

typedef struct {
  ClEvent first, last; // `last` is NULL when the first launch is also the last
} Events;

typedef struct {
  const OpenCl *api;
  const Device *device;
  const GpuPlan *plan;
  ClQueue commands;
  ClMemory *memories, *pinned; // for each buffer
  ClKernel *kernels;           // for each call
  Events *events;              // for each step
} Queue;

//===--- Finding devices ---===//

static NpucError *query(const Handle *handle, uint32_t key, size_t bytes, void *value) {
  return OPENCL_CALL(handle->api, clGetDeviceInfo, handle->id, key, bytes, value, NULL);
}

static char *trimmed(char *text) {
  for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
    text[--length] = '\0';
  return text + strspn(text, " \n");
}

static NpucError *read_text(Arena *arena, const Handle *handle, uint32_t key, const char **text) {
  size_t bytes = 0;
  NpucError *error = OPENCL_CALL(handle->api, clGetDeviceInfo, handle->id, key, 0, NULL, &bytes);
  if (error)
    return error;
  char *answer = ARENA_NEW(arena, char, bytes + 1);
  error = query(handle, key, bytes, answer);
  *text = trimmed(answer);
  return error;
}

static NpucError *read_thread_limits(Arena *arena, const Handle *handle, GpuInfo *info) {
  uint32_t axes = 0;
  NpucError *error = query(handle, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, sizeof axes, &axes);
  if (error)
    return error;
  size_t *sizes = ARENA_NEW(arena, size_t, axes);
  error = query(handle, CL_DEVICE_MAX_WORK_ITEM_SIZES, axes * sizeof *sizes, sizes);
  for (uint32_t i = 0; i < 3; i++) {
    info->threads[i] = i < axes ? sizes[i] : 1;
    info->blocks[i] = UINT64_MAX;
  }
  return error;
}

static NpucError *describe_device(Arena *arena, Handle *handle, GpuInfo *info) {
  uint64_t type = 0;
  size_t threads = 0;
  const struct {
    uint32_t key;
    size_t bytes;
    void *value;
  } numbers[] = {
      {CL_DEVICE_TYPE, sizeof type, &type},
      {CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof threads, &threads},
      {CL_DEVICE_LOCAL_MEM_SIZE, sizeof(uint64_t), &info->shared_bytes},
      {CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(uint64_t), &info->memory_bytes},
      {CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(uint64_t), &info->largest_buffer_bytes},
      {CL_DEVICE_SINGLE_FP_CONFIG, sizeof(uint64_t), &handle->float_abilities},
  };
  NpucError *error = read_text(arena, handle, CL_DEVICE_NAME, &info->name);
  if (!error)
    error = read_text(arena, handle, CL_DEVICE_VERSION, &handle->version);
  for (int i = 0; !error && i < COUNT_OF(numbers); i++)
    error = query(handle, numbers[i].key, numbers[i].bytes, numbers[i].value);
  info->is_gpu = type & CL_DEVICE_TYPE_GPU;
  info->threads_per_block = threads;
  info->handle = handle;
  return error ? error : read_thread_limits(arena, handle, info);
}

static NpucError *add_platform(Arena *arena, const OpenCl *api, ClPlatform platform,
                               GpuInfoList *devices) {
  uint32_t count = 0;
  int32_t status = api->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
  if (status || !count)
    return status == CL_DEVICE_NOT_FOUND ? NULL : opencl_error("clGetDeviceIDs", status);
  ClDevice *ids = ARENA_NEW(arena, ClDevice, count);
  NpucError *error =
      OPENCL_CALL(api, clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, ids, NULL);
  for (uint32_t i = 0; !error && i < count; i++) {
    Handle *handle = ARENA_NEW(arena, Handle, 1);
    *handle = (Handle){.api = api, .platform = platform, .id = ids[i]};
    GpuInfo info = {0};
    error = describe_device(arena, handle, &info);
    if (!error)
      VEC_PUSH(arena, devices, info);
  }
  return error;
}

static NpucError *search_platforms(Arena *arena, GpuInfoList *devices) {
  OpenCl *api = ARENA_NEW(arena, OpenCl, 1);
  NpucError *error = opencl_load(api);
  if (error)
    return error;
  uint32_t count = 0;
  int32_t status = api->clGetPlatformIDs(0, NULL, &count);
  if (status || !count)
    return status == CL_PLATFORM_NOT_FOUND_KHR ? NULL : opencl_error("clGetPlatformIDs", status);
  ClPlatform *platforms = ARENA_NEW(arena, ClPlatform, count);
  error = OPENCL_CALL(api, clGetPlatformIDs, count, platforms, NULL);
  if (error)
    return error;
  // One vendor's broken driver must not hide another's devices.
  for (uint32_t i = 0; i < count; i++) {
    NpucError *failure = add_platform(arena, api, platforms[i], devices);
    if (error)
      npuc_error_free(failure);
    else
      error = failure;
  }
  if (!devices->count)
    return error;
  npuc_error_free(error);
  return NULL;
}

// Drivers set themselves up in the first search, and PoCL crashes if a second overlaps it.
static NpucError *find_devices(Arena *arena, GpuInfoList *devices) {
  static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&process_lock);
  NpucError *error = search_platforms(arena, devices);
  pthread_mutex_unlock(&process_lock);
  return error;
}

//===--- Code and weights ---===//

// Empty when the driver does not give it.
static const char *build_log(Arena *arena, const Device *device) {
  size_t bytes = 0;
  if (device->api->clGetProgramBuildInfo(device->program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL,
                                         &bytes))
    return "";
  char *log = ARENA_NEW(arena, char, bytes + 1);
  return device->api->clGetProgramBuildInfo(device->program, device->id, CL_PROGRAM_BUILD_LOG,
                                            bytes, log, NULL)
             ? ""
             : trimmed(log);
}

// PoCL 3.1 miscompiles some kernels that have a barrier, and a loop under a condition that it knows
// to be the same for all threads. So it is not told that a block's number is.
static const char pocl_preamble[] =
    "#undef get_group_id\n"
    "#define get_group_id(axis) (get_global_id(axis) / get_local_size(axis))\n"
    "#line 1\n";

static NpucError *build(Arena *arena, Device *device, const Handle *handle, const char *source) {
  const char *sources[] = {pocl_preamble, source};
  uint32_t first = strcasestr(handle->version, "pocl") ? 0 : 1;
  int32_t status;
  device->program = device->api->clCreateProgramWithSource(device->context, 2 - first,
                                                           sources + first, NULL, &status);
  if (status)
    return opencl_error("clCreateProgramWithSource", status);
  // Some drivers print their warnings.
  const char *options = handle->float_abilities & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                            ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                            : "-cl-std=CL1.2 -w";
  status = device->api->clBuildProgram(device->program, 1, &device->id, options, NULL, NULL);
  if (status == CL_BUILD_PROGRAM_FAILURE)
    return error_new("the driver cannot build the kernels; its log is:\n%s",
                     build_log(arena, device));
  return opencl_error("clBuildProgram", status);
}

static NpucError *create_buffer(const Device *device, uint64_t flags, size_t bytes,
                                const void *contents, ClMemory *memory) {
  int32_t status;
  *memory = device->api->clCreateBuffer(device->context, flags, bytes, (void *)contents, &status);
  return opencl_error("clCreateBuffer", status);
}

static NpucError *device_open(Arena *arena, const GpuInfo *info, const NpucModel *model,
                              void **opened) {
  const Handle *handle = info->handle;
  Device *device = *opened = ARENA_NEW(arena, Device, 1);
  *device = (Device){.api = handle->api, .id = handle->id};
  const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)handle->platform, 0};
  int32_t status;
  device->context = device->api->clCreateContext(properties, 1, &device->id, NULL, NULL, &status);
  NpucError *error = opencl_error("clCreateContext", status);
  if (!error && *model->gpu->code)
    error = build(arena, device, handle, model->gpu->code);
  if (error)
    return error;
  // Even an empty tensor reaches a kernel as a valid buffer.
  size_t bytes = model->weight_bytes;
  error = bytes ? create_buffer(device, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes,
                                model->weights, &device->weights)
                : create_buffer(device, CL_MEM_READ_ONLY, 1, NULL, &device->weights);
  return error_wrap(error, "cannot allocate %zu bytes for the weights", bytes);
}

// Nothing can be done about a failed release.
static void device_close(void *opened) {
  const Device *device = opened;
  if (device->weights)
    device->api->clReleaseMemObject(device->weights);
  if (device->program)
    device->api->clReleaseProgram(device->program);
  if (device->context)
    device->api->clReleaseContext(device->context);
}

//===--- Queues ---===//

// Drivers pin the memory that they allocate for mapping, and copy to and from it directly.
static NpucError *allocate(Queue *queue, size_t index) {
  GpuBuffer *buffer = &queue->plan->buffers[index];
  NpucError *error =
      create_buffer(queue->device, CL_MEM_READ_WRITE, buffer->bytes, NULL, &queue->memories[index]);
  if (error || !buffer->staged_bytes)
    return error;
  error = create_buffer(queue->device, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                        buffer->staged_bytes, NULL, &queue->pinned[index]);
  if (error)
    return error;
  int32_t status;
  buffer->staging = queue->api->clEnqueueMapBuffer(queue->commands, queue->pinned[index], true,
                                                   CL_MAP_READ | CL_MAP_WRITE, 0,
                                                   buffer->staged_bytes, 0, NULL, NULL, &status);
  return opencl_error("clEnqueueMapBuffer", status);
}

static NpucError *prepare(Queue *queue, size_t index) {
  const OpenCl *api = queue->api;
  const GpuCall *call = &queue->plan->calls[index];
  int32_t status;
  ClKernel kernel = api->clCreateKernel(queue->device->program, call->dispatch->function, &status);
  if (status)
    return error_wrap(opencl_error("clCreateKernel", status), "%s", call->dispatch->function);
  queue->kernels[index] = kernel;
  size_t most_threads = 0;
  NpucError *error =
      OPENCL_CALL(api, clGetKernelWorkGroupInfo, kernel, queue->device->id,
                  CL_KERNEL_WORK_GROUP_SIZE, sizeof most_threads, &most_threads, NULL);
  if (!error && dispatch_threads(call->dispatch) > most_threads)
    return gpu_too_many_threads(call, most_threads);
  for (uint32_t i = 0; !error && i < call->dispatch->buffer_count; i++) {
    GpuPlace place = call->places[i];
    ClMemory memory =
        place.buffer == GPU_WEIGHTS ? queue->device->weights : queue->memories[place.buffer];
    error =
        OPENCL_CALL(api, clSetKernelArg, kernel, 2 * i, sizeof(ClMemory), (const void *)&memory);
    if (!error)
      error =
          OPENCL_CALL(api, clSetKernelArg, kernel, (2 * i) + 1, sizeof place.offset, &place.offset);
  }
  return error;
}

static NpucError *queue_open(Arena *arena, void *opened_device, const GpuPlan *plan,
                             void **opened) {
  const Device *device = opened_device;
  Queue *queue = *opened = ARENA_NEW(arena, Queue, 1);
  *queue = (Queue){.api = device->api, .device = device, .plan = plan};
  queue->memories = ARENA_NEW(arena, ClMemory, plan->buffer_count);
  queue->pinned = ARENA_NEW(arena, ClMemory, plan->buffer_count);
  queue->kernels = ARENA_NEW(arena, ClKernel, plan->call_count);
  queue->events = ARENA_NEW(arena, Events, plan->entry->step_count);
  int32_t status;
  queue->commands = queue->api->clCreateCommandQueue(device->context, device->id,
                                                     CL_QUEUE_PROFILING_ENABLE, &status);
  NpucError *error = opencl_error("clCreateCommandQueue", status);
  for (size_t i = 0; !error && i < plan->buffer_count; i++)
    error = error_wrap(allocate(queue, i), "cannot allocate %zu bytes for %s",
                       plan->buffers[i].bytes, plan->buffers[i].purpose);
  for (size_t i = 0; !error && i < plan->call_count; i++)
    error = prepare(queue, i);
  return error;
}

static void queue_close(void *opened) {
  const Queue *queue = opened;
  const OpenCl *api = queue->api;
  const GpuPlan *plan = queue->plan;
  if (!queue->commands)
    return;
  for (size_t i = 0; i < plan->buffer_count; i++)
    if (plan->buffers[i].staging)
      api->clEnqueueUnmapMemObject(queue->commands, queue->pinned[i], plan->buffers[i].staging, 0,
                                   NULL, NULL);
  api->clFinish(queue->commands);
  for (size_t i = 0; i < plan->call_count && queue->kernels[i]; i++)
    api->clReleaseKernel(queue->kernels[i]);
  for (size_t i = 0; i < plan->buffer_count; i++) {
    if (queue->pinned[i])
      api->clReleaseMemObject(queue->pinned[i]);
    if (queue->memories[i])
      api->clReleaseMemObject(queue->memories[i]);
  }
  api->clReleaseCommandQueue(queue->commands);
}

//===--- Running ---===//

static NpucError *enqueue_copies(const Queue *queue, GpuCopy direction) {
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < queue->plan->buffer_count; i++) {
    const GpuBuffer *buffer = &queue->plan->buffers[i];
    if (buffer->copy == direction && direction == GPU_COPY_IN)
      error = OPENCL_CALL(queue->api, clEnqueueWriteBuffer, queue->commands, queue->memories[i],
                          false, 0, buffer->staged_bytes, buffer->staging, 0, NULL, NULL);
    else if (buffer->copy == direction)
      error = OPENCL_CALL(queue->api, clEnqueueReadBuffer, queue->commands, queue->memories[i],
                          false, 0, buffer->staged_bytes, buffer->staging, 0, NULL, NULL);
  }
  return error;
}

// `event` may be NULL.
static NpucError *enqueue_launch(const Queue *queue, const GpuLaunch *launch, ClEvent *event) {
  const GpuCall *call = &queue->plan->calls[launch->call];
  const Dispatch *dispatch = call->dispatch;
  ClKernel kernel = queue->kernels[launch->call];
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < dispatch->counter_count; i++)
    error = OPENCL_CALL(queue->api, clSetKernelArg, kernel,
                        (uint32_t)((2 * dispatch->buffer_count) + i), sizeof(int64_t),
                        &launch->counters[i]);
  size_t global[3], local[3];
  for (int i = 0; i < 3; i++) {
    local[i] = dispatch->threads[i];
    global[i] = dispatch->threads[i] * dispatch->blocks[i];
  }
  if (!error)
    error = OPENCL_CALL(queue->api, clEnqueueNDRangeKernel, queue->commands, kernel, 3, NULL,
                        global, local, 0, NULL, event);
  return error_wrap(error, "cannot launch the kernel of '%s'", call->nodes);
}

// Events cost time, so without a profile only the first and the last step have them.
static NpucError *enqueue_steps(const Queue *queue, bool is_profiled) {
  const GpuPlan *plan = queue->plan;
  uint64_t launched = 0;
  for (size_t step = 0; step < plan->entry->step_count; step++) {
    Events *events = &queue->events[step];
    for (GpuLaunch launch = {0}; gpu_next_launch(plan, step, &launch); launched++) {
      bool is_timed = is_profiled ? launch.is_first || launch.is_last
                                  : !launched || launched + 1 == plan->launch_count;
      ClEvent *event = events->first ? &events->last : &events->first;
      NpucError *error = enqueue_launch(queue, &launch, is_timed ? event : NULL);
      if (error)
        return error;
    }
  }
  return NULL;
}

// clFinish need not report a kernel that has faulted, but waiting for its event does.
static NpucError *read_event(const Queue *queue, ClEvent event, uint32_t key, uint64_t *time) {
  NpucError *error = OPENCL_CALL(queue->api, clWaitForEvents, 1, &event);
  return error ? error
               : OPENCL_CALL(queue->api, clGetEventProfilingInfo, event, key, sizeof *time, time,
                             NULL);
}

static uint64_t time_between(uint64_t start, uint64_t end) { return end > start ? end - start : 0; }

static NpucError *read_times(const Queue *queue, GpuTimes *times) {
  uint64_t origin = 0, end = 0;
  bool has_origin = false;
  for (size_t step = 0; step < queue->plan->entry->step_count; step++) {
    Events events = queue->events[step];
    uint64_t start = end;
    if (events.first) {
      NpucError *error = read_event(queue, events.first, CL_PROFILING_COMMAND_START, &start);
      if (!error)
        error = read_event(queue, events.last ? events.last : events.first,
                           CL_PROFILING_COMMAND_END, &end);
      if (error)
        return error;
      origin = has_origin ? origin : start;
      has_origin = true;
    }
    if (times->steps)
      times->steps[step] = (NpucStepTime){time_between(origin, start), time_between(start, end)};
  }
  times->total_ns = time_between(origin, end);
  return NULL;
}

static void release_events(const Queue *queue) {
  for (size_t step = 0; step < queue->plan->entry->step_count; step++) {
    Events *events = &queue->events[step];
    if (events->first)
      queue->api->clReleaseEvent(events->first);
    if (events->last)
      queue->api->clReleaseEvent(events->last);
    *events = (Events){0};
  }
}

static NpucError *queue_run(void *opened, GpuTimes *times) {
  const Queue *queue = opened;
  NpucError *error = enqueue_copies(queue, GPU_COPY_IN);
  if (!error)
    error = enqueue_steps(queue, times->steps != NULL);
  if (!error)
    error = enqueue_copies(queue, GPU_COPY_OUT);
  int32_t status = queue->api->clFinish(queue->commands);
  if (!error)
    error = opencl_error("clFinish", status);
  if (!error)
    error = read_times(queue, times);
  release_events(queue);
  return error;
}

const GpuBackend opencl_backend = {"OpenCL",   find_devices, device_open, device_close,
                                   queue_open, queue_run,    queue_close};
