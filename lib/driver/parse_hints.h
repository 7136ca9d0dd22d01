// Ways out of the errors of MLIR's parser that name none.
#pragma once

#include "ir/ir.h"

// Appends "; <hint>" if there is one for the `message` that points at `position` in `source`.
void append_parse_hint(Text *text, const char *message, MlirStringRef source,
                       MlirLocation position);
