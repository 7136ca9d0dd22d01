#include "support/json.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t utf8_character_bytes(const char *bytes, size_t length) {
  static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  if (!length)
    return 0;
  unsigned char first = (unsigned char)bytes[0];
  if (first < 0x80)
    return 1;
  size_t size = 2 + (size_t)(first >= 0xE0) + (size_t)(first >= 0xF0);
  if (first < 0xC0 || first >= 0xF8 || size > length)
    return 0;
  uint32_t code = first & (0x7FU >> size);
  for (size_t i = 1; i < size; i++) {
    if ((bytes[i] & 0xC0) != 0x80)
      return 0;
    code = (code << 6) | (bytes[i] & 0x3F);
  }
  bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < smallest[size] || code > 0x10FFFF || surrogate ? 0 : size;
}

void json_append_string(Text *text, const char *string) {
  size_t length = strlen(string);
  text_append(text, "\"", 1);
  for (size_t i = 0; i < length;) {
    size_t size = utf8_character_bytes(string + i, length - i);
    unsigned char first = (unsigned char)string[i];
    if (!size)
      text_printf(text, "\\ufffd");
    else if (first == '"' || first == '\\')
      text_printf(text, "\\%c", first);
    else if (first == '\n')
      text_printf(text, "\\n");
    else if (first < 0x20 || first == 0x7F)
      text_printf(text, "\\u%04x", first);
    else if (first == 0xC2 && (unsigned char)string[i + 1] < 0xA0) // a terminal obeys these too
      text_printf(text, "\\u%04x", (unsigned char)string[i + 1]);
    else
      text_append(text, string + i, size);
    i += size ? size : 1;
  }
  text_append(text, "\"", 1);
}

void json_append_number(Text *text, double number) {
  if (!isfinite(number)) {
    text_printf(text, "null");
    return;
  }
  char digits[32];
  for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, number);
    if (strtod(digits, NULL) == number)
      break;
  }
  // The host program's locale may have a decimal comma.
  char *comma = strchr(digits, ',');
  if (comma)
    *comma = '.';
  text_printf(text, "%s", digits);
}
