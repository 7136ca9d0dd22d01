// What is known of a GPU before it is opened.
#pragma once

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

// A device, and its limits. One that the driver does not tell is UINT64_MAX.
typedef struct {
  const char *name;
  bool is_gpu;
  uint64_t threads_per_block, threads[3], blocks[3], shared_bytes;
  uint64_t memory_bytes, largest_buffer_bytes;
  uint64_t compute_capability;
  const void *handle; // the backend's own
} GpuInfo;

typedef VEC(GpuInfo) GpuInfoList;
