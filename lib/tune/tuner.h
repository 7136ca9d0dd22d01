// What the parts of a tuning run share.
#pragma once

#include "npuc/tuner.h"

#include "driver/session.h"
#include "runtime/feed.h"
#include "schedule/space.h"
#include "tune/devices.h"
#include "tune/samples.h"
#include "tune/search.h"
#include "tune/workspace.h"

// A schedule that has given the right answer, in this run or an earlier one.
typedef struct {
  const char *script;
  Decisions decisions;
  double ratio;      // of its cost to the default's, alone
  Contrast in_model; // the same within the whole model, once that has been measured
  bool is_exact;     // its answer was the default's bit for bit
  bool is_judged;    // it has been measured again, and is no contender any more
} Finding;

// One distinct kernel of the model.
typedef struct {
  const char *key, *name, *nodes;
  MlirOperation kernel;
  OpList kernels;       // all that have its key
  const char *mark;     // by which an artifact's steps are known as theirs
  MlirOperation launch; // its first, or null
  int entry;            // of that launch, or the kernel's own if it is an entry point; or -1

  NpucInput *inputs; // what it reads there
  bool *is_weight;
  uint64_t weight_bytes;

  // In the model under the default rules.
  double cost; // of all of its launches
  int launches;
  double work;     // operations and bytes, which unlike the cost are the same in every run
  double headroom; // the share of that cost which the machine's peak leaves to be gained

  Search *search;
  NpucModel *reference; // the kernel alone, with the default schedule
  double compile_seconds;
  const char *problem; // why it cannot be tuned, or NULL
  bool is_left_out;    // it is another shard's
  int proposed, trials, earlier_trials, failures;
  double seconds;     // that its trials have taken
  double recent_gain; // a fading mean of the share that each batch has gained
  VEC(Finding *) findings;
  Map by_script;
  Finding *winner; // as the database has it
  Finding *pick;   // better than that alone, and waiting for the whole model's verdict
} Task;

typedef VEC(Task *) Tasks;

// The model under one choice of algorithms, with loops and without schedules.
typedef struct {
  MlirModule module;
  OpList entries;
  AlgorithmPoints points;
  Tasks tasks;
  VEC(Tensor) tensors; // that the tasks' inputs point into
  NpucModel *artifact; // under the default rules, and with entry points that capture those inputs
} Variant;

// An algorithm other than the default.
typedef struct {
  const AlgorithmPoint *point;
  int64_t value;
  Contrast in_model;
} AlgorithmChoice;

typedef enum {
  ENDED_BY_NOTHING,
  ENDED_BY_BUDGET,
  ENDED_BY_TRIALS,
  ENDED_BY_SPACE,
  ENDED_BY_USER
} Ending;

// It must not move.
typedef struct {
  NpucTuneOptions options;
  NpucCompileOptions compile_options;
  Session session; // its module is the model as it was read
  Arena *arena;
  Target *target;
  const char *database_path, *target_key;
  Workspace workspace; // for the artifacts that children compile
  TuningDb database;   // as it was at the start
  Budget budget;
  Devices devices;
  CostModel *cost_model;
  int cores, artifact_serial;
  size_t threads;
  bool is_exact;    // costs are a simulator's cycles; otherwise they are nanoseconds
  double tolerance; // for the whole model's answer, as Tolerance has it

  Variant baseline, other;
  Variant *variant; // the one whose kernels are tuned
  VEC(AlgorithmChoice) algorithms;
  VEC(Feed) feeds; // one for each entry point

  // What the whole model takes: to become loops, then an artifact, to be loaded, and to run once.
  double lowering_seconds, build_seconds, load_seconds, run_seconds;
  double variant_cost, variant_ratio; // under the default rules; the ratio is to the baseline
  Contrast result;                    // of the model as the database gives it, against the default
  bool is_compared;                   // with the winners' schedules, in this run

  int64_t proposed, trials, earlier_algorithm_trials;
  double seconds_per_trial; // lately, over all tasks
  Ending ending;
  const char *activity;
  double last_progress;
} Tuner;

//===--- tuner.c ---===//

void tuner_warn(Tuner *tuner, const char *format, ...) PRINTF_LIKE(2);
void tuner_show_progress(Tuner *tuner, const char *activity);
// With the fields that all records of the run share.
TuningRecord tuner_record(const Tuner *tuner, const char *key, const char *name,
                          TuningStatus status, Contrast contrast);
// The least gain that is taken for one, as a ratio of costs.
static inline double tuner_margin(const Tuner *tuner) { return tuner->is_exact ? 1 : 0.99; }

//===--- variants.c ---===//

// The module is null if the budget was cut off. The caller frees the variant after an error too.
NPUC_MUST_USE NpucError *variant_lower(Tuner *tuner, Decisions algorithms, Variant *variant);
void variant_free(Variant *variant);
// Makes it the one that is tuned. Its tasks get their inputs, their costs and their past.
NPUC_MUST_USE NpucError *variant_adopt(Tuner *tuner, Variant *variant);

//===--- tasks.c ---===//

void tasks_find(Tuner *tuner, Variant *variant);
// Puts each task's mark before its kernels' names, since an artifact keeps only the start of a
// name.
void tasks_mark_kernels(Arena *arena, const Variant *variant);
// Reads the task's records, and starts its search from them.
void task_resume(Tuner *tuner, Task *task);
// The finding with that script, which is added if it is new. The script and the decisions must
// outlive the task.
Finding *task_finding(Tuner *tuner, Task *task, const char *script, Decisions decisions);
// The least ratio among its findings, and at most 1.
double task_best_ratio(const Task *task);
void task_free(Task *task);

//===--- task_inputs.c ---===//

// Adds a copy of each entry point that also gives what the tasks read.
void add_capturing_entries(Arena *arena, const Variant *variant);
// Runs those. `is_done` stays false if the budget is cut off.
NPUC_MUST_USE NpucError *capture_inputs(Tuner *tuner, Variant *variant, bool *is_done);

//===--- trial_module.c ---===//

// One with no kernel yet, which the caller destroys.
MlirModule trial_module(const Builder *builder, const Task *task);
// Adds the entry point of that number. NULL, or why the script does not apply.
const char *trial_module_add(const Builder *builder, MlirModule module, const Task *task,
                             const char *script, int number);

//===--- builds.c ---===//

// Makes a module at LEVEL_NESTS the session's, in a child process.
typedef NpucError *BuildSetup(Tuner *tuner, const void *data);

typedef struct {
  BuildSetup *setup;
  const void *data;
  double limit_seconds;
  bool skips_verifier;

  // Both are NULL if the budget was cut off. The caller unloads the artifact.
  NpucModel *artifact;
  const char *failure;
  double seconds;
} Build;

// Compiles on all cores. An error is the system's.
NPUC_MUST_USE NpucError *builds_run(Tuner *tuner, Arena *arena, Build *builds, int count);
// The variant's `artifact`, which stays NULL if the budget is cut off.
NPUC_MUST_USE NpucError *build_variant(Tuner *tuner, Variant *variant);
// One with a limit that suits the whole model.
Build whole_build(const Tuner *tuner, BuildSetup *setup, const void *data);

//===--- timings.c ---===//

// A step of the whole model, or a layer of an NPU's stream.
typedef struct {
  const char *entry, *kernel, *nodes;
  Samples samples;
  double least_cost; // at the machine's peak; 0 where that is unknown
  double work;
} TimedPart;

// Of one artifact, over all of its entry points.
typedef struct {
  Samples total;
  VEC(TimedPart) parts;
  const char *wrong; // how its answer differs from the first artifact's, or NULL
} ModelTiming;

typedef struct {
  ModelTiming *timings; // one for each artifact; NULL after a failure or if the budget was cut off
  const char *failure;  // of the run
} Race;

// Runs whole models in turns, for about so long.
NPUC_MUST_USE NpucError *race_models(Tuner *tuner, Arena *arena, NpucModel *const *artifacts,
                                     int count, double seconds, Race *race);
// What that will take, when `seconds` are asked for.
double race_seconds(const Tuner *tuner, int count, double seconds);
// How long one that decides should take.
double verdict_seconds(const Tuner *tuner);
// In tasks.c.
bool part_is_of_task(const TimedPart *part, const void *task);
Samples timing_sum(Arena *arena, const ModelTiming *timing,
                   bool (*counts)(const TimedPart *part, const void *data), const void *data);

// The costs of a subject's runs.
Samples result_samples(Arena *arena, const JobResult *result);
JobOptions tuner_job_options(const Tuner *tuner);
// As device_run.
RpcOutcome run_job(const Tuner *tuner, Device *device, Arena *arena, const Job *job,
                   JobResult *results, const char **failure);
// What one sample of a subject takes among others.
double turn_seconds(double run_seconds);

//===--- batches.c ---===//

typedef struct {
  const char *script;
  const Proposal *proposal; // in the search
  Finding *finding;         // when it is measured again
  const NpucEntry *entry;

  // With neither a failure nor a ratio, it was never measured.
  const char *failure;
  Contrast contrast; // with the default
  bool is_exact;
} Trial;

// Schedules of one kernel that are measured in turns with its default.
typedef struct {
  Arena arena;
  const Tuner *tuner;
  Task *task;
  VEC(Trial) trials;
  VEC(NpucModel *) artifacts;
  bool is_thorough;
  double best_ratio;   // the task's, by which a trial is hopeless or not
  double seconds;      // that it has cost
  const char *problem; // of the default
} Batch;

typedef VEC(Batch *) Batches;

Batch *batch_create(const Tuner *tuner, Task *task, bool is_thorough);
// Also tells the user of each task that has turned out not to be tunable.
void batches_free(Tuner *tuner, Batches *batches);
NPUC_MUST_USE NpucError *batches_compile(Tuner *tuner, Batches batches);

//===--- trials.c ---===//

// devices_finish waits for it.
void batches_start_measuring(Tuner *tuner, Batches batches);

//===--- The stages of a run ---===//

// Chooses `tuner->variant` (algorithms.c).
NPUC_MUST_USE NpucError *tune_algorithms(Tuner *tuner);
// Makes trials until the time `pause`, or until it sets `tuner->ending`. It leaves the time that
// confirming them will take (rounds.c).
NPUC_MUST_USE NpucError *search_tasks(Tuner *tuner, double pause);
// Measures the best trials again, alone and in the whole model, and records the winners
// (confirm.c).
NPUC_MUST_USE NpucError *confirm_findings(Tuner *tuner);
double confirmation_seconds(const Tuner *tuner);

// The object of --json (summary.c). `error` is what ended the run, or NULL.
const char *tuner_summary(Tuner *tuner, const NpucError *error);
