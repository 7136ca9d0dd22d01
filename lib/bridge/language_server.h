// MLIR's language server, which its C API lacks.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

// Serves one editor on standard input and output, once in a process. `log` is "error", "info" or
// "verbose". Returns whether the editor ended the session as the protocol says.
bool bridge_serve_language(MlirDialectRegistry registry, const char *log);

#ifdef __cplusplus
}
#endif
