// Drivers that come from outside the runtime.
#pragma once

#include "npuc/runtime.h"

// Refuses a table of an unknown version, or one that lacks a function.
NPUC_MUST_USE NpucError *driver_check(const NpucDriver *driver);
