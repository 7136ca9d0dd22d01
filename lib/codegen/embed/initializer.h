// A constant tensor as an array of C. It lists values and not bytes, and so suits any byte order.
#pragma once

#include "codegen/source/language.h"
#include "ir/ir.h"

// Writes the definition of a static array. The tensor has elements, and they are held as `type`.
// Returns false after it has reported an error.
bool write_initializer(MlirLocation location, const char *name, CType type, MlirAttribute elements,
                       MlirStringCallback write, void *sink);
