// Users' text in generated source: as a name, or in a comment.
#pragma once

#include "support/map.h"
#include "support/text.h"

#include <stdbool.h>

// The names in use. Start with `Names names = {.arena = arena}`.
typedef struct {
  Arena *arena;
  Map taken, last_numbers;
} Names;

// Letters, digits and underscores, and no digit first.
bool is_identifier(const char *text);
// Letters and digits, with single underscores between them. It begins with a letter, and ends soon
// after `longest` characters.
const char *plain_name(Arena *arena, const char *wanted, size_t longest);

// A free name that resembles `wanted`, which may be any text. It means nothing else in any of the
// languages, and is none of the printer's own, which begin with "npuc_".
const char *names_take(Names *names, const char *wanted);
// The same, but always with a number at its end: the next one for that stem, from 0.
const char *names_take_numbered(Names *names, const char *stem);
// At the end of its scope.
void names_release(Names *names, const char *name);

// Appends lines that begin with "//". Any byte that could end or continue one becomes \xNN.
void append_comment(Text *text, const char *words);
// In quotes, and in ASCII. A text that is longer than C promises to take is cut, and ends in "...".
const char *string_literal(Arena *arena, const char *words);
