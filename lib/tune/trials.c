// Measures a batch on a device, in that device's thread.
//
// A first job runs each trial once and fetches its answer. If that job fails, each trial is run
// alone to find the one at fault. Those that are right and not hopeless then take turns with the
// default.
#include "tune/tuner.h"

#include "runtime/model.h"
#include "tune/answers.h"

#include <math.h>

// A trial is hopeless at so many times the best cost, and is killed at so many times the default's.
static const double hopeless_factor = 1.4, limit_factor = 20;
// For a process to start and load its code. A GPU's driver compiles that first.
static const double start_seconds = 3, gpu_start_seconds = 20;

static const struct {
  size_t least_runs, runs;
  uint64_t enough_ms;
} efforts[] = {[false] = {6, 22, 120}, [true] = {12, 102, 400}};

// More than the last cache of most processors holds.
enum { MOST_COLD_BYTES = 96 << 20, LEAST_COOLED_WEIGHTS = 4096 };

typedef VEC(Trial *) Field;

typedef struct {
  Batch *batch;
  Device *device;
  Arena arena;
  const char *failure; // of the latest job
} Bench;

// What the rest of the model reads between two launches of the kernel.
static uint64_t cold_bytes(const Tuner *tuner, const Task *task) {
  const NpucModel *model = tuner->variant->artifact;
  const NpucEntry *entry = npuc_model_entry(model, 0);
  if (target_has_device(tuner->target) || task->weight_bytes < LEAST_COOLED_WEIGHTS ||
      entry->step_count == 1)
    return 0;
  double others = (double)model->weight_bytes - (double)task->weight_bytes;
  for (size_t i = 0; i < entry->arena_count; i++)
    others += (double)entry->arenas[i].bytes;
  return (uint64_t)fmin(fmax(others, 0), MOST_COLD_BYTES);
}

static uint64_t limit_ms(const Tuner *tuner, const Task *task, const Job *job) {
  double share = task->cost / fmax(tuner->variant_cost, 1) / task->launches;
  // No memory is slower than 100 MB/s.
  double turn = turn_seconds(limit_factor * share * tuner->run_seconds) +
                ((double)(job->options.cold_bytes + task->weight_bytes) / 1e8);
  double start = tuner->target->gpu ? gpu_start_seconds * (double)job->subject_count
                                    : start_seconds + tuner->load_seconds;
  double turns = (double)(job->subject_count * (job->options.least_runs + 2));
  return job->options.enough_ms + (uint64_t)(1e3 * (start + (turns * turn)));
}

// The default comes first among the results. With `answers` each runs once.
static RpcOutcome run_field(Bench *bench, Field field, Answer *answers, JobResult **results) {
  const Tuner *tuner = bench->batch->tuner;
  const Task *task = bench->batch->task;
  JobSubject *subjects = ARENA_NEW(&bench->arena, JobSubject, field.count + 1);
  *results = ARENA_NEW(&bench->arena, JobResult, field.count + 1);
  for (int i = 0; i <= field.count; i++) {
    const NpucEntry *entry = i ? field.items[i - 1]->entry : npuc_model_entry(task->reference, 0);
    if (answers && (bench->failure = answer_create(&bench->arena, entry, &answers[i])))
      return RPC_REFUSED;
    subjects[i] =
        (JobSubject){entry, task->inputs, answers ? answers[i].buffers : NULL, task->is_weight};
  }
  Job job = {subjects, (size_t)field.count + 1, tuner_job_options(tuner)};
  if (!answers) {
    job.options.shares_memory = true;
    job.options.cold_bytes = cold_bytes(tuner, task);
    job.options.least_runs = efforts[bench->batch->is_thorough].least_runs;
    job.options.runs = efforts[bench->batch->is_thorough].runs;
    job.options.enough_ms = efforts[bench->batch->is_thorough].enough_ms;
  }
  job.options.timeout_ms = limit_ms(tuner, task, &job);
  return run_job(tuner, bench->device, &bench->arena, &job, *results, &bench->failure);
}

// The first turn is slow for all, and most for whichever runs first.
static Samples settled_samples(Bench *bench, const JobResult *result) {
  Samples samples = result_samples(&bench->arena, result);
  return samples.count > 1 ? (Samples){samples.costs + 1, samples.count - 1} : samples;
}

static void take_costs(Bench *bench, Field field, const JobResult *results) {
  Samples usual = settled_samples(bench, results);
  for (int i = 0; i < field.count; i++)
    if (!field.items[i]->failure)
      field.items[i]->contrast = samples_contrast(settled_samples(bench, &results[i + 1]), usual);
}

static RpcOutcome screen(Bench *bench, Field field) {
  Answer *answers = ARENA_NEW(&bench->arena, Answer, field.count + 1);
  JobResult *results;
  RpcOutcome outcome = run_field(bench, field, answers, &results);
  for (int i = 0; outcome == RPC_DONE && i < field.count; i++) {
    Trial *trial = field.items[i];
    trial->is_exact = answers_are_identical(&answers[i + 1], answers);
    if (!trial->is_exact)
      trial->failure = answer_difference(&bench->batch->arena, &answers[i + 1], answers, -1);
  }
  if (outcome == RPC_DONE)
    take_costs(bench, field, results);
  for (int i = 0; i <= field.count; i++)
    answer_free(&answers[i]);
  return outcome;
}

static RpcOutcome time_in_turns(Bench *bench, Field field) {
  JobResult *results;
  RpcOutcome outcome = run_field(bench, field, NULL, &results);
  if (outcome == RPC_DONE)
    take_costs(bench, field, results);
  return outcome;
}

// False when the device is lost.
static bool run_isolating(Bench *bench, Field field, RpcOutcome (*run)(Bench *, Field)) {
  Batch *batch = bench->batch;
  RpcOutcome outcome = field.count ? run(bench, field) : RPC_DONE;
  if (outcome == RPC_DONE || outcome == RPC_LOST)
    return outcome == RPC_DONE;
  outcome = run(bench, (Field){0});
  if (outcome != RPC_DONE && outcome != RPC_LOST)
    batch->problem = arena_printf(&batch->arena, "%s", bench->failure);
  for (int i = 0; outcome != RPC_LOST && !batch->problem && i < field.count; i++) {
    outcome = run(bench, (Field){.items = &field.items[i], .count = 1});
    if (outcome != RPC_DONE && outcome != RPC_LOST)
      field.items[i]->failure = arena_printf(&batch->arena, "%s", bench->failure);
  }
  return outcome != RPC_LOST;
}

// One run may have been disturbed, the default's too, so the trials are also held against each
// other.
static Field hopefuls(Bench *bench, Field field) {
  const Batch *batch = bench->batch;
  double bar = batch->best_ratio;
  for (int i = 0; i < field.count; i++)
    if (!field.items[i]->failure)
      bar = fmin(bar, field.items[i]->contrast.ratio);
  Field kept = {0};
  for (int i = 0; i < field.count; i++) {
    Trial *trial = field.items[i];
    if (!trial->failure && (batch->is_thorough || trial->contrast.ratio < 1 ||
                            trial->contrast.ratio <= hopeless_factor * bar))
      VEC_PUSH(&bench->arena, &kept, trial);
  }
  return kept;
}

static bool measure(Device *device, void *item) {
  Batch *batch = item;
  if (!batch->task->reference)
    return true;
  double start = budget_now(&batch->tuner->budget);
  Bench bench = {.batch = batch, .device = device};
  Field field = {0};
  for (int i = 0; i < batch->trials.count; i++)
    if (batch->trials.items[i].entry && !batch->trials.items[i].failure)
      VEC_PUSH(&bench.arena, &field, &batch->trials.items[i]);
  bool is_done = run_isolating(&bench, field, screen);
  if (is_done && !batch->problem && !batch->tuner->is_exact)
    is_done = run_isolating(&bench, hopefuls(&bench, field), time_in_turns);
  for (int i = 0; i < field.count; i++)
    if (!is_done || batch->problem || field.items[i]->failure)
      field.items[i]->contrast = (Contrast){0};
  device->trials += is_done && !batch->is_thorough ? field.count : 0;
  batch->seconds += (budget_now(&batch->tuner->budget) - start) / device->owner->count;
  arena_free(&bench.arena);
  return is_done;
}

void batches_start_measuring(Tuner *tuner, Batches batches) {
  devices_start(&tuner->devices, measure, (void *const *)batches.items, batches.count);
}
