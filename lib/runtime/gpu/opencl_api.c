#include "runtime/gpu/opencl_api.h"

#include "runtime/system_library.h"
#include "support/arena.h"

#define ROW(Result, name, ...) {#name, offsetof(OpenCl, name)},
static const LibraryFunction functions[] = {OPENCL_FUNCTIONS(ROW)};

NpucError *opencl_load(OpenCl *api) {
  static const SystemLibrary library = {
      .title = "the driver",
      .file = "libOpenCL.so.1",
      .oldest_version = "OpenCL 1.2",
      .advice = "install the OpenCL loader and your device's driver, or PoCL to run on the CPU",
      .may_be_preloaded = true, // as Oclgrind is
      .functions = functions,
      .function_count = COUNT_OF(functions)};
  return system_library_load(&library, api);
}

// Those that these functions can give.
static const char *const status_names[] = {
    [1] = "CL_DEVICE_NOT_FOUND",
    [2] = "CL_DEVICE_NOT_AVAILABLE",
    [3] = "CL_COMPILER_NOT_AVAILABLE",
    [4] = "CL_MEM_OBJECT_ALLOCATION_FAILURE",
    [5] = "CL_OUT_OF_RESOURCES",
    [6] = "CL_OUT_OF_HOST_MEMORY",
    [7] = "CL_PROFILING_INFO_NOT_AVAILABLE",
    [11] = "CL_BUILD_PROGRAM_FAILURE",
    [12] = "CL_MAP_FAILURE",
    [14] = "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
    [30] = "CL_INVALID_VALUE",
    [32] = "CL_INVALID_PLATFORM",
    [33] = "CL_INVALID_DEVICE",
    [34] = "CL_INVALID_CONTEXT",
    [35] = "CL_INVALID_QUEUE_PROPERTIES",
    [36] = "CL_INVALID_COMMAND_QUEUE",
    [38] = "CL_INVALID_MEM_OBJECT",
    [43] = "CL_INVALID_BUILD_OPTIONS",
    [44] = "CL_INVALID_PROGRAM",
    [45] = "CL_INVALID_PROGRAM_EXECUTABLE",
    [46] = "CL_INVALID_KERNEL_NAME",
    [49] = "CL_INVALID_ARG_INDEX",
    [50] = "CL_INVALID_ARG_VALUE",
    [51] = "CL_INVALID_ARG_SIZE",
    [52] = "CL_INVALID_KERNEL_ARGS",
    [54] = "CL_INVALID_WORK_GROUP_SIZE",
    [55] = "CL_INVALID_WORK_ITEM_SIZE",
    [59] = "CL_INVALID_OPERATION",
    [61] = "CL_INVALID_BUFFER_SIZE",
    [63] = "CL_INVALID_GLOBAL_WORK_SIZE",
};

static const char *plain_cause(int32_t status) {
  switch (status) {
  case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    return "the device has too little memory: ";
  case CL_OUT_OF_HOST_MEMORY:
    return "the host has too little memory: ";
  case CL_OUT_OF_RESOURCES:
    return "the device has too little memory or too few registers, or a kernel has faulted: ";
  default:
    return "";
  }
}

NpucError *opencl_error(const char *function, int32_t status) {
  if (!status)
    return NULL;
  const char *name = status < 0 && status > -COUNT_OF(status_names) ? status_names[-status] : NULL;
  return error_new("%s%s failed with %s (%d)", plain_cause(status), function,
                   name ? name : "an error", (int)status);
}
