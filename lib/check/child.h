// Work in a child process, so that a crash is a result like any other.
#pragma once

#include "support/error.h"
#include "support/text.h"

// Writes its answer to the descriptor, unless it fails. The process ends right after it, so it need
// free nothing.
typedef NpucError *ChildTask(const void *data, int descriptor);

// `crash` says how the child ended, unless that was by the job's return.
NPUC_MUST_USE NpucError *run_child(ChildTask *job, const void *data, Text *answer,
                                   const char **crash);
