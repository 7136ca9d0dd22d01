#include "support/text.h"

#include <stdio.h>
#include <string.h>

static char *extend(Text *text, size_t length) {
  if (text->capacity - text->length <= length) {
    text->capacity = 2 * (text->length + length) + 32;
    char *larger = arena_alloc(text->arena, text->capacity, 1);
    if (text->length)
      memcpy(larger, text->bytes, text->length);
    text->bytes = larger;
  }
  text->length += length;
  return text->bytes + text->length - length;
}

void text_append(Text *text, const void *bytes, size_t length) {
  if (length)
    memcpy(extend(text, length), bytes, length);
}

void text_printf(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (length <= 0)
    return;
  va_start(arguments, format);
  vsnprintf(extend(text, (size_t)length), (size_t)length + 1, format, arguments);
  va_end(arguments);
}

const char *text_string(const Text *text) { return text->bytes ? text->bytes : ""; }
