// The part of CUDA's driver API that the runtime calls, so that the build needs none of its files.
// The names are those that every driver since CUDA 11.4 exports.
#pragma once

#include "support/error.h"

#include <stddef.h>

typedef struct CuContextObject *CuContext;
typedef struct CuModuleObject *CuModule;
typedef struct CuFunctionObject *CuFunction;
typedef struct CuStreamObject *CuStream;
typedef struct CuEventObject *CuEvent;
typedef struct CuGraphObject *CuGraph;
typedef struct CuNodeObject *CuNode;
typedef struct CuExecutableObject *CuExecutable;
typedef unsigned long long CuAddress;

enum {
  CUDA_ERROR_OUT_OF_MEMORY = 2,
  CUDA_ERROR_NO_DEVICE = 100,
  CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,

  CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
  CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X = 2,
  CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y = 3,
  CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z = 4,
  CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5,
  CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y = 6,
  CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z = 7,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
  CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  CU_JIT_ERROR_LOG_BUFFER = 5,
  CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
  CU_STREAM_NON_BLOCKING = 1,
};

// CUDA_KERNEL_NODE_PARAMS_v1
typedef struct {
  CuFunction function;
  unsigned blocks[3], threads[3], shared_bytes;
  void **parameters, **extra;
} CuKernelNode;

// The name and the parameters of each. All return a status.
#define CUDA_FUNCTIONS(X)                                                                          \
  X(cuInit, unsigned)                                                                              \
  X(cuDriverGetVersion, int *)                                                                     \
  X(cuGetErrorName, unsigned, const char **)                                                       \
  X(cuGetErrorString, unsigned, const char **)                                                     \
  X(cuDeviceGetCount, int *)                                                                       \
  X(cuDeviceGet, int *, int)                                                                       \
  X(cuDeviceGetName, char *, int, int)                                                             \
  X(cuDeviceGetAttribute, int *, unsigned, int)                                                    \
  X(cuDevicePrimaryCtxRetain, CuContext *, int)                                                    \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                             \
  X(cuCtxPushCurrent_v2, CuContext)                                                                \
  X(cuCtxPopCurrent_v2, CuContext *)                                                               \
  X(cuModuleLoadDataEx, CuModule *, const void *, unsigned, unsigned *, void **)                   \
  X(cuModuleUnload, CuModule)                                                                      \
  X(cuModuleGetFunction, CuFunction *, CuModule, const char *)                                     \
  X(cuFuncGetAttribute, int *, unsigned, CuFunction)                                               \
  X(cuFuncSetAttribute, CuFunction, unsigned, int)                                                 \
  X(cuMemGetInfo_v2, size_t *, size_t *)                                                           \
  X(cuMemAlloc_v2, CuAddress *, size_t)                                                            \
  X(cuMemFree_v2, CuAddress)                                                                       \
  X(cuMemAllocHost_v2, void **, size_t)                                                            \
  X(cuMemFreeHost, void *)                                                                         \
  X(cuMemcpyHtoDAsync_v2, CuAddress, const void *, size_t, CuStream)                               \
  X(cuMemcpyDtoHAsync_v2, void *, CuAddress, size_t, CuStream)                                     \
  X(cuStreamCreate, CuStream *, unsigned)                                                          \
  X(cuStreamSynchronize, CuStream)                                                                 \
  X(cuStreamDestroy_v2, CuStream)                                                                  \
  X(cuLaunchKernel, CuFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
    unsigned, CuStream, void **, void **)                                                          \
  X(cuEventCreate, CuEvent *, unsigned)                                                            \
  X(cuEventRecord, CuEvent, CuStream)                                                              \
  X(cuEventElapsedTime, float *, CuEvent, CuEvent)                                                 \
  X(cuEventDestroy_v2, CuEvent)                                                                    \
  X(cuGraphCreate, CuGraph *, unsigned)                                                            \
  X(cuGraphAddKernelNode, CuNode *, CuGraph, const CuNode *, size_t, const CuKernelNode *)         \
  X(cuGraphInstantiateWithFlags, CuExecutable *, CuGraph, unsigned long long)                      \
  X(cuGraphDestroy, CuGraph)                                                                       \
  X(cuGraphLaunch, CuExecutable, CuStream)                                                         \
  X(cuGraphExecDestroy, CuExecutable)

typedef struct {
#define POINTER(name, ...) unsigned (*(name))(__VA_ARGS__);
  CUDA_FUNCTIONS(POINTER)
#undef POINTER
} Cuda;

NPUC_MUST_USE NpucError *cuda_load(Cuda *api);

// NULL when the status is success.
NPUC_MUST_USE NpucError *cuda_error(const Cuda *api, const char *function, unsigned status);

#define CUDA_CALL(api, function, ...) cuda_error(api, #function, (api)->function(__VA_ARGS__))
