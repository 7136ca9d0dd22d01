// MLIR's server hands whatever the editor sends to a parser that has no limits.
#pragma once

#include "support/error.h"

#include <mlir-c/IR.h>

// Replaces `stdin` with a stream of the same messages, less the documents that the server would
// not survive. The editor is told why on standard output. The registry must outlive the reading.
NPUC_MUST_USE NpucError *screen_standard_input(MlirDialectRegistry registry);
