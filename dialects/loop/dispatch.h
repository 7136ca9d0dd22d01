// A kernel's host side and its device side, once --gpu-split-modules has parted them.
#pragma once

#include "dialects/loop/gpu.h"

// On an index argument of a device function: the extent of the host's loop that it counts.
#define EXTENT_ATTRIBUTE "npuc.extent"
// On the module: the device module as one text, which is source or PTX.
#define GPU_CODE_ATTRIBUTE "npuc.gpu_code"

extern const OpTable loop_dispatch_ops;

// Starts `function` with the sizes and the shared memory of `grid`.
MlirOperation loop_dispatch(Builder *b, const char *function, ValueList arguments,
                            MlirOperation grid);
int64_t dispatch_extent(MlirOperation dispatch, GridAxis axis);
static inline int64_t dispatch_shared_bytes(MlirOperation dispatch) {
  return op_int(dispatch, "shared_bytes", 0);
}

// The nested module that holds the device functions, or null.
MlirOperation device_module_of(MlirOperation module);
// The loop.grid in the body of a device function, or null.
MlirOperation device_function_grid(MlirOperation function);
