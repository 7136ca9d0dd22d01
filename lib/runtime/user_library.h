// Opening a shared library that a user names: a driver or a plugin.
#pragma once

#include "support/error.h"

// As dlopen with RTLD_NOW, RTLD_LOCAL and `flags`, but of that very file, which is first seen to be
// whole. The caller closes `*library` with dlclose.
NPUC_MUST_USE NpucError *user_library_open(const char *path, int flags, void **library);
