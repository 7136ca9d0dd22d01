// A workaround for QEMU 7.2, Debian 12's, which aborts on RISC-V's vector conversions that round
// toward zero.
#pragma once

#include <llvm-c/Core.h>

// Builds them from conversions that take the current rounding mode, at the cost of a few
// instructions each. Run it after the optimiser.
void avoid_vector_truncation(LLVMModuleRef module);
