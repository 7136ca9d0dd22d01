// Writes operators on bytes that have a simpler meaning in the terms that the NPU has.
#pragma once

#include "ir/builder.h"
#include "target/machine.h"

// Returns false after it has reported an error.
bool recognise_idioms(const Builder *b, MlirOperation function, const Machine *machine);
