// Text from a file, made safe to show. A model's names must not steer the user's terminal.
#pragma once

#include "support/arena.h"

// The length of the character that `bytes` starts with. 0 for a byte that is no UTF-8, a control
// character, or one that changes the direction of the text after it.
size_t printable_character_bytes(const char *bytes, size_t length);

// Each byte of any other character becomes \xNN.
const char *printable(Arena *arena, const char *name);

// The same, but line feeds and tabs stay.
const char *printable_lines(Arena *arena, const char *message);
