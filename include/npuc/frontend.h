// For a front end that shares npuc's libMLIR, and builds its IR through MLIR's C API. See
// docs/frontends.md.
#ifndef NPUC_FRONTEND_H
#define NPUC_FRONTEND_H

#include "npuc/compiler.h"

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

// Registers and loads npuc's dialects in the context, with those of MLIR that they are written
// with: func, arith, math and a few more.
void npuc_load_dialects(MlirContext context);

// Verifies and compiles a module as npuc_compile does a file. The module is left as it was, and its
// context may be any that knows its ops. Messages give the ops' locations.
NPUC_MUST_USE NpucError *npuc_compile_mlir(MlirModule module, const char *output_path,
                                           const NpucCompileOptions *options);

#ifdef __cplusplus
}
#endif

#endif
