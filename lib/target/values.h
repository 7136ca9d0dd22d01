// Reading single JSON values of a description.
#pragma once

#include "support/arena.h"

#include <jansson.h>

// A copy, or NULL unless the value is a string.
const char *string_from_json(Arena *arena, const json_t *value);

// Consumes `rule`, which says what the value must be, and adds what it is. `value` may be NULL.
NPUC_MUST_USE NpucError *wrong_value(NpucError *rule, const json_t *value);
