// Reads a description as target_json wrote it: whole, valid, and with no escapes in its keys.
// It needs no JSON library, so that the runtime builds for a board with the C library alone.
// What users write goes through target_load.
#pragma once

#include "target/machine.h"

#include <stdbool.h>

// False unless the dotted `key` is there, and its value is an integer.
bool written_integer(const char *description, const char *key, int64_t *value);

// False unless the description is that of an NPU that can exist.
bool written_machine(const char *description, Machine *machine);
