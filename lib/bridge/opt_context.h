// For the callbacks of bridge_opt_main.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

// A context that reads input as the command line asks. The caller destroys it.
MlirContext bridge_opt_context_create(MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif
