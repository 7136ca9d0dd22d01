// What differs between compiling for a processor and for a GPU.
#pragma once

#include "codegen/codegen.h"

#include <llvm-c/TargetMachine.h>

typedef struct {
  LLVMTargetMachineRef (*create_machine)(const Target *target);
  void (*prepare)(const Target *target, LLVMModuleRef module); // before the optimisations
  const char *optimizations;                                   // a pipeline of LLVM's passes
  void (*finish)(const Target *target, LLVMModuleRef module);  // after them; may be NULL
} Backend;

// codegen_compile, for a target that suits the back end.
bool backend_compile(Arena *arena, const Backend *backend, MlirOperation module,
                     const Target *target, CodeKind kind, CodePieces *code);
