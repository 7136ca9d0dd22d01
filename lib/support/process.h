// Copies of this process that do one task, and never outlive it.
#pragma once

#include "support/error.h"

#include <stdbool.h>
#include <sys/types.h>

// The child is killed when this process ends. Returns as fork does.
pid_t fork_dependent(void);

// It may write an answer to the descriptor, where an error's message goes too. The process ends
// right after it, so it need free nothing.
typedef NpucError *ChildTask(const void *data, int descriptor);

typedef struct {
  pid_t id;
  int descriptor; // the other end of the task's; the caller closes it
} Process;

// The child leaves no core file.
NPUC_MUST_USE NpucError *process_start(ChildTask *task, const void *data, Process *process);
// `status` is as waitpid gives it.
NPUC_MUST_USE NpucError *process_wait(pid_t id, int *status);
// Whether the task returned an error.
bool process_has_refused(int status);
