// Text that grows in an arena.
#pragma once

#include "support/arena.h"

// Start with `Text text = {.arena = arena}`. It may hold NUL bytes, and always ends with one more.
typedef struct {
  Arena *arena;
  char *bytes;
  size_t length, capacity;
} Text;

void text_append(Text *text, const void *bytes, size_t length);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
const char *text_string(const Text *text);
