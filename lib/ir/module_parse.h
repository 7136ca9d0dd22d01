// Reading MLIR that someone else wrote, within the limits of support/input_limits.h.
#pragma once

#include "ir/ir.h"

// Parses and verifies text or bytecode. Null after an error has been reported. The module does not
// refer to `source` afterwards.
MlirModule module_parse(MlirContext context, MlirStringRef source, const char *file_name);

typedef struct {
  const char *problem; // NULL if there is none
  int line, column;
} TextExcess;

// Where text asks so much that MLIR's parser must not see it. Bytecode has no such place.
TextExcess find_text_excess(Arena *arena, MlirStringRef source);
