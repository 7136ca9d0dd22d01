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

NpucError *registry_copy_attributes(NpucRegistry *registry, const char *owner,
                                    const NpucAttributeDefinition *given, AttributeDefList *copy) {
  static const AttributeKind kinds[] = {
      [NPUC_ATTRIBUTE_INT] = ATTRIBUTE_INT,       [NPUC_ATTRIBUTE_INTS] = ATTRIBUTE_INTS,
      [NPUC_ATTRIBUTE_FLOAT] = ATTRIBUTE_FLOAT,   [NPUC_ATTRIBUTE_BOOL] = ATTRIBUTE_BOOL,
      [NPUC_ATTRIBUTE_STRING] = ATTRIBUTE_STRING, [NPUC_ATTRIBUTE_SYMBOL] = ATTRIBUTE_SYMBOL,
      [NPUC_ATTRIBUTE_MAP] = ATTRIBUTE_MAP,       [NPUC_ATTRIBUTE_OTHER] = ATTRIBUTE_ANY,
  };
  for (; given && given->name; given++) {
    NpucError *error = registry_check_name(registry, "attribute", given->name, "_");
    if (error)
      return error;
    if (!given->kind || (unsigned)given->kind >= (unsigned)COUNT_OF(kinds))
      return registry_refuse(registry, "attribute '%s' of '%s' has no NpucAttributeKind",
                             given->name, owner);
    for (int i = 0; i < copy->count; i++)
      if (strcmp(copy->items[i].name, given->name) == 0)
        return registry_refuse(registry, "'%s' has two attributes called '%s'", owner, given->name);
    VEC_PUSH(&registry->arena, copy,
             (AttributeDef){registry_keep(registry, given->name), kinds[given->kind],
                            given->optional, registry_keep(registry, given->summary)});
  }
  return NULL;
}
