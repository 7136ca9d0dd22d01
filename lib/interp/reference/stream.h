// Runs a stream: its ops one after the other, or by the simulator once it is encoded.
#pragma once

#include "ir/ir.h"

// As function_is_stream, whose header cannot be included beside the interpreter's own.
bool is_stream(MlirOperation function);
// `arguments` has the bytes of each. On false an error has been reported.
bool run_stream(MlirOperation stream, char *const *arguments);
