// Where temporary files go.
#pragma once

#include "support/arena.h"

// $TMPDIR, or /tmp.
const char *temporary_root(void);

// A new directory there, for this user alone, whose name starts with `stem`.
NPUC_MUST_USE NpucError *temporary_directory_create(Arena *arena, const char *stem,
                                                    const char **path);

// Removes it with the files in it, of which a child that was killed may have left any. A signal
// handler may call it.
void temporary_directory_remove(const char *path);
