// Words for a POSIX shell, in the commands that we run or suggest.
#pragma once

#include "support/arena.h"

// Quoted where it has to be.
const char *shell_word(Arena *arena, const char *word);

// The same for a path, which gets "./" where a program would take it for an option.
const char *shell_path(Arena *arena, const char *path);

// "--NAME VALUE", or "--NAME=VALUE" where a program would take the value for the next option.
const char *shell_option(Arena *arena, const char *name, const char *value);
