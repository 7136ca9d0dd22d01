// Everything that npuc adds to MLIR.
#pragma once

#include "ir/dialect.h"
#include "ir/pass.h"

// Both lists end with NULL.
extern const DialectDef *const npuc_dialects[];
extern const PassDef *const npuc_passes[];

// Adds our dialects, and those of upstream that our passes create.
void registry_add_dialects(MlirDialectRegistry registry);

// Registers upstream's passes and ours by name. Any thread may call it, any number of times.
void registry_add_passes(void);
