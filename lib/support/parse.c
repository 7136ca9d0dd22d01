#include "support/parse.h"

#include "support/integer.h"

#include <string.h>

bool parse_integer_bytes(const char *text, size_t length, int64_t *value) {
  bool negative = length > 0 && text[0] == '-';
  if (length == (size_t)negative)
    return false;
  int64_t result = 0;
  for (size_t i = negative; i < length; i++) {
    int digit = text[i] - '0';
    if (digit < 0 || digit > 9 || !checked_mul(result, 10, &result) ||
        !checked_add(result, negative ? -digit : digit, &result))
      return false;
  }
  *value = result;
  return true;
}

bool parse_integer(const char *text, int64_t *value) {
  return parse_integer_bytes(text, strlen(text), value);
}

bool parse_list_item(const char **rest, const char **item, size_t *length) {
  *item = *rest + strspn(*rest, ",");
  *length = strcspn(*item, ",");
  *rest = *item + *length;
  return *length > 0;
}
