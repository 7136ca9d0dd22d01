// The signals that ask a process to end: SIGINT, SIGTERM and SIGHUP.
#pragma once

#include "support/arena.h"

#include <signal.h>

typedef struct {
  sigset_t held; // those that were not held already
} SignalHold;

// Makes them wait, in the calling thread, until the release. Holds may nest.
void signals_hold(SignalHold *hold);
// Releasing twice does no harm.
void signals_release(SignalHold *hold);

// Calls the handler for each that is not ignored, as SIGHUP is under nohup.
void signals_handle(void (*handler)(int));

// For programs. The signals still end the process, but wait for its main thread's holds whichever
// thread they reach, and first remove its scratch directory.
void signals_end_tidily(void);

// A temporary directory that such a signal removes too. A process has one at a time.
NPUC_MUST_USE NpucError *scratch_directory_create(Arena *arena, const char *stem,
                                                  const char **path);
void scratch_directory_remove(const char *path);
