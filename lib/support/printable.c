#include "support/printable.h"

#include "support/json.h"

#include <string.h>

size_t printable_character_bytes(const char *bytes, size_t length) {
  size_t size = utf8_character_bytes(bytes, length);
  if (!size)
    return 0;
  unsigned code = (unsigned char)bytes[0] & (size == 1 ? 0x7FU : 0x7FU >> size);
  for (size_t i = 1; i < size; i++)
    code = (code << 6) | ((unsigned char)bytes[i] & 0x3FU);
  bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return is_control || reorders ? 0 : size;
}

static const char *escape_all_but(Arena *arena, const char *string, const char *kept) {
  Text text = {.arena = arena};
  for (size_t left = strlen(string), size; left; string += size, left -= size) {
    size = strchr(kept, *string) ? 1 : printable_character_bytes(string, left);
    if (size) {
      text_append(&text, string, size);
    } else {
      text_printf(&text, "\\x%02x", (unsigned char)*string);
      size = 1;
    }
  }
  return text_string(&text);
}

const char *printable(Arena *arena, const char *name) { return escape_all_but(arena, name, ""); }

const char *printable_lines(Arena *arena, const char *message) {
  return escape_all_but(arena, message, "\n\t");
}
