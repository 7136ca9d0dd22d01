// The values of CUresult that the stand-in returns, or that a test may ask it to.
#pragma once

#define EACH_ERROR(X)                                                                              \
  X(INVALID_VALUE, 1, "invalid argument")                                                          \
  X(OUT_OF_MEMORY, 2, "out of memory")                                                             \
  X(NOT_INITIALIZED, 3, "initialization error")                                                    \
  X(NO_DEVICE, 100, "no CUDA-capable device is detected")                                          \
  X(INVALID_DEVICE, 101, "invalid device ordinal")                                                 \
  X(INVALID_CONTEXT, 201, "invalid device context")                                                \
  X(INVALID_PTX, 218, "a PTX JIT compilation failed")                                              \
  X(UNSUPPORTED_PTX_VERSION, 222, "the provided PTX was compiled with an unsupported toolchain")   \
  X(INVALID_HANDLE, 400, "invalid resource handle")                                                \
  X(NOT_FOUND, 500, "named symbol not found")                                                      \
  X(NOT_READY, 600, "device not ready")                                                            \
  X(ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                              \
  X(CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                             \
  X(MISALIGNED_ADDRESS, 716, "misaligned address")                                                 \
  X(LAUNCH_FAILED, 719, "unspecified launch failure")                                              \
  X(UNKNOWN, 999, "unknown error")

#define ENUMERATOR(name, number, text) CUDA_ERROR_##name = (number),
typedef enum { CUDA_SUCCESS, EACH_ERROR(ENUMERATOR) } Status;
#undef ENUMERATOR
