// The part of OpenCL 1.2 that the runtime calls, so that the build needs none of its files.
#pragma once

#include "support/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct ClPlatformObject *ClPlatform;
typedef struct ClDeviceObject *ClDevice;
typedef struct ClContextObject *ClContext;
typedef struct ClQueueObject *ClQueue;
typedef struct ClMemoryObject *ClMemory;
typedef struct ClProgramObject *ClProgram;
typedef struct ClKernelObject *ClKernel;
typedef struct ClEventObject *ClEvent;

enum {
  CL_DEVICE_NOT_FOUND = -1,
  CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
  CL_OUT_OF_RESOURCES = -5,
  CL_OUT_OF_HOST_MEMORY = -6,
  CL_BUILD_PROGRAM_FAILURE = -11,
  CL_PLATFORM_NOT_FOUND_KHR = -1001,

  CL_DEVICE_TYPE = 0x1000,
  CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS = 0x1003,
  CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
  CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
  CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
  CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
  CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
  CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
  CL_DEVICE_NAME = 0x102B,
  CL_DEVICE_VERSION = 0x102F,
  CL_CONTEXT_PLATFORM = 0x1084,
  CL_PROGRAM_BUILD_LOG = 0x1183,
  CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
  CL_PROFILING_COMMAND_START = 0x1282,
  CL_PROFILING_COMMAND_END = 0x1283,

  CL_DEVICE_TYPE_GPU = 1 << 2,
  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
  CL_QUEUE_PROFILING_ENABLE = 1 << 1,
  CL_MEM_READ_WRITE = 1 << 0,
  CL_MEM_READ_ONLY = 1 << 2,
  CL_MEM_ALLOC_HOST_PTR = 1 << 4,
  CL_MEM_COPY_HOST_PTR = 1 << 5,
  CL_MAP_READ = 1 << 0,
  CL_MAP_WRITE = 1 << 1,
};
#define CL_DEVICE_TYPE_ALL UINT64_C(0xFFFFFFFF)

// The events to wait for, and the command's own.
#define CL_EVENTS uint32_t, const ClEvent *, ClEvent *
// The key, the room for the value, the value, and its size.
#define CL_QUERY uint32_t, size_t, void *, size_t *

// The result, the name and the parameters of each.
#define OPENCL_FUNCTIONS(X)                                                                        \
  X(int32_t, clGetPlatformIDs, uint32_t, ClPlatform *, uint32_t *)                                 \
  X(int32_t, clGetDeviceIDs, ClPlatform, uint64_t, uint32_t, ClDevice *, uint32_t *)               \
  X(int32_t, clGetDeviceInfo, ClDevice, CL_QUERY)                                                  \
  X(ClContext, clCreateContext, const intptr_t *, uint32_t, const ClDevice *,                      \
    void (*)(const char *, const void *, size_t, void *), void *, int32_t *)                       \
  X(int32_t, clReleaseContext, ClContext)                                                          \
  X(ClProgram, clCreateProgramWithSource, ClContext, uint32_t, const char **, const size_t *,      \
    int32_t *)                                                                                     \
  X(int32_t, clBuildProgram, ClProgram, uint32_t, const ClDevice *, const char *,                  \
    void (*)(ClProgram, void *), void *)                                                           \
  X(int32_t, clGetProgramBuildInfo, ClProgram, ClDevice, CL_QUERY)                                 \
  X(int32_t, clReleaseProgram, ClProgram)                                                          \
  X(ClMemory, clCreateBuffer, ClContext, uint64_t, size_t, void *, int32_t *)                      \
  X(int32_t, clReleaseMemObject, ClMemory)                                                         \
  X(ClKernel, clCreateKernel, ClProgram, const char *, int32_t *)                                  \
  X(int32_t, clGetKernelWorkGroupInfo, ClKernel, ClDevice, CL_QUERY)                               \
  X(int32_t, clSetKernelArg, ClKernel, uint32_t, size_t, const void *)                             \
  X(int32_t, clReleaseKernel, ClKernel)                                                            \
  X(ClQueue, clCreateCommandQueue, ClContext, ClDevice, uint64_t, int32_t *)                       \
  X(int32_t, clFinish, ClQueue)                                                                    \
  X(int32_t, clReleaseCommandQueue, ClQueue)                                                       \
  X(void *, clEnqueueMapBuffer, ClQueue, ClMemory, uint32_t, uint64_t, size_t, size_t, CL_EVENTS,  \
    int32_t *)                                                                                     \
  X(int32_t, clEnqueueUnmapMemObject, ClQueue, ClMemory, void *, CL_EVENTS)                        \
  X(int32_t, clEnqueueWriteBuffer, ClQueue, ClMemory, uint32_t, size_t, size_t, const void *,      \
    CL_EVENTS)                                                                                     \
  X(int32_t, clEnqueueReadBuffer, ClQueue, ClMemory, uint32_t, size_t, size_t, void *, CL_EVENTS)  \
  X(int32_t, clEnqueueNDRangeKernel, ClQueue, ClKernel, uint32_t, const size_t *, const size_t *,  \
    const size_t *, CL_EVENTS)                                                                     \
  X(int32_t, clWaitForEvents, uint32_t, const ClEvent *)                                           \
  X(int32_t, clGetEventProfilingInfo, ClEvent, CL_QUERY)                                           \
  X(int32_t, clReleaseEvent, ClEvent)

typedef struct {
#define POINTER(Result, name, ...) Result (*(name))(__VA_ARGS__);
  OPENCL_FUNCTIONS(POINTER)
#undef POINTER
} OpenCl;

NPUC_MUST_USE NpucError *opencl_load(OpenCl *api);

// NULL when the status is success.
NPUC_MUST_USE NpucError *opencl_error(const char *function, int32_t status);

// For the functions that return a status.
#define OPENCL_CALL(api, function, ...) opencl_error(#function, (api)->function(__VA_ARGS__))
