// The devices that a model runs on. Its instances share the code and the weights on each.
#pragma once

#include "runtime/gpu/backend.h"

typedef struct {
  const GpuBackend *backend;
  const GpuInfo *info;
  void *opened; // the backend's; NULL until the first instance
} GpuDevice;

// Loads no driver yet. It lives in the model's arena.
GpuDevices *gpu_devices_create(NpucModel *model);

// Accepts NULL.
void gpu_devices_close(GpuDevices *devices);

// The model owns the list. It is an error that there is no device.
NPUC_MUST_USE NpucError *gpu_devices_find(GpuDevices *devices, GpuInfoList *found);

// Chooses a device as NpucInstanceOptions.device says, and checks that it can run the plan. If it
// is the first plan there, it builds the code and uploads the weights.
NPUC_MUST_USE NpucError *gpu_devices_open(GpuDevices *devices, const char *choice,
                                          const GpuPlan *plan, GpuDevice *device);

// Says on which device an error arose. A NULL error stays NULL.
NPUC_MUST_USE NpucError *gpu_device_error(const GpuDevice *device, NpucError *error);

// A driver belongs to the first process that asks, for whichever model. After a fork, its threads
// and handles stay behind in the parent.
bool gpu_driver_is_ours(const GpuBackend *backend);
NPUC_MUST_USE NpucError *gpu_check_process(const GpuBackend *backend);
