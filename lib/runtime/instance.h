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

// Has all work in the memory of the one that needs most. They must then run one at a time, and none
// after another has been destroyed.
void instances_share_memory(NpucInstance *const *instances, size_t count);
// Its arenas and its threads' scratch.
NpucInput instance_memory(const NpucInstance *instance);

// The runs of a job, on an instance for each subject.
NPUC_MUST_USE NpucError *job_measure(Arena *arena, const Job *job, NpucInstance *const *instances,
                                     JobResult *results);

// Does a model's jobs in another process. Any number of threads may call `run`.
struct Delegate {
  NpucError *(*run)(Delegate *delegate, Arena *arena, Job job, JobResult *results);
  void (*release)(Delegate *delegate);
};
