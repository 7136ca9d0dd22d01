// Reading MLIR that someone else wrote, within the limits of support/input_limits.h.
#pragma once

#include "ir/ir.h"

// Parses and verifies text or bytecode. Null after an error has been reported. The module does not
// refer to `source` afterwards.
MlirModule module_parse(MlirContext context, MlirStringRef source, const char *file_name);

// From now on, module_parse reads only bytecode that has passed bytecode_rehearse. That forks, so
// it is for a program's main function to decide.
void module_parse_distrust_bytecode(void);
