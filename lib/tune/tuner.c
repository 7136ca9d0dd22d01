// A whole run: profile the model, choose its algorithms, and then search and confirm in turns.
#include "tune/tuner.h"

#include "driver/compile.h"
#include "passes/graph/precision.h"
#include "passes/module_target.h"
#include "runtime/compare.h"
#include "support/cpu.h"
#include "support/sized_options.h"
#include "tune/shard.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Confirming along the way leaves something to show for a run that is cut short. The search gets so
// many times as long between two confirmations, and at least so many seconds.
static const double pause_factor = 10, least_pause_seconds = 15;
static const double progress_seconds = 0.2;
// Of the budget. A run that leaves more of it unused says why.
static const double notable_share = 0.2;
// Until a trial has been timed.
static const double first_trial_seconds = 0.1;

void tuner_warn(Tuner *tuner, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = arena_vprintf(tuner->arena, format, arguments);
  va_end(arguments);
  if (tuner->session.warn)
    tuner->session.warn(message, tuner->session.warn_data);
}

static double estimated_speedup(const Tuner *tuner) {
  if (!tuner->variant || tuner->variant_cost <= 0)
    return 1;
  double saved = 0, parts = 0;
  for (int i = 0; i < tuner->variant->tasks.count; i++) {
    const Task *task = tuner->variant->tasks.items[i];
    saved += task->cost * (1 - task_best_ratio(task));
    parts += task->cost;
  }
  return 1 / (tuner->variant_ratio * (1 - (saved / fmax(tuner->variant_cost, parts))));
}

void tuner_show_progress(Tuner *tuner, const char *activity) {
  double now = budget_now(&tuner->budget);
  if (!tuner->options.progress ||
      (activity == tuner->activity && now < tuner->last_progress + progress_seconds))
    return;
  tuner->activity = activity;
  tuner->last_progress = now;
  tuner->options.progress(&(NpucTuneProgress){.activity = activity,
                                              .seconds = now,
                                              .trials = (uint64_t)tuner->trials,
                                              .estimated_speedup = estimated_speedup(tuner),
                                              .confirmed_speedup = 1 / tuner->result.ratio},
                          tuner->options.user_data);
}

TuningRecord tuner_record(const Tuner *tuner, const char *key, const char *name,
                          TuningStatus status, Contrast contrast) {
  return (TuningRecord){.kernel = key,
                        .target = tuner->target_key,
                        .threads = (int64_t)tuner->threads,
                        .name = name,
                        .status = status,
                        .unit = tuner->is_exact ? TUNING_CYCLES : TUNING_NANOSECONDS,
                        .cost = round(contrast.cost),
                        .default_cost = round(contrast.other_cost),
                        .script = ""};
}

//===--- Opening and closing ---===//

static NpucError *read_options(const NpucTuneOptions *given, NpucTuneOptions *options) {
  NpucError *error = sized_options_read(given, options, sizeof *options, "NpucTuneOptions");
  if (error)
    return error;
  if (!(options->budget_seconds >= 0) || isinf(options->budget_seconds))
    return error_new("the budget must be a positive number of seconds");
  if (options->budget_seconds == 0 && !options->max_trials)
    return error_new("tuning needs a budget in seconds, or a limit on trials");
  if (options->threads > NPUC_MAX_THREADS)
    return error_new("there can be at most %d threads", NPUC_MAX_THREADS);
  if (options->strategy != NPUC_TUNE_MODEL && options->strategy != NPUC_TUNE_RANDOM)
    return error_new("%d is not a value of NpucTuneStrategy", (int)options->strategy);
  if (options->shard > options->shard_count || (options->shard_count && !options->shard))
    return error_new("there is no shard %zu among %zu, which count from 1", options->shard,
                     options->shard_count);
  return NULL;
}

static NpucError *read_model(Tuner *tuner) {
  Session *session = &tuner->session;
  NpucError *error = session_read_model(session, &tuner->compile_options);
  if (!error)
    error = session_choose_target(session, &tuner->compile_options, &tuner->target);
  if (!error)
    error = compile_load_intrinsics(session, &tuner->compile_options);
  if (error)
    return error;
  MlirOperation module = mlirModuleGetOperation(session->module);
  module_set_target(module, tuner->target);
  tuner->target_key = target_key(tuner->arena, tuner->target);
  tuner->is_exact = tuner->target->npu != NULL;
  // Another order of a sum can move a value to the next bf16.
  tuner->tolerance = module_wants_bf16(module) ? default_tolerance(NPUC_BFLOAT16) : -1;
  return NULL;
}

static NpucError *open_database(Tuner *tuner, const char *model_path) {
  if (file_is_same(tuner->database_path, model_path))
    return error_new("cannot write '%s': it is the model itself", tuner->database_path);
  NpucError *error = tuning_db_open(tuner->arena, tuner->database_path, &tuner->database);
  for (int i = 0; !error && i < tuner->database.warnings.count; i++)
    tuner_warn(tuner, "%s", tuner->database.warnings.items[i]);
  return error;
}

static NpucError *open_devices(Tuner *tuner) {
  const NpucTuneOptions *options = &tuner->options;
  if (options->device && !tuner->target->gpu)
    return error_new("--device chooses a GPU, and the target '%s' has none; give --target too",
                     tuner->target->name);
  tuner->devices = (Devices){.budget = &tuner->budget,
                             .warn = tuner->session.warn,
                             .warn_data = tuner->session.warn_data,
                             .token = options->remote_token};
  // This machine's server starts at once, and the shortest budget is no fault of its.
  budget_aim_at(&tuner->budget, options->remote_count ? tuner->budget.seconds : INFINITY);
  NpucError *error =
      devices_open(&tuner->devices, options->remotes, (int)options->remote_count, tuner->is_exact);
  if (error && budget_is_cut_off(&tuner->budget))
    error = error_wrap(error, "the budget ran out while connecting");
  budget_aim_at(&tuner->budget, tuner->budget.seconds);
  tuner->threads = target_has_device(tuner->target) ? 1
                   : options->threads               ? options->threads
                                                    : tuner->devices.cores;
  return error;
}

static void close_tuner(Tuner *tuner) {
  devices_close(&tuner->devices);
  for (int i = 0; i < tuner->feeds.count; i++)
    feed_free(&tuner->feeds.items[i]);
  variant_free(&tuner->other);
  variant_free(&tuner->baseline);
  cost_model_free(tuner->cost_model);
  workspace_close(&tuner->workspace);
  target_free(tuner->target);
  session_close(&tuner->session);
}

//===--- The run ---===//

static NpucError *profile_default(Tuner *tuner) {
  Variant *baseline = &tuner->baseline;
  tuner_show_progress(tuner, "compiling the default");
  double start = budget_now(&tuner->budget);
  NpucError *error = variant_lower(tuner, (Decisions){0}, baseline);
  tuner->lowering_seconds = budget_now(&tuner->budget) - start;
  if (error || !baseline->module.ptr)
    return error;
  if (!baseline->tasks.count) {
    tuner->ending = ENDED_BY_SPACE;
    tuner_warn(tuner, "%s has no %s", tuner->session.model_path,
               tuner->is_exact ? "unscheduled kernel on the NPU, whose cycles are what is tuned"
                               : "kernel that is yet to be scheduled");
    return NULL;
  }
  error = build_variant(tuner, baseline);
  if (error || !baseline->artifact)
    return error;
  tuner_show_progress(tuner, "profiling");
  error = variant_adopt(tuner, baseline);
  tuner->result.cost = tuner->result.other_cost = tuner->variant_cost;
  return error;
}

// The shards agree on the default's kernels, whatever their databases say of algorithms.
static void leave_out_other_shards(Tuner *tuner) {
  Shard shard = {(int64_t)tuner->options.shard, (int64_t)tuner->options.shard_count};
  Tasks usual = tuner->baseline.tasks, tasks = tuner->variant->tasks;
  ShardTask *items = ARENA_NEW(tuner->arena, ShardTask, usual.count);
  for (int i = 0; i < usual.count; i++)
    items[i] = (ShardTask){usual.items[i]->key, usual.items[i]->work};
  bool *selected = shard_select(tuner->arena, items, usual.count, shard);
  Map is_own = {0};
  for (int i = 0; i < usual.count; i++)
    map_put_string(tuner->arena, &is_own, items[i].key, &selected[i]);
  bool has_task = false;
  for (int i = 0; i < tasks.count; i++) {
    const char *key = tasks.items[i]->key;
    const bool *own = map_get_string(&is_own, key);
    uint64_t by_chance = (hash_bytes(key, strlen(key)) % tuner->options.shard_count) + 1;
    tasks.items[i]->is_left_out = own ? !*own : by_chance != tuner->options.shard;
    has_task |= !tasks.items[i]->is_left_out;
  }
  if (!has_task)
    tuner_warn(tuner, "shard %zu has none of the model's %d kernels", tuner->options.shard,
               tasks.count);
}

static NpucError *search_and_confirm(Tuner *tuner) {
  Budget *budget = &tuner->budget;
  // New winners must then beat the cycles of the earlier ones.
  NpucError *error = tuner->is_exact ? confirm_findings(tuner) : NULL;
  for (bool goes_on = true; !error && goes_on;) {
    int64_t before = tuner->trials;
    double stretch = fmax(pause_factor * confirmation_seconds(tuner), least_pause_seconds);
    bool pauses = !tuner->options.max_trials && 1.5 * stretch < budget_left(budget);
    error = search_tasks(tuner, pauses ? budget_now(budget) + stretch : INFINITY);
    if (!error)
      error = confirm_findings(tuner);
    // Confirming may have taken less than was set aside for it.
    goes_on = !tuner->ending || (tuner->ending == ENDED_BY_BUDGET && tuner->trials > before);
  }
  return error;
}

static NpucError *run(Tuner *tuner, const char *model_path) {
  tuner_show_progress(tuner, "reading the model");
  NpucError *error = read_model(tuner);
  if (!error && tuner->options.strategy == NPUC_TUNE_MODEL)
    error = cost_model_create(tuner->options.seed, &tuner->cost_model);
  if (!error)
    error = open_devices(tuner);
  if (error && tuner->target && budget_is_stopped(&tuner->budget)) {
    npuc_error_free(error);
    return NULL;
  }
  if (!error)
    error = open_database(tuner, model_path);
  if (!error)
    error = workspace_open(tuner->arena, &tuner->workspace);
  if (!error)
    error = profile_default(tuner);
  if (error || !tuner->variant)
    return error;
  error = tune_algorithms(tuner);
  tuner->variant_ratio = tuner->result.ratio;
  if (error || (tuner->algorithms.count && tuner->variant != &tuner->other))
    return error;
  if (tuner->options.shard_count > 1)
    leave_out_other_shards(tuner);
  return search_and_confirm(tuner);
}

// The rules offer combinations that do not apply, but in a template one may be a slip.
static void warn_about_templates(Tuner *tuner, Tasks tasks) {
  for (int i = 0; i < tasks.count; i++) {
    const Task *task = tasks.items[i];
    Refusals refusals = task->search ? search_refusals(task->search) : (Refusals){0};
    if (refusals.count && kernel_has_script(tuner->arena, task->kernel))
      tuner_warn(
          tuner,
          "%d of the choices that were drawn from @%s's template are refused, the first with: %s",
          refusals.count, task->name, refusals.first);
  }
}

static void warn_about_budget(Tuner *tuner) {
  const Budget *budget = &tuner->budget;
  if (tuner->variant && budget_left(budget) > notable_share * budget->seconds)
    tuner_warn(tuner,
               "the budget left no time for %s trial: %.1f s remain, a trial takes about %.1f s, "
               "and confirming it in the whole model %.1f s",
               tuner->trials ? "another" : "a", budget_left(budget), tuner->seconds_per_trial,
               confirmation_seconds(tuner));
  else if (!tuner->trials)
    tuner_warn(tuner, "the budget left no time for a trial: compiling, profiling and comparing the "
                      "whole model come first");
}

static void warn_about_outcome(Tuner *tuner) {
  if (budget_is_stopped(&tuner->budget))
    tuner->ending = ENDED_BY_USER;
  if (!tuner->ending || tuner->ending == ENDED_BY_BUDGET)
    warn_about_budget(tuner);
  if (tuner->variant)
    warn_about_templates(tuner, tuner->variant->tasks);
  if (tuner->cost_model && cost_model_failure(tuner->cost_model))
    tuner_warn(tuner, "the search went on at random, since XGBoost failed: %s",
               cost_model_failure(tuner->cost_model));
}

NpucError *npuc_tune(const char *model_path, const char *database_path,
                     const NpucCompileOptions *compile_options, const NpucTuneOptions *options,
                     char **json) {
  if (json)
    *json = NULL;
  if (!model_path || !database_path)
    return error_new("npuc_tune needs the paths of the model and of the database");
  Tuner tuner = {.database_path = database_path,
                 .cores = cpu_usable_cores(),
                 .seconds_per_trial = first_trial_seconds,
                 .result.ratio = 1,
                 .variant_ratio = 1};
  NpucError *error = read_options(options, &tuner.options);
  if (error)
    return error;
  if (compile_options)
    tuner.compile_options = *compile_options;
  if (tuner.compile_options.tuning)
    return error_new("the compile options must name no tuning database: a run continues from the "
                     "one that it writes, into which 'npu-tune --merge' can bring others");
  tuner.compile_options.emit = NPUC_EMIT_SO;
  tuner.compile_options.report = NULL;
  double seconds = tuner.options.budget_seconds > 0 ? tuner.options.budget_seconds : INFINITY;
  tuner.budget =
      (Budget){.start = clock_nanoseconds(), .seconds = seconds, .stop = tuner.options.stop};
  budget_aim_at(&tuner.budget, seconds);
  tuner.arena = &tuner.session.arena;
  error = session_open(&tuner.session, model_path, &tuner.compile_options);
  if (!error)
    error = run(&tuner, model_path);
  if (!error) {
    warn_about_outcome(&tuner);
    tuner_show_progress(&tuner, "done");
  }
  bool has_begun = tuner.workspace.path != NULL;
  if (json && (!error || has_begun))
    *json = strdup(tuner_summary(&tuner, error));
  if (json && !*json && !error)
    error = error_new("out of memory");
  close_tuner(&tuner);
  return error;
}
