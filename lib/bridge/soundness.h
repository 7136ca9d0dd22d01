// What MLIR's parser checks in text, and its reader of bytecode takes on trust.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

// Whether the op's types and attributes are such as text could state. It also verifies and prints
// the op, to no effect unless that crashes, so it belongs in a process that may be lost.
bool bridge_is_sound(MlirOperation root);

#ifdef __cplusplus
}
#endif
