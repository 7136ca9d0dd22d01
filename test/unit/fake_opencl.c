#include "fake_opencl.h"

#include "runtime/gpu/opencl_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(Result, name, ...) Result name(__VA_ARGS__);
OPENCL_FUNCTIONS(DECLARE)

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters): the signatures are OpenCL's.

enum { INVALID_VALUE = -30, PLATFORM_COUNT = 3 };

struct ClPlatformObject {
  const char *name; // of its one device
  uint64_t type;
};

static const struct ClPlatformObject platforms[PLATFORM_COUNT] = {
    {"Fake CPU 2000 ", 1 << 1}, {NULL, 0}, {"Fake \"GPU\"", CL_DEVICE_TYPE_GPU}};

FakeOpenCl fake;
static int64_t last_argument;

void fake_opencl_reset(void) {
  fake = (FakeOpenCl){.threads = 256,
                      .kernel_threads = 256,
                      .shared_bytes = 1 << 15,
                      .memory_bytes = 1 << 30,
                      .largest_buffer_bytes = 1 << 28};
}

static int32_t count_call(const char *function) {
  if (++fake.calls != fake.failing_call)
    return 0;
  fake.failed = function;
  return fake.failure;
}

static void *create(const char *function, size_t bytes, int32_t *status) {
  *status = count_call(function);
  fake.objects += !*status;
  return *status ? NULL : calloc(1, bytes);
}

static int32_t release(void *object) {
  fake.objects--;
  free(object);
  return 0;
}

static int32_t answer(const char *function, const void *value, size_t bytes, size_t room,
                      void *result, size_t *size) {
  int32_t status = count_call(function);
  if (status || (result && room < bytes))
    return status ? status : INVALID_VALUE;
  if (result)
    memcpy(result, value, bytes);
  if (size)
    *size = bytes;
  return 0;
}

#define ANSWER(Type, ...) answer(__func__, &(Type){__VA_ARGS__}, sizeof(Type), room, result, size)
#define QUERY uint32_t key, size_t room, void *result, size_t *size
#define EVENTS uint32_t wait_count, const ClEvent *waits, ClEvent *event

int32_t clGetPlatformIDs(uint32_t room, ClPlatform *result, uint32_t *count) {
  for (uint32_t i = 0; i < room; i++)
    result[i] = (ClPlatform)&platforms[i];
  if (count)
    *count = PLATFORM_COUNT - fake.has_no_gpu;
  return count_call(__func__);
}

int32_t clGetDeviceIDs(ClPlatform platform, uint64_t type, uint32_t room, ClDevice *result,
                       uint32_t *count) {
  if (!platform->name)
    return INVALID_VALUE;
  if (result)
    *result = (ClDevice)platform;
  if (count)
    *count = 1;
  return count_call(__func__);
}

int32_t clGetDeviceInfo(ClDevice id, QUERY) {
  const struct ClPlatformObject *device = (ClPlatform)id;
  const size_t sizes[] = {256, 256, 64};
  switch (key) {
  case CL_DEVICE_NAME:
    return answer(__func__, device->name, strlen(device->name) + 1, room, result, size);
  case CL_DEVICE_VERSION:
    return answer(__func__, "OpenCL 1.2", sizeof "OpenCL 1.2", room, result, size);
  case CL_DEVICE_TYPE:
    return ANSWER(uint64_t, device->type);
  case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS:
    return ANSWER(uint32_t, 3);
  case CL_DEVICE_MAX_WORK_ITEM_SIZES:
    return answer(__func__, sizes, sizeof sizes, room, result, size);
  case CL_DEVICE_MAX_WORK_GROUP_SIZE:
    return ANSWER(size_t, fake.threads);
  case CL_DEVICE_LOCAL_MEM_SIZE:
    return ANSWER(uint64_t, fake.shared_bytes);
  case CL_DEVICE_GLOBAL_MEM_SIZE:
    return ANSWER(uint64_t, fake.memory_bytes);
  case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
    return ANSWER(uint64_t, fake.largest_buffer_bytes);
  case CL_DEVICE_SINGLE_FP_CONFIG:
    return ANSWER(uint64_t, fake.rounds_correctly ? CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT : 0);
  default:
    return INVALID_VALUE;
  }
}

ClContext clCreateContext(const intptr_t *properties, uint32_t count, const ClDevice *devices,
                          void (*notify)(const char *, const void *, size_t, void *), void *data,
                          int32_t *status) {
  return create(__func__, 1, status);
}

ClProgram clCreateProgramWithSource(ClContext context, uint32_t count, const char **sources,
                                    const size_t *lengths, int32_t *status) {
  return create(__func__, 1, status);
}

int32_t clBuildProgram(ClProgram program, uint32_t count, const ClDevice *devices,
                       const char *options, void (*notify)(ClProgram, void *), void *data) {
  fake.builds++;
  snprintf(fake.options, sizeof fake.options, "%s", options);
  return fake.rejects_source ? CL_BUILD_PROGRAM_FAILURE : count_call(__func__);
}

int32_t clGetProgramBuildInfo(ClProgram program, ClDevice device, QUERY) {
  static const char log[] = "line 7: double is not supported\n";
  return answer(__func__, log, sizeof log, room, result, size);
}

ClMemory clCreateBuffer(ClContext context, uint64_t flags, size_t bytes, void *contents,
                        int32_t *status) {
  fake.uploaded_bytes += contents ? bytes : 0;
  return create(__func__, bytes, status);
}

ClKernel clCreateKernel(ClProgram program, const char *name, int32_t *status) {
  return create(__func__, 1, status);
}

int32_t clGetKernelWorkGroupInfo(ClKernel kernel, ClDevice device, QUERY) {
  return ANSWER(size_t, fake.kernel_threads);
}

int32_t clSetKernelArg(ClKernel kernel, uint32_t index, size_t bytes, const void *value) {
  fake.arguments_set++;
  memcpy(&last_argument, value, bytes);
  return count_call(__func__);
}

ClQueue clCreateCommandQueue(ClContext context, ClDevice device, uint64_t flags, int32_t *status) {
  return create(__func__, 1, status);
}

int32_t clFinish(ClQueue queue) {
  fake.is_busy = false;
  return count_call(__func__);
}

void *clEnqueueMapBuffer(ClQueue queue, ClMemory memory, uint32_t blocks, uint64_t flags,
                         size_t offset, size_t bytes, EVENTS, int32_t *status) {
  *status = count_call(__func__);
  fake.objects += !*status;
  return *status ? NULL : memory;
}

int32_t clEnqueueUnmapMemObject(ClQueue queue, ClMemory memory, void *mapped, EVENTS) {
  return release(NULL);
}

int32_t clEnqueueWriteBuffer(ClQueue queue, ClMemory memory, uint32_t blocks, size_t offset,
                             size_t bytes, const void *from, EVENTS) {
  fake.writes++;
  fake.is_busy = true;
  memcpy(memory, from, bytes);
  return count_call(__func__);
}

int32_t clEnqueueReadBuffer(ClQueue queue, ClMemory memory, uint32_t blocks, size_t offset,
                            size_t bytes, void *to, EVENTS) {
  fake.is_busy = true;
  memcpy(to, memory, bytes);
  return count_call(__func__);
}

// An event is the launch's number.
int32_t clEnqueueNDRangeKernel(ClQueue queue, ClKernel kernel, uint32_t axes, const size_t *offsets,
                               const size_t *global, const size_t *local, EVENTS) {
  fake.is_busy = true;
  fake.last_arguments[fake.launches++ % FAKE_MOST_LAUNCHES] = last_argument;
  if (!event)
    return count_call(__func__);
  int32_t status;
  int *number = create(__func__, sizeof *number, &status);
  if (number) {
    *number = fake.launches;
    *event = (ClEvent)number;
  }
  return status;
}

int32_t clWaitForEvents(uint32_t count, const ClEvent *events) { return count_call(__func__); }

int32_t clGetEventProfilingInfo(ClEvent event, QUERY) {
  return ANSWER(uint64_t,
                (uint64_t)(*(int *)event + (key == CL_PROFILING_COMMAND_END)) * FAKE_LAUNCH_NS);
}

int32_t clReleaseContext(ClContext context) { return release(context); }
int32_t clReleaseProgram(ClProgram program) { return release(program); }
int32_t clReleaseMemObject(ClMemory memory) { return release(memory); }
int32_t clReleaseKernel(ClKernel kernel) { return release(kernel); }
int32_t clReleaseCommandQueue(ClQueue queue) { return release(queue); }
int32_t clReleaseEvent(ClEvent event) { return release(event); }
// NOLINTEND(misc-unused-parameters)
