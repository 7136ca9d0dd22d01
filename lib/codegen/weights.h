// The weights as a relocatable object, written straight from their attributes.
#pragma once

#include "ir/ir.h"

// Writes an object that defines the artifact's weights to an empty file. It is for the same machine
// as the object `sibling`. Returns false after it has reported an error.
bool weights_write_object(MlirOperation module, MlirStringRef sibling, int descriptor);
