// The C API can emit only errors.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

void bridge_emit_warning(MlirLocation location, const char *message);

#ifdef __cplusplus
}
#endif
