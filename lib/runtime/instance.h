// What jobs need of an instance, beyond npuc/runtime.h.
#pragma once

#include "runtime/job.h"
#include "runtime/model.h"

// Refuses buffers as npuc_instance_run would. `outputs` may be NULL.
NPUC_MUST_USE NpucError *entry_check_buffers(const NpucEntry *entry, const NpucInput *inputs,
                                             const NpucOutput *outputs);

// Runs a parallel loop on the instance's threads. On a GPU there are none, and it does nothing.
void instance_parallel_for(NpucInstance *instance, ArtifactTaskFunction *task, void *closure,
                           int64_t count);

// The runs of a job, on an instance for each subject.
NPUC_MUST_USE NpucError *job_measure(Arena *arena, const Job *job, NpucInstance *const *instances,
                                     JobResult *results);

// Does a model's jobs in another process. Any number of threads may call `run`.
struct Delegate {
  NpucError *(*run)(Delegate *delegate, Arena *arena, Job job, JobResult *results);
  void (*release)(Delegate *delegate);
};
