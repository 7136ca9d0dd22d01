// Whole numbers in what Jansson has read. It is inline, since a device has no Jansson to link.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

// Takes 4.0, which some tools write for 4, unless it is so large that it may have lost digits.
// `value` may be NULL.
static inline bool json_whole_number(const json_t *value, int64_t *number) {
  double real = json_real_value(value);
  bool is_exact = json_is_real(value) && real >= -0x1p53 && real <= 0x1p53;
  *number = is_exact ? (int64_t)real : json_integer_value(value);
  return json_is_integer(value) || (is_exact && (double)*number == real);
}
