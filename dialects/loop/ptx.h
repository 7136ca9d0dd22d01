// loop.ptx: instructions of an NVIDIA GPU in an intrinsic's lowering.
#pragma once

#include "ir/ir.h"

// The letter by which inline assembly asks for a register of the type; 0 when there is none.
char ptx_register_letter(MlirType type);
