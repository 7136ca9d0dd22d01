// The directory of --reproducer may hold an earlier reproducer, and nothing that a user has made.
// A file of checksums tells the two apart.
#pragma once

#include "check/check.h"
#include "support/file.h"

// Refuses a directory whose files may not be replaced. Accepts a request without one.
NPUC_MUST_USE NpucError *reproducer_directory_check(Arena *arena, const CheckRequest *request);
// Checks it again, and leaves it existing and empty.
NPUC_MUST_USE NpucError *reproducer_directory_clear(Arena *arena, const CheckRequest *request);
// Notes the checksums of the files that have been written in it, and adds the command.
NPUC_MUST_USE NpucError *reproducer_directory_finish(Arena *arena, const char *directory,
                                                     CommandValues names, const char *command);
