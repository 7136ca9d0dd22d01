// Writing JSON by hand, for programs that link no JSON library.
#pragma once

#include "support/text.h"

#include <stdbool.h>

// Appends a quoted string. A byte that is not part of valid UTF-8 becomes U+FFFD.
void json_append_string(Text *text, const char *string);

// Appends a number that reads back exactly, or `null` for a NaN or an infinity.
void json_append_number(Text *text, double number);

// The length of the UTF-8 character that `bytes` starts with, or 0 if it starts with none.
size_t utf8_character_bytes(const char *bytes, size_t length);
