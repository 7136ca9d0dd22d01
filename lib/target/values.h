// Reading single JSON values of a description.
#pragma once

#include "support/arena.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

// Takes 49152.0 as well as 49152. `value` may be NULL.
bool whole_number(const json_t *value, int64_t *number);

// A copy, or NULL unless the value is a string.
const char *string_from_json(Arena *arena, const json_t *value);

// Consumes `rule`, which says what the value must be, and adds what it is. `value` may be NULL.
NPUC_MUST_USE NpucError *wrong_value(NpucError *rule, const json_t *value);
