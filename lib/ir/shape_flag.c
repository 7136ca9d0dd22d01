#include "ir/shape_flag.h"

#include "support/parse.h"

#include <string.h>

NpucError *shape_flag_parse(const char *text, Shape *shape) {
  *shape = (Shape){0};
  if (strcmp(text, "scalar") == 0)
    return NULL;
  for (; shape->rank < MAX_RANK; text++) {
    size_t length = strcspn(text, "x");
    int64_t *size = &shape->dims[shape->rank++];
    if (!parse_integer_bytes(text, length, size) || *size < 0)
      break;
    text += length;
    if (!*text)
      return NULL;
  }
  return error_new("expected a shape such as 1x3x224x224, of at most %d sizes, or 'scalar'",
                   MAX_RANK);
}
