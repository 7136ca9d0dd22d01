#include "runtime/gpu/cuda_api.h"

#include "runtime/system_library.h"
#include "support/arena.h"

#include <string.h>

#define ROW(name, ...) {#name, offsetof(Cuda, name)},
static const LibraryFunction functions[] = {CUDA_FUNCTIONS(ROW)};

NpucError *cuda_load(Cuda *api) {
  static const SystemLibrary library = {
      .title = "the driver",
      .file = "libcuda.so.1",
      .oldest_version = "CUDA 11.4",
      .advice = "install NVIDIA's driver, or compile the model for another target",
      .functions = functions,
      .function_count = COUNT_OF(functions)};
  return system_library_load(&library, api);
}

NpucError *cuda_error(const Cuda *api, const char *function, unsigned status) {
  if (!status)
    return NULL;
  const char *name = NULL, *meaning = NULL;
  if (api->cuGetErrorName(status, &name) || !name)
    name = "an error";
  if (api->cuGetErrorString(status, &meaning) || !meaning)
    meaning = "the driver does not describe it";
  // The documentation has no suffixes for versions.
  return error_new("%.*s failed with %s (%u): %s", (int)strcspn(function, "_"), function, name,
                   status, meaning);
}
