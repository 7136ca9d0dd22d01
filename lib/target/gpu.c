#include "target/gpu.h"

#include "support/arena.h"
#include "support/parse.h"

#include <inttypes.h>
#include <string.h>

enum {
  CUDA_WARP_SIZE = 32,
  TENSOR_CORE_CAPABILITY = 80,
  OLDEST_CAPABILITY = 50,
  NEWEST_CAPABILITY = 999
};

static const char known_features[] = "f64,shuffle,tensor_cores";

const char *gpu_language_name(GpuLanguage language) {
  static const char *const names[] = {
      [GPU_OPENCL] = "opencl", [GPU_CUDA] = "cuda", [GPU_METAL] = "metal"};
  return names[language];
}

static bool is_listed(const char *list, const char *name, size_t length) {
  const char *item;
  size_t item_length;
  while (parse_list_item(&list, &item, &item_length))
    if (item_length == length && memcmp(item, name, length) == 0)
      return true;
  return false;
}

bool gpu_has_feature(const Gpu *gpu, const char *name) {
  return is_listed(gpu->features, name, strlen(name));
}

int64_t gpu_compute_capability(const Gpu *gpu) {
  static const char prefix[] = "sm_";
  int64_t number;
  bool is_valid = strncmp(gpu->architecture, prefix, strlen(prefix)) == 0 &&
                  parse_integer(gpu->architecture + strlen(prefix), &number) &&
                  number >= OLDEST_CAPABILITY && number <= NEWEST_CAPABILITY;
  return is_valid ? number : 0;
}

NpucError *gpu_check_features(const char *list) {
  const char *name;
  size_t length;
  while (parse_list_item(&list, &name, &length))
    if (!is_listed(known_features, name, length))
      return error_new("there is no feature named '%.*s'; the features are %s", (int)length, name,
                       known_features);
  return NULL;
}

NpucError *gpu_check(const Gpu *gpu) {
  bool is_cuda = gpu->language == GPU_CUDA;
  if (is_cuda && !gpu_compute_capability(gpu))
    return error_new("architecture: must be sm_%d or later, such as \"sm_80\", not \"%s\"",
                     OLDEST_CAPABILITY, gpu->architecture);
  if (!is_cuda && *gpu->architecture)
    return error_new("architecture: must be empty unless the language is cuda");
  if (is_cuda && gpu->warp_size != CUDA_WARP_SIZE)
    return error_new("warp_size: must be %d for cuda, not %" PRId64, CUDA_WARP_SIZE,
                     gpu->warp_size);
  if (!is_cuda && gpu_has_feature(gpu, "tensor_cores"))
    return error_new("features: tensor_cores needs the language cuda");
  if (gpu_has_feature(gpu, "tensor_cores") && gpu_compute_capability(gpu) < TENSOR_CORE_CAPABILITY)
    return error_new("features: tensor_cores needs sm_%d or later; for %s, leave it out",
                     TENSOR_CORE_CAPABILITY, gpu->architecture);
  if (gpu->language == GPU_OPENCL && gpu_has_feature(gpu, "shuffle"))
    return error_new("features: OpenCL 1.2 has no shuffle");
  if (gpu->language == GPU_METAL && gpu_has_feature(gpu, "f64"))
    return error_new("features: Metal has no f64");
  return NULL;
}
