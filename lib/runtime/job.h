// A job: runs of one or more entry points, with all that there is to know of them afterwards. It is
// plain data, so that it can be done in this process or, through rpc/client.h, in another.
#pragma once

#include "npuc/runtime.h"
#include "runtime/gpu/info.h"
#include "support/tensor_limits.h"

enum { JOB_MOST_RUNS = 100000000 };

typedef struct {
  const NpucEntry *entry;
  const NpucInput *inputs;   // as for npuc_instance_run
  const NpucOutput *outputs; // likewise; a remote job may leave it NULL, and then fetches none
  const bool *cold_inputs;   // those that stand for weights; may be NULL. See `cold_bytes`.
} JobSubject;

// Zero is each field's default.
typedef struct {
  // As in NpucInstanceOptions, but that the driver is a path on the machine that does the job.
  size_t threads;
  const char *device, *driver;
  uint64_t driver_timeout_ms;
  bool random_timing;
  uint64_t timing_seed;
  const char *dump_directory; // for the streams of the first subject's first run

  // Timed runs of each subject, at least 1. The subjects take turns, and all get as many.
  size_t runs;
  // If set, the runs end early once they have taken so long and there are `least_runs` of them.
  uint64_t enough_ms;
  size_t least_runs;
  bool warm_up; // 10 runs or 0.2 s for each subject, whichever ends first
  // Before each timed run, the threads read so many other bytes between them, as the rest of a
  // model would, and then the working memory, the outputs and those inputs that are not cold.
  uint64_t cold_bytes;
  // The subjects have one working memory, and in a remote job the same outputs where none is
  // fetched. Where in memory a buffer lies decides up to a tenth of a kernel's time. But a subject
  // may then be right only by what another has left, so no answer of such a job proves anything.
  bool shares_memory;

  bool profile;        // times each step
  bool timeline;       // the same, and each NPU instruction in the last run
  bool keeps_samples;  // each run's times, and not only their statistics
  bool measures_peak;  // of a CPU
  bool lists_devices;  // of a GPU, and runs nothing
  bool only_loads;     // creates the instances, and runs nothing
  uint64_t timeout_ms; // for all of a remote job but its transfers; 0 for no limit
} JobOptions;

static inline bool job_has_runs(const JobOptions *options) {
  return !options->lists_devices && !options->only_loads;
}

typedef struct {
  const JobSubject *subjects;
  size_t subject_count;
  JobOptions options;
} Job;

typedef struct {
  double min_ms, median_ms, max_ms;
  double *samples_ms; // with `keeps_samples`: each run's, in order
} JobTimes;

typedef struct {
  JobTimes times; // with `profile` or `timeline`
  // Of the last run.
  NpucStepTime last;
  NpucCounters counters;
  NpucInstructionTimes *instructions; // with `timeline`, if the driver times them
  size_t instruction_count;
} JobStep;

typedef struct {
  size_t rank;
  int64_t dims[MAX_RANK];
} JobShape;

// Of one subject. It lives in the caller's arena.
typedef struct {
  size_t runs, threads;
  JobTimes times;
  JobTimes device_times;      // on a GPU, without the copies
  const char *device;         // NULL if the model has no GPU
  bool is_emulated;           // so its times say nothing of performance
  double load_ms;             // to create the instance and, in a remote job, to load the model
  uint64_t peak_memory_bytes; // of the process; 0 where the system does not tell
  double peak_gflops;

  JobShape *shapes; // the outputs' true ones
  JobStep *steps;
  size_t output_count, step_count;

  bool has_counters, is_modelled; // an NPU's, of the last run
  NpucCounters counters;
  NpucCounters *layers;
  size_t layer_count;

  GpuInfoList devices; // with `lists_devices`, and then nothing else is set
} JobResult;

// Does the job in this process, and gives a result for each subject.
NPUC_MUST_USE NpucError *job_run(Arena *arena, const Job *job, JobResult *results);
