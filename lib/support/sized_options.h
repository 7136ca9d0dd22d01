// Reading a public structure of options that begins with `size_t struct_size`.
#pragma once

#include "support/error.h"

#include <stddef.h>

// Copies `given`, which may be NULL, to the `size` bytes of `options`. Fields that the caller's
// header did not have yet become zero, and those that this release does not have must be zero.
NPUC_MUST_USE NpucError *sized_options_read(const void *given, void *options, size_t size,
                                            const char *type_name);
