// Work in a child process, so that a crash is a result like any other.
#pragma once

#include "support/process.h"
#include "support/text.h"

// `crash` says how the child ended, unless that was by the job's return.
NPUC_MUST_USE NpucError *run_child(ChildTask *job, const void *data, Text *answer,
                                   const char **crash);
