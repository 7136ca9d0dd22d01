// Giving symbolic extents their values.
#pragma once

#include "ir/ir.h"

// Each setting is "NAME=N". Reports an error for a name that the module lacks and for an extent
// that gets no value. The module must be verified afterwards, since only now can its bounds be
// checked.
bool fix_dims(MlirOperation module, const char *const *settings, int count);
