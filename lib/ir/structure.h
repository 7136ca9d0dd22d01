// What an op computes, apart from what it is called and where it came from.
//
// The structure leaves out locations, the op's own symbol name and the names of axes. It is the
// same in every run, so it may be stored.
#pragma once

#include "ir/ir.h"

// Equal exactly for ops of one structure. Tensor constants are in it as bytes, NULs included.
Text structure_text(Arena *arena, MlirOperation op);
uint64_t structure_hash(MlirOperation op);
