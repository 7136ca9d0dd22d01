#include "target/values.h"

#include <stdlib.h>

NpucError *wrong_value(NpucError *rule, const json_t *value) {
  char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) : NULL;
  if (!text)
    return rule;
  NpucError *error = error_new("%s, not %s", npuc_error_message(rule), text);
  npuc_error_free(rule);
  free(text);
  return error;
}

const char *string_from_json(Arena *arena, const json_t *value) {
  return json_is_string(value)
             ? arena_string(arena, json_string_value(value), json_string_length(value))
             : NULL;
}
