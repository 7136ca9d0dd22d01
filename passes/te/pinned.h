// The functions that a pass must leave as they are.
#pragma once

#include "ir/ir.h"

// The set of the symbol names that anything but a call refers to, as a schedule script does.
Map pinned_symbols(Arena *arena, MlirOperation module);
