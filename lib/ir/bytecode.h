// MLIR's bytecode, whose reader trusts it: damage can make that crash, hang or fill the memory.
#pragma once

#include "ir/ir.h"

bool source_is_bytecode(MlirStringRef source);

// Reads the bytecode in a child process. Returns what is wrong with it, or NULL if this process may
// read it too, with the same context. The module may still fail to verify.
//
// Only for programs: a library cannot know what its host's other threads hold when it forks.
const char *bytecode_rehearse(Arena *arena, MlirContext context, MlirStringRef bytecode);
