// What makes a target the same machine in every release, for the records that tuning keeps.
#pragma once

#include "target/target.h"

// A line "KEY=VALUE" for each field that is no advice. Its hash is stored, so it never changes.
const char *target_identity(Arena *arena, const Target *target);
