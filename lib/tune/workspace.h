// A temporary directory that goes however its process ends, by SIGKILL too.
#pragma once

#include "support/arena.h"

#include <sys/types.h>

typedef struct {
  const char *path; // NULL while there is none
  pid_t janitor;    // a child that removes it when the last holder of `lifeline` is gone
  int lifeline;
} Workspace;

NPUC_MUST_USE NpucError *workspace_open(Arena *arena, Workspace *workspace);
// Accepts one that is zeroed or failed to open.
void workspace_close(Workspace *workspace);
