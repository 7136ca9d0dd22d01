// An instance's part of a GPU: its buffers, and the queue that runs its steps.
#pragma once

#include "runtime/gpu/backend.h"

typedef struct GpuSession GpuSession;

// `choice` is NpucInstanceOptions.device. The session lives in `arena`. The caller closes it even
// after a failure.
NPUC_MUST_USE NpucError *gpu_session_open(Arena *arena, const NpucEntry *entry, const char *choice,
                                          GpuSession **session);

// Accepts NULL.
void gpu_session_close(GpuSession *session);

const char *gpu_session_device_name(const GpuSession *session);

// The buffers have been checked. A run that fails writes no output.
NPUC_MUST_USE NpucError *gpu_session_run(GpuSession *session, const NpucInput *inputs,
                                         const NpucOutput *outputs, GpuTimes *times);

// The start of the first arena after a run, as far as it holds statuses and sizes.
const char *gpu_session_words(const GpuSession *session);
