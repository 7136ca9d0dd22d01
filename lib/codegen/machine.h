// A target, in LLVM's terms.
#pragma once

#include "target/target.h"

#include <llvm-c/TargetMachine.h>

// NULL when LLVM has none for the triple.
LLVMTargetRef machine_find_backend(const char *triple);

// The target has passed codegen_check_target. A machine serves one thread at a time.
LLVMTargetMachineRef machine_create(const Target *target);

// Gives the module the machine's triple, and its functions the attributes that steer code
// generation.
void machine_prepare_module(const Target *target, LLVMModuleRef module);

// After the optimiser: works around faults further down the road.
void machine_finish_module(const Target *target, LLVMModuleRef module);
