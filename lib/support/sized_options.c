#include "support/sized_options.h"

#include <string.h>

enum { MOST_OPTION_BYTES = 4096 };

NpucError *sized_options_read(const void *given, void *options, size_t size,
                              const char *type_name) {
  memset(options, 0, size);
  if (!given)
    return NULL;
  size_t given_size = *(const size_t *)given;
  // The usual slips leave it zero, a pointer's size, or anything at all.
  if (given_size <= sizeof given || given_size > MOST_OPTION_BYTES || given_size % sizeof(size_t))
    return error_new("set the options' struct_size to sizeof(%s)", type_name);
  for (size_t i = size; i < given_size; i++)
    if (((const char *)given)[i])
      return error_new("a field of %s is set that npuc " NPUC_VERSION
                       " does not know; use a newer release",
                       type_name);
  memcpy(options, given, given_size < size ? given_size : size);
  return NULL;
}
