// Everything that keeps a model from being imported, gathered into one error.
#pragma once

#include "support/map.h"

typedef struct ProblemGroup ProblemGroup;

// Start with `Problems problems = {.arena = arena}`.
typedef struct {
  Arena *arena;
  VEC(ProblemGroup *) groups;
  Map groups_by_text;
} Problems;

// Things of one kind with the same cause share a line: "<kind>s 'a', 'b': <cause>". `kind` is a
// singular such as "input" or "Conv node".
void problems_add(Problems *problems, const char *kind, const char *name, const char *cause);

// NULL when there are none.
NPUC_MUST_USE NpucError *problems_error(const Problems *problems);
