// Users' text in generated source: as a name, or in a comment.
#pragma once

#include "support/map.h"
#include "support/text.h"

// The names in use. Start with `Names names = {.arena = arena}`.
typedef struct {
  Arena *arena;
  Map taken, last_numbers;
} Names;

// A free name that resembles `wanted`, which may be any text. It means nothing else in any of the
// languages, and is none of the printer's own, which begin with "npuc_".
const char *names_take(Names *names, const char *wanted);
// The same, but always with a number at its end: the next one for that stem, from 0.
const char *names_take_numbered(Names *names, const char *stem);
// At the end of its scope.
void names_release(Names *names, const char *name);

// Appends lines that begin with "//". Any byte that could end or continue one becomes \xNN.
void append_comment(Text *text, const char *words);
