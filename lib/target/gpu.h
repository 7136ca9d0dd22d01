// What the compiler knows about a GPU. See docs/targets.md.
#pragma once

#include "support/error.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum { GPU_OPENCL, GPU_CUDA, GPU_METAL, GPU_LANGUAGE_COUNT } GpuLanguage;

typedef struct {
  GpuLanguage language;
  const char *architecture; // of CUDA, such as "sm_80"; otherwise ""
  const char *features;     // such as "f64,shuffle"
  int64_t units;            // compute units, each of which runs blocks
  int64_t warp_size;        // code may rely on it only with the feature "shuffle"
  struct {
    int64_t per_block, x, y, z;
  } threads;
  struct {
    int64_t x, y, z;
  } blocks;
  struct {
    int64_t shared_bytes; // for each block
    int64_t local_bytes;  // for each thread
    int64_t banks;        // of shared memory, each four bytes wide
    int64_t vector_bytes; // the widest load of one thread
  } memory;
  int64_t registers_per_thread;
} Gpu;

// As a description spells it: "opencl", "cuda" or "metal".
const char *gpu_language_name(GpuLanguage language);

bool gpu_has_feature(const Gpu *gpu, const char *name);

// 80 for "sm_80", and 0 unless the language is CUDA.
int64_t gpu_compute_capability(const Gpu *gpu);

// Refuses a list that names an unknown feature.
NPUC_MUST_USE NpucError *gpu_check_features(const char *list);

// Refuses keys that contradict each other.
NPUC_MUST_USE NpucError *gpu_check(const Gpu *gpu);
