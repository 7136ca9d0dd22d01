// What the runtime needs of a GPU's driver. opencl.c and cuda.c implement it.
#pragma once

#include "runtime/gpu/info.h"
#include "runtime/model.h"

typedef enum { GPU_COPY_NONE, GPU_COPY_IN, GPU_COPY_OUT } GpuCopy;

// Memory on the device. Its first `staged_bytes` have a twin in the host's pinned memory.
typedef struct {
  const char *purpose; // such as "input 'x'"
  size_t bytes;        // never 0
  size_t staged_bytes;
  void *staging; // set by queue_open
  GpuCopy copy;  // in the next run
} GpuBuffer;

#define GPU_WEIGHTS SIZE_MAX

typedef struct {
  size_t buffer; // among the plan's, or GPU_WEIGHTS
  uint64_t offset;
} GpuPlace;

// A dispatch with the buffers of one step.
typedef struct {
  const Dispatch *dispatch;
  const GpuPlace *places;
  const char *nodes;
} GpuCall;

// All that a run does.
typedef struct {
  const NpucEntry *entry;
  GpuBuffer *buffers;
  size_t buffer_count;
  const GpuCall *calls; // the dispatches of each step in turn
  size_t call_count;
  const size_t *first_calls; // for each step
  uint64_t launch_count;
} GpuPlan;

// Steps through a step's launches. Start with it zeroed.
typedef struct {
  size_t call;
  const int64_t *counters;
  bool is_first, is_last;
  size_t next; // in the step's sequence
} GpuLaunch;

static inline bool gpu_next_launch(const GpuPlan *plan, size_t step, GpuLaunch *launch) {
  const GpuKernel *kernel = plan->entry->steps[step].gpu;
  size_t at = launch->next;
  if (at == kernel->sequence_length)
    return false;
  size_t dispatch = (size_t)kernel->sequence[at];
  size_t next = at + 1 + kernel->dispatches[dispatch].counter_count;
  *launch = (GpuLaunch){plan->first_calls[step] + dispatch, kernel->sequence + at + 1, at == 0,
                        next == kernel->sequence_length, next};
  return true;
}

// By the device's clock, and without the copies.
typedef struct {
  uint64_t total_ns;
  NpucStepTime *steps; // NULL unless the run is to be profiled
} GpuTimes;

// Any thread may call any function, and the queues of one device may run at once. An `open`
// function sets its result first, so that the caller closes it even after a failure.
typedef struct {
  const char *name;
  // Loads the driver. It is no error that there is no device.
  NpucError *(*find_devices)(Arena *arena, GpuInfoList *devices);

  // Builds the model's code and uploads its weights.
  NpucError *(*device_open)(Arena *arena, const GpuInfo *info, const NpucModel *model,
                            void **device);
  void (*device_close)(void *device);

  // Allocates the plan's buffers and prepares its calls. The plan must outlive the queue.
  NpucError *(*queue_open)(Arena *arena, void *device, const GpuPlan *plan, void **queue);
  // Copies in, launches, and copies out. It leaves nothing running, even when it fails.
  NpucError *(*queue_run)(void *queue, GpuTimes *times);
  void (*queue_close)(void *queue);
} GpuBackend;

extern const GpuBackend opencl_backend, cuda_backend;

// The compiler's choice for a call exceeds what the driver allows its function.
static inline NpucError *gpu_too_many_threads(const GpuCall *call, uint64_t most) {
  return error_new("the kernel of '%s' has %" PRIu64 " threads in a block, and the device has the "
                   "registers for %" PRIu64 "; compile with --set threads.per_block=%" PRIu64,
                   call->nodes, dispatch_threads(call->dispatch), most, most);
}
