#include "plugin/registry.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

NpucError *npuc_error_create(const char *format, ...) {
  Arena arena = {0};
  va_list arguments;
  va_start(arguments, format);
  NpucError *error = error_new("%s", arena_vprintf(&arena, format, arguments));
  va_end(arguments);
  arena_free(&arena);
  return error;
}

const char *take_message(Arena *arena, NpucError *error) {
  const char *message = arena_printf(arena, "%s", npuc_error_message(error));
  npuc_error_free(error);
  return message;
}

const char *registry_keep(NpucRegistry *registry, const char *text) {
  return text ? arena_string(&registry->arena, text, strlen(text)) : NULL;
}

NpucError *registry_refuse(NpucRegistry *registry, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *problem = arena_vprintf(&registry->arena, format, arguments);
  va_end(arguments);
  if (!registry->problem)
    registry->problem = problem;
  return error_new("%s", problem);
}

NpucError *registry_check_name(NpucRegistry *registry, const char *what, const char *name,
                               const char *punctuation) {
  if (!name || !*name)
    return registry_refuse(registry, "one %s has no name", what);
  const char *allowed = arena_printf(&registry->arena, LETTERS "0123456789%s", punctuation);
  if (strchr(LETTERS, *name) && !name[strspn(name, allowed)])
    return NULL;
  return registry_refuse(
      registry, "%s '%s': a name begins with a letter, and has only letters, digits and '%s'", what,
      name, punctuation);
}
