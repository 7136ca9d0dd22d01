#include "support/shell.h"

#include "support/text.h"

#include <string.h>

const char *shell_word(Arena *arena, const char *word) {
  static const char plain[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./,:";
  if (*word && !word[strspn(word, plain)])
    return word;
  Text text = {.arena = arena};
  text_printf(&text, "'");
  for (; *word; word++)
    text_append(&text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
  text_printf(&text, "'");
  return text_string(&text);
}

const char *shell_path(Arena *arena, const char *path) {
  return shell_word(arena, path[0] == '-' && path[1] ? arena_printf(arena, "./%s", path) : path);
}

const char *shell_option(Arena *arena, const char *name, const char *value) {
  return arena_printf(arena, "--%s%c%s", name, *value == '-' ? '=' : ' ', shell_word(arena, value));
}
