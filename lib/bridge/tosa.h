// The pass of the tosa dialect that MLIR's C API cannot create.
#pragma once

#include <mlir-c/Pass.h>

#ifdef __cplusplus
extern "C" {
#endif

// --tosa-infer-shapes, which runs on a function.
MlirPass bridge_tosa_shape_inference(void);

#ifdef __cplusplus
}
#endif
