#include "runtime/gpu/devices.h"

#include "support/parse.h"
#include "support/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { LEAST_SHARED_BYTES = 1024 }; // that the key memory.shared_bytes takes

struct GpuDevices {
  const NpucModel *model;
  const GpuBackend *backend;
  pthread_mutex_t lock; // over the rest
  Arena arena;
  GpuInfoList found;
  void **opened; // for each
};

GpuDevices *gpu_devices_create(NpucModel *model) {
  GpuDevices *devices = ARENA_NEW(&model->arena, GpuDevices, 1);
  devices->model = model;
  devices->backend = model->gpu->api == ARTIFACT_GPU_CUDA ? &cuda_backend : &opencl_backend;
  pthread_mutex_init(&devices->lock, NULL);
  return devices;
}

void gpu_devices_close(GpuDevices *devices) {
  if (!devices)
    return;
  for (int i = 0; i < devices->found.count; i++)
    if (devices->opened[i] && gpu_driver_is_ours(devices->backend))
      devices->backend->device_close(devices->opened[i]);
  pthread_mutex_destroy(&devices->lock);
  arena_free(&devices->arena);
}

bool gpu_driver_is_ours(const GpuBackend *backend) {
  // A driver starts once in a process, whichever model asks first, so no model can hold this.
  static _Atomic pid_t opencl_owner, cuda_owner;
  pid_t owner = 0;
  return atomic_compare_exchange_strong(backend == &cuda_backend ? &cuda_owner : &opencl_owner,
                                        &owner, getpid()) ||
         owner == getpid();
}

NpucError *gpu_check_process(const GpuBackend *backend) {
  if (gpu_driver_is_ours(backend))
    return NULL;
  return error_new("%s cannot be used after a fork; start a new process instead", backend->name);
}

// Holds the lock when it succeeds. A search that fails is made again next time.
static NpucError *lock_and_find(GpuDevices *devices) {
  const char *api = devices->backend->name;
  NpucError *error = gpu_check_process(devices->backend);
  if (error)
    return error;
  pthread_mutex_lock(&devices->lock);
  if (devices->found.count)
    return NULL;
  GpuInfoList found = {0};
  error = error_wrap(devices->backend->find_devices(&devices->arena, &found), "the model needs %s",
                     api);
  if (!error && !found.count)
    error = error_new("the model needs %s, and there is no %s device; install the device's driver, "
                      "or compile the model for another target",
                      api, api);
  if (error) {
    arena_free(&devices->arena);
    pthread_mutex_unlock(&devices->lock);
    return error;
  }
  devices->found = found;
  devices->opened = ARENA_NEW(&devices->arena, void *, found.count);
  return NULL;
}

NpucError *gpu_devices_find(GpuDevices *devices, GpuInfoList *found) {
  NpucError *error = lock_and_find(devices);
  if (error)
    return error;
  *found = devices->found;
  pthread_mutex_unlock(&devices->lock);
  return NULL;
}

// -1 when none matches. A number beyond the list is not looked for in the names, where it would
// be found by accident.
static int choose(const GpuInfoList *found, const char *choice) {
  bool is_default = !choice || !*choice;
  int64_t number;
  if (!is_default && parse_integer(choice, &number))
    return number >= 0 && number < found->count ? (int)number : -1;
  for (int i = 0; i < found->count; i++)
    if (is_default ? found->items[i].is_gpu : strcasestr(found->items[i].name, choice) != NULL)
      return i;
  return is_default ? 0 : -1;
}

static NpucError *no_such_device(const GpuDevices *devices, const char *choice) {
  Arena arena = {0};
  Text names = {.arena = &arena};
  for (int i = 0; i < devices->found.count; i++)
    text_printf(&names, "%s%d (%s)", i ? ", " : "", i, devices->found.items[i].name);
  NpucError *error = error_new("there is no %s device '%s'; the devices are %s",
                               devices->backend->name, choice, text_string(&names));
  arena_free(&arena);
  return error;
}

static NpucError *check_call(const GpuInfo *info, const GpuCall *call) {
  const Dispatch *dispatch = call->dispatch;
  const struct {
    const char *key, *what;
    uint64_t needed, most;
  } limits[] = {
      {"threads.per_block", "threads in a block", dispatch_threads(dispatch),
       info->threads_per_block},
      {"threads.x", "threads along x", dispatch->threads[0], info->threads[0]},
      {"threads.y", "threads along y", dispatch->threads[1], info->threads[1]},
      {"threads.z", "threads along z", dispatch->threads[2], info->threads[2]},
      {"blocks.x", "blocks along x", dispatch->blocks[0], info->blocks[0]},
      {"blocks.y", "blocks along y", dispatch->blocks[1], info->blocks[1]},
      {"blocks.z", "blocks along z", dispatch->blocks[2], info->blocks[2]},
      {"memory.shared_bytes", "bytes of shared memory", dispatch->shared_bytes, info->shared_bytes},
  };
  if (dispatch->shared_bytes > info->shared_bytes && info->shared_bytes < LEAST_SHARED_BYTES)
    return error_new("the kernel of '%s' needs %" PRIu64
                     " bytes of shared memory, and the device allows %" PRIu64
                     "; no target has less than %d, so choose another device",
                     call->nodes, dispatch->shared_bytes, info->shared_bytes, LEAST_SHARED_BYTES);
  for (int i = 0; i < COUNT_OF(limits); i++)
    if (limits[i].needed > limits[i].most)
      return error_new("the kernel of '%s' needs %" PRIu64 " %s, and the device allows %" PRIu64
                       "; compile with --set %s=%" PRIu64,
                       call->nodes, limits[i].needed, limits[i].what, limits[i].most, limits[i].key,
                       limits[i].most);
  return NULL;
}

// OpenCL's drivers may grant more than they have, and fail only at the first launch.
static NpucError *check_memory(const GpuInfo *info, const GpuPlan *plan) {
  GpuBuffer largest = {.purpose = "the weights", .bytes = plan->entry->model->weight_bytes};
  uint64_t total = largest.bytes;
  for (size_t i = 0; i < plan->buffer_count; i++) {
    if (__builtin_add_overflow(total, plan->buffers[i].bytes, &total))
      total = UINT64_MAX;
    if (plan->buffers[i].bytes > largest.bytes)
      largest = plan->buffers[i];
  }
  if (total > info->memory_bytes)
    return error_new("the device has too little memory: '%s' needs %" PRIu64
                     " bytes, and it has %" PRIu64,
                     plan->entry->name, total, info->memory_bytes);
  if (largest.bytes > info->largest_buffer_bytes)
    return error_new("the device has too little memory: %zu bytes are needed for %s, and its "
                     "largest buffer has %" PRIu64,
                     largest.bytes, largest.purpose, info->largest_buffer_bytes);
  return NULL;
}

static NpucError *check_plan(const GpuInfo *info, const GpuPlan *plan) {
  uint64_t capability = plan->entry->model->gpu->compute_capability;
  if (capability > info->compute_capability)
    return error_new("the artifact is for sm_%" PRIu64 " and later, and the device is sm_%" PRIu64
                     "; compile with --set architecture=sm_%" PRIu64,
                     capability, info->compute_capability, info->compute_capability);
  NpucError *error = check_memory(info, plan);
  for (size_t i = 0; !error && i < plan->call_count; i++)
    error = check_call(info, &plan->calls[i]);
  return error;
}

static NpucError *open_device(GpuDevices *devices, int index, const GpuPlan *plan,
                              GpuDevice *device) {
  const GpuBackend *backend = devices->backend;
  *device = (GpuDevice){backend, &devices->found.items[index], devices->opened[index]};
  NpucError *error = check_plan(device->info, plan);
  if (error || device->opened)
    return error;
  error = backend->device_open(&devices->arena, device->info, devices->model, &device->opened);
  if (error)
    backend->device_close(device->opened);
  else
    devices->opened[index] = device->opened;
  return error;
}

NpucError *gpu_devices_open(GpuDevices *devices, const char *choice, const GpuPlan *plan,
                            GpuDevice *device) {
  NpucError *error = lock_and_find(devices);
  if (error)
    return error;
  int index = choose(&devices->found, choice);
  error = index < 0 ? no_such_device(devices, choice)
                    : gpu_device_error(device, open_device(devices, index, plan, device));
  pthread_mutex_unlock(&devices->lock);
  return error;
}

NpucError *gpu_device_error(const GpuDevice *device, NpucError *error) {
  return error_wrap(error, "%s device '%s'", device->backend->name, device->info->name);
}
