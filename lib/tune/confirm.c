// A trial that looks fast may have been lucky, and one that is fast alone may not be so in the
// model. So the best of each task are measured again at length, and then the whole model with them
// takes turns with the default. Only what helps there becomes a winner.
#include "tune/tuner.h"

#include <math.h>
#include <stdlib.h>

enum { CONTENDERS = 3, MOST_ATTEMPTS = 3 };

// A gain below this share of the model is not worth the time that confirming it takes.
static const double least_share = 0.0005;
static const double retrial_seconds = 0.5;

static double bar_of(const Tuner *tuner, const Task *task) {
  const Finding *best = task->pick ? task->pick : task->winner;
  double ratio = best ? fmin(best->ratio, 1) : 1;
  return tuner->is_exact ? ratio
                         : fmin(tuner_margin(tuner) * ratio,
                                ratio - (least_share * tuner->variant_cost / task->cost));
}

// The fastest that has not been judged and is below the bar, or NULL.
static Finding *next_contender(const Tuner *tuner, const Task *task) {
  if (task->problem || task->is_left_out || task->cost <= 0)
    return NULL;
  Finding *best = NULL;
  double bar = bar_of(tuner, task);
  for (int i = 0; i < task->findings.count; i++) {
    Finding *finding = task->findings.items[i];
    if (!finding->is_judged && finding->ratio < (best ? best->ratio : bar))
      best = finding;
  }
  return best;
}

static double attempt_seconds(const Tuner *tuner) {
  int count = tuner->variant == &tuner->baseline ? 2 : 3;
  return (1.2 * tuner->build_seconds) + race_seconds(tuner, count, verdict_seconds(tuner));
}

static double task_retrial_seconds(const Tuner *tuner, const Task *task) {
  double each = task->trials ? task->seconds / task->trials : tuner->seconds_per_trial;
  return tuner->is_exact ? 2 * each : retrial_seconds + ((CONTENDERS + 1) * each);
}

double confirmation_seconds(const Tuner *tuner) {
  double seconds = attempt_seconds(tuner);
  // A second attempt does without what the first has shown to be of no use.
  if (seconds < 0.05 * tuner->budget.seconds)
    seconds *= 2;
  for (int i = 0; i < tuner->variant->tasks.count; i++)
    if (next_contender(tuner, tuner->variant->tasks.items[i]))
      seconds += task_retrial_seconds(tuner, tuner->variant->tasks.items[i]);
  return seconds;
}

static NpucError *write_verdict(Tuner *tuner, const Task *task, const Finding *finding,
                                TuningStatus status, Contrast contrast, const char *failure) {
  TuningRecord record = tuner_record(tuner, task->key, task->name, status, contrast);
  record.decisions = finding->decisions;
  record.script = finding->script;
  record.failure = failure;
  return tuning_db_append(tuner->database_path, &record, 1);
}

//===--- Alone ---===//

static Batch *retrial(const Tuner *tuner, Task *task) {
  Batch *batch = batch_create(tuner, task, true);
  for (Finding *finding; batch->trials.count < (tuner->is_exact ? 1 : CONTENDERS) &&
                         (finding = next_contender(tuner, task));) {
    finding->is_judged = true;
    VEC_PUSH(&batch->arena, &batch->trials, (Trial){.script = finding->script, .finding = finding});
  }
  Finding *holder = task->pick ? task->pick : task->winner;
  if (holder && !tuner->is_exact)
    VEC_PUSH(&batch->arena, &batch->trials, (Trial){.script = holder->script, .finding = holder});
  return batch;
}

static NpucError *choose_pick(Tuner *tuner, const Batch *batch) {
  Task *task = batch->task;
  Finding *best = NULL;
  NpucError *error = NULL;
  for (int i = 0; !error && i < batch->trials.count; i++) {
    const Trial *trial = &batch->trials.items[i];
    Finding *finding = trial->finding;
    bool holds = finding == task->pick || finding == task->winner;
    if (!trial->failure && trial->contrast.ratio <= 0) {
      finding->is_judged = holds;
      continue;
    }
    bool is_faster = !trial->failure && trial->contrast.is_faster;
    finding->ratio = is_faster ? trial->contrast.ratio : fmax(trial->contrast.ratio, 1);
    finding->is_exact = trial->is_exact;
    if (!holds && !is_faster)
      error = write_verdict(tuner, task, finding, TUNING_REJECTED, trial->contrast, trial->failure);
    else if (!holds && (!best || finding->ratio < best->ratio))
      best = finding;
  }
  if (best && best->ratio < bar_of(tuner, task))
    task->pick = best;
  return error;
}

static Task *most_gainful(const Tuner *tuner, const Map *done) {
  Task *best = NULL;
  double most = 0;
  for (int i = 0; i < tuner->variant->tasks.count; i++) {
    Task *task = tuner->variant->tasks.items[i];
    const Finding *contender = map_get(done, task) ? NULL : next_contender(tuner, task);
    double gain = contender ? task->cost * (bar_of(tuner, task) - contender->ratio) : 0;
    if (gain > most) {
      best = task;
      most = gain;
    }
  }
  return best;
}

static NpucError *measure_again(Tuner *tuner, Arena *arena) {
  Budget *budget = &tuner->budget;
  double end = budget->seconds - attempt_seconds(tuner);
  budget_aim_at(budget, end);
  Map done = {0};
  Batches batches = {0};
  NpucError *error = NULL;
  while (!error && !budget_is_cut_off(budget) && most_gainful(tuner, &done)) {
    tuner_show_progress(tuner, "measuring again");
    for (Task *task; batches.count < tuner->devices.count && (task = most_gainful(tuner, &done));) {
      map_put(arena, &done, task, task);
      VEC_PUSH(arena, &batches, retrial(tuner, task));
    }
    error = batches_compile(tuner, batches);
    if (!error) {
      batches_start_measuring(tuner, batches);
      error = devices_finish(&tuner->devices);
    }
    for (int i = 0; !error && i < batches.count; i++)
      error = choose_pick(tuner, batches.items[i]);
    batches_free(tuner, &batches);
  }
  return error;
}

//===--- In the whole model ---===//

static Finding *applied(const Task *task) { return task->pick ? task->pick : task->winner; }

static NpucError *set_up_tuned(Tuner *tuner, const void *data) {
  const Variant *variant = data;
  tuner->session.module = variant->module;
  Builder b = builder_new(tuner->arena, tuner->session.context);
  for (int i = 0; i < variant->tasks.count; i++) {
    const Task *task = variant->tasks.items[i];
    for (int k = 0; applied(task) && k < task->kernels.count; k++) {
      const char *problem = space_set_script(&b, task->kernels.items[k], applied(task)->script);
      if (problem)
        return error_new("@%s: %s", task->name, problem);
    }
  }
  tasks_mark_kernels(tuner->arena, variant);
  return NULL;
}

// Withdraws the schedule that was applied.
static NpucError *reject(Tuner *tuner, Task *task, Contrast contrast, const char *failure) {
  Finding *finding = applied(task);
  if (task->pick) {
    task->pick = NULL;
  } else {
    task->winner = NULL;
    tuner->is_compared = false;
    tuner->result.ratio = tuner->variant_ratio;
    tuner->result.cost = tuner->variant_ratio * tuner->result.other_cost;
  }
  finding->ratio = fmax(finding->ratio, 1);
  return write_verdict(tuner, task, finding, TUNING_REJECTED, contrast, failure);
}

static bool has_picks(Tasks tasks, bool only_inexact) {
  for (int i = 0; i < tasks.count; i++)
    if (tasks.items[i]->pick && !(only_inexact && tasks.items[i]->pick->is_exact))
      return true;
  return false;
}

// Where the whole is at fault and no one kernel is: the newest schedules go, and of those first the
// ones that round otherwise than the default.
static NpucError *reject_newest(Tuner *tuner, const char *failure, bool is_wrong) {
  Tasks tasks = tuner->variant->tasks;
  bool picks = has_picks(tasks, false), inexact = is_wrong && has_picks(tasks, true);
  NpucError *error = NULL;
  for (int i = 0; !error && i < tasks.count; i++) {
    Task *task = tasks.items[i];
    const Finding *finding = picks ? task->pick : task->winner;
    if (finding && !(inexact && finding->is_exact))
      error = reject(tuner, task, (Contrast){0}, failure);
  }
  return error;
}

// Rejects each schedule that does not help where it stands, and counts them.
static NpucError *judge_tasks(Tuner *tuner, Arena *arena, const ModelTiming *tuned,
                              const ModelTiming *usual, int *rejected) {
  NpucError *error = NULL;
  for (int i = 0; !error && i < tuner->variant->tasks.count; i++) {
    Task *task = tuner->variant->tasks.items[i];
    if (!applied(task))
      continue;
    Contrast contrast = samples_contrast(timing_sum(arena, tuned, part_is_of_task, task),
                                         timing_sum(arena, usual, part_is_of_task, task));
    applied(task)->in_model = contrast;
    double bar = fmin(tuner_margin(tuner), task->winner ? task->winner->in_model.ratio : 1);
    bool helps = task->pick ? contrast.is_faster && contrast.ratio < bar
                            : !contrast.is_slower || contrast.ratio * tuner_margin(tuner) <= 1;
    *rejected += !helps;
    if (!helps)
      error = reject(tuner, task, contrast, NULL);
  }
  return error;
}

// The win comes first, so that a kill between the two records loses nothing.
static NpucError *crown_picks(Tuner *tuner) {
  NpucError *error = NULL;
  for (int i = 0; !error && i < tuner->variant->tasks.count; i++) {
    Task *task = tuner->variant->tasks.items[i];
    if (!task->pick)
      continue;
    error = write_verdict(tuner, task, task->pick, TUNING_WINNER, task->pick->in_model, NULL);
    if (!error && task->winner)
      error =
          write_verdict(tuner, task, task->winner, TUNING_REJECTED, task->winner->in_model, NULL);
    task->winner = task->pick;
    task->pick = NULL;
  }
  return error;
}

// `timings` are of the default, the variant under the default rules if that is another, and the
// tuned model. `is_final` becomes false if the model must be built again.
static NpucError *judge_model(Tuner *tuner, Arena *arena, const ModelTiming *timings, int count,
                              bool can_repeat, bool *is_final) {
  const ModelTiming *tuned = &timings[count - 1], *usual = &timings[count - 2];
  Contrast whole = samples_contrast(tuned->total, timings->total);
  Contrast own = samples_contrast(tuned->total, usual->total);
  int rejected = 0;
  NpucError *error = judge_tasks(tuner, arena, tuned, usual, &rejected);
  *is_final = !rejected || !can_repeat;
  bool gains = own.ratio < 1 && whole.ratio < 1;
  // Times show each kernel's own gain, so those that help need not wait for the next attempt, which
  // the budget may cut off. An NPU's layers overlap.
  if (error || (!*is_final && (tuner->is_exact || !gains)))
    return error;
  // Cycles can be held against those of an earlier comparison.
  bool has_fallen_back = tuner->is_exact && tuner->is_compared && whole.ratio > tuner->result.ratio;
  if (gains && !has_fallen_back) {
    tuner->result = whole;
    tuner->is_compared = *is_final;
    return crown_picks(tuner);
  }
  // What is neither faster nor slower waits for the gains of further trials.
  if (!own.is_slower && !has_fallen_back) {
    tuner->is_compared |= !has_picks(tuner->variant->tasks, false);
    return NULL;
  }
  *is_final = false;
  return reject_newest(tuner, "the whole model was no faster", false);
}

static NpucError *compare_model(Tuner *tuner, Arena *arena, bool can_repeat, bool *is_final) {
  Build build = whole_build(tuner, set_up_tuned, tuner->variant);
  NpucError *error = builds_run(tuner, arena, &build, 1);
  Race race = {.failure = build.failure};
  int count = tuner->variant == &tuner->baseline ? 2 : 3;
  if (!error && build.artifact) {
    tuner->build_seconds = build.seconds;
    NpucModel *artifacts[] = {tuner->baseline.artifact, tuner->variant->artifact, NULL};
    artifacts[count - 1] = build.artifact;
    error = race_models(tuner, arena, artifacts, count, verdict_seconds(tuner), &race);
  }
  const char *fault = race.timings ? race.timings[count - 1].wrong : race.failure;
  *is_final = !fault;
  if (!error && fault) {
    tuner_warn(tuner, "some schedules are withdrawn, since the whole model fails with them: %s",
               fault);
    error = reject_newest(tuner, fault, race.timings != NULL);
  } else if (!error && race.timings) {
    can_repeat &= budget_left(&tuner->budget) > attempt_seconds(tuner);
    error = judge_model(tuner, arena, race.timings, count, can_repeat, is_final);
  }
  npuc_model_unload(build.artifact);
  return error;
}

static bool needs_comparison(const Tuner *tuner) {
  Tasks tasks = tuner->variant->tasks;
  for (int i = 0; i < tasks.count; i++)
    if (tasks.items[i]->pick || (tasks.items[i]->winner && !tuner->is_compared))
      return true;
  return false;
}

NpucError *confirm_findings(Tuner *tuner) {
  Arena arena = {0};
  NpucError *error = measure_again(tuner, &arena);
  // This may use what the search was allowed beyond its end, and as much again.
  budget_aim_at(&tuner->budget, 1.03 * tuner->budget.seconds);
  bool is_final = false;
  for (int attempt = 1; !error && !is_final && needs_comparison(tuner); attempt++) {
    tuner_show_progress(tuner, "comparing the whole model");
    error = compare_model(tuner, &arena, attempt < MOST_ATTEMPTS, &is_final);
  }
  arena_free(&arena);
  return error;
}
