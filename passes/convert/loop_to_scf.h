// The part of --convert-loop-to-scf that serves CUDA too.
#pragma once

#include "ir/builder.h"

// Replaces a function of the device module by what one thread runs, in upstream's dialects.
bool convert_device_function(Builder *b, MlirOperation function, void *unused);
