// An instance's NPU: an open device, with a DRAM image for each step that is a stream.
#pragma once

#include "runtime/model.h"

typedef struct NpuDevice NpuDevice;

// Allocates the images and uploads the weights. On failure `*device` is NULL.
NPUC_MUST_USE NpucError *npu_device_open(const NpucEntry *entry, const NpucInstanceOptions *options,
                                         NpuDevice **device);
// Accepts NULL.
void npu_device_close(NpuDevice *device);

typedef struct {
  bool keeps_times;           // of each instruction
  const char *dump_directory; // may be NULL
} NpuRunOptions;

// Runs a step that is a stream. `arguments` are the host's addresses of its bindings.
NPUC_MUST_USE NpucError *npu_device_run(NpuDevice *device, size_t step, void *const *arguments,
                                        NpuRunOptions options);

// Of the latest run. A step on the host has zeros and no times.
const NpucCounters *npu_device_step_counters(const NpuDevice *device, size_t step);
const NpucCounters *npu_device_layer_counters(const NpuDevice *device, size_t layer);
const NpucInstructionTimes *npu_device_times(const NpuDevice *device, size_t step, size_t *count);
