// Reading numbers and lists that users typed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// True only when the whole text is an optional '-' and decimal digits, and the value fits.
bool parse_integer(const char *text, int64_t *value);
bool parse_integer_bytes(const char *text, size_t length, int64_t *value);

// Steps through a comma-separated list, skipping empty items. Start with `*rest` at the list.
bool parse_list_item(const char **rest, const char **item, size_t *length);
