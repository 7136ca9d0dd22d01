// The search: rounds of batches, each given to the task that promises the most.
#include "tune/tuner.h"

#include "support/integer.h"

#include <math.h>

enum { BATCH_TRIALS = 8 };

// The share of its headroom that a task's first batch is expected to gain. The n-th gets one n-th.
static const double first_hope = 0.1;
// How much of a gain still counts after the next batch.
static const double gain_memory = 0.5;

static bool is_open(const Task *task) {
  return task->cost > 0 && !task->problem && !task->is_left_out && !search_is_spent(task->search);
}

// The cost that the next batch is expected to save, for each unit of what is scarce.
static double promise(const Tuner *tuner, const Task *task) {
  double batches = (double)(task->earlier_trials + task->proposed) / BATCH_TRIALS;
  double gain = task->cost * task_best_ratio(task) *
                ((first_hope * task->headroom / (batches + 1)) + task->recent_gain);
  if (tuner->options.max_trials)
    return gain;
  return gain / (task->trials ? task->seconds / task->trials : tuner->seconds_per_trial);
}

static Task *most_promising(const Tuner *tuner) {
  Task *best = NULL;
  double most = 0;
  for (int i = 0; i < tuner->variant->tasks.count; i++) {
    Task *task = tuner->variant->tasks.items[i];
    double hope = is_open(task) ? promise(tuner, task) : 0;
    if (hope > most) {
      best = task;
      most = hope;
    }
  }
  return best;
}

static int64_t trials_left(const Tuner *tuner) {
  uint64_t limit = tuner->options.max_trials;
  return limit && limit < INT64_MAX ? (int64_t)limit - tuner->proposed : INT64_MAX;
}

// A run with a limit on trials must not depend on the clock.
static uint64_t proposal_deadline(const Tuner *tuner, const Task *task) {
  const Budget *budget = &tuner->budget;
  double end = budget->cutoff;
  if (!tuner->options.max_trials)
    end = fmin(end, budget_now(budget) + 0.5 + (BATCH_TRIALS * task->compile_seconds));
  return isfinite(end) ? budget->start + (uint64_t)(1e9 * end) : 0;
}

static Batch *propose(Tuner *tuner, Task *task, int count) {
  double start = budget_now(&tuner->budget);
  Batch *batch = batch_create(tuner, task, false);
  Proposals proposals =
      search_propose(task->search, &batch->arena, count, proposal_deadline(tuner, task));
  for (int i = 0; i < proposals.count; i++) {
    const Proposal *proposal = proposals.items[i];
    // The default runs in every batch.
    if (proposal->is_default)
      search_observe(task->search, proposal, 1);
    else
      VEC_PUSH(&batch->arena, &batch->trials,
               (Trial){.script = proposal->script, .proposal = proposal});
  }
  // A search that finds nothing must lose its turn too.
  task->proposed += proposals.count ? batch->trials.count : count;
  task->recent_gain *= gain_memory;
  tuner->proposed += batch->trials.count;
  batch->seconds = budget_now(&tuner->budget) - start;
  return batch;
}

// Enough for each core and each device. With a limit on trials the same on every machine, since it
// decides what the search has learnt when it proposes.
static int64_t batches_in_round(const Tuner *tuner) {
  if (tuner->options.max_trials)
    return max_i64((int64_t)tuner->options.remote_count, tuner->is_exact ? 2 : 1);
  return max_i64(devices_at_hand(&tuner->devices), ceil_div(tuner->cores, BATCH_TRIALS));
}

// It should take about so many seconds at most.
static NpucError *prepare_round(Tuner *tuner, double seconds, Batches *batches) {
  int64_t wanted = batches_in_round(tuner);
  while (batches->count < wanted && trials_left(tuner) > 0 && !budget_is_cut_off(&tuner->budget)) {
    Task *task = most_promising(tuner);
    if (!task)
      break;
    double each = task->trials ? task->seconds / task->trials : tuner->seconds_per_trial;
    double fitting = fmin(BATCH_TRIALS, fmax(seconds / (double)wanted / each, 1));
    Batch *batch = propose(tuner, task, (int)min_i64((int64_t)fitting, trials_left(tuner)));
    if (batch->trials.count)
      VEC_PUSH(tuner->arena, batches, batch);
    else
      batches_free(tuner, &(Batches){.items = &batch, .count = 1});
  }
  return batches_compile(tuner, *batches);
}

static NpucError *observe(Tuner *tuner, Batch *batch) {
  Task *task = batch->task;
  double before = task_best_ratio(task);
  TuningRecords records = {0};
  for (int i = 0; i < batch->trials.count; i++) {
    const Trial *trial = &batch->trials.items[i];
    if (!trial->failure && trial->contrast.ratio <= 0)
      continue;
    search_observe(task->search, trial->proposal, trial->contrast.ratio);
    TuningRecord record = tuner_record(tuner, task->key, task->name, TUNING_TRIAL, trial->contrast);
    record.failure = trial->failure;
    record.decisions = trial->proposal->decisions;
    record.script = trial->script;
    VEC_PUSH(&batch->arena, &records, record);
    task->failures += trial->failure != NULL;
    if (trial->failure)
      continue;
    Finding *finding = task_finding(tuner, task, trial->script, trial->proposal->decisions);
    finding->ratio = trial->contrast.ratio;
    finding->is_exact = trial->is_exact;
  }
  if (!records.count)
    return NULL;
  task->recent_gain += (1 - gain_memory) * fmax(1 - (task_best_ratio(task) / before), 0);
  task->trials += records.count;
  task->seconds += batch->seconds;
  tuner->trials += records.count;
  tuner->seconds_per_trial = (tuner->seconds_per_trial + (batch->seconds / records.count)) / 2;
  return tuning_db_append(tuner->database_path, records.items, records.count);
}

// The seconds that the search may still take. Sets the ending if there are none.
static double time_for_trials(Tuner *tuner) {
  double left = budget_left(&tuner->budget) - confirmation_seconds(tuner);
  if (budget_is_stopped(&tuner->budget))
    tuner->ending = ENDED_BY_USER;
  else if (trials_left(tuner) <= 0)
    tuner->ending = ENDED_BY_TRIALS;
  else if (!most_promising(tuner))
    tuner->ending = ENDED_BY_SPACE;
  else if (left < tuner->seconds_per_trial)
    tuner->ending = ENDED_BY_BUDGET;
  return tuner->ending ? 0 : left;
}

// Devices elsewhere measure one round while the next is compiled here.
NpucError *search_tasks(Tuner *tuner, double pause) {
  Budget *budget = &tuner->budget;
  Batches measured = {0}, compiled = {0};
  NpucError *error = NULL;
  tuner->ending = ENDED_BY_NOTHING;
  for (bool goes_on = true; !error && (goes_on || compiled.count);) {
    tuner_show_progress(tuner, "searching");
    double left = time_for_trials(tuner);
    goes_on = left > 0 && budget_now(budget) < pause;
    if (goes_on)
      budget_aim_at(budget, budget_now(budget) + left);
    if (goes_on && !compiled.count)
      error = prepare_round(tuner, left, &compiled);
    if (error)
      break;
    Batches spare = measured;
    measured = compiled;
    compiled = spare;
    batches_start_measuring(tuner, measured);
    if (goes_on && !tuner->devices.shares_host)
      error = prepare_round(tuner, left / 2, &compiled);
    NpucError *loss = devices_finish(&tuner->devices);
    for (int i = 0; !error && i < measured.count; i++)
      error = observe(tuner, measured.items[i]);
    batches_free(tuner, &measured);
    if (error)
      npuc_error_free(loss);
    else
      error = loss;
  }
  batches_free(tuner, &compiled);
  return error;
}
