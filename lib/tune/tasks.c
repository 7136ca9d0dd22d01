// A model's distinct kernels, and what is known of each.
#include "tune/tuner.h"

#include "ir/function.h"

#include <math.h>
#include <string.h>

// Only an accelerator's own kernels have a part in its cycles.
static bool is_tunable(const Tuner *tuner, MlirOperation function) {
  const char *device = op_string(function, DEVICE_ATTRIBUTE);
  return space_exists(tuner->arena, function) &&
         !kernel_has_closed_script(tuner->arena, function) &&
         !op_collect(tuner->arena, function, "loop.launch").count &&
         (!tuner->is_exact || (device && strcmp(device, "npu") == 0));
}

static void find_launches(Arena *arena, const Variant *variant, const Map *by_name) {
  for (int i = 0; i < variant->entries.count; i++) {
    Task *own = map_get_string(by_name, function_name(variant->entries.items[i]));
    if (own)
      own->entry = i;
    FOR_EACH_OP (op, op_body(variant->entries.items[i])) {
      Task *task =
          op_is(op, "loop.launch") ? map_get_string(by_name, op_string(op, "kernel")) : NULL;
      if (!task || task->entry >= 0)
        continue;
      task->launch = op;
      task->entry = i;
      task->nodes = location_names(arena, op_location(op));
    }
  }
}

void tasks_find(Tuner *tuner, Variant *variant) {
  Arena *arena = tuner->arena;
  OpList functions = module_functions(arena, mlirModuleGetOperation(variant->module));
  Map by_key = {0}, by_name = {0};
  for (int i = 0; i < functions.count; i++) {
    MlirOperation kernel = functions.items[i];
    if (!is_tunable(tuner, kernel))
      continue;
    const char *key = kernel_key(arena, kernel), *name = function_name(kernel);
    Task *task = map_get_string(&by_key, key);
    if (!task) {
      task = ARENA_NEW(arena, Task, 1);
      *task = (Task){.key = key, .name = name, .nodes = "", .kernel = kernel, .entry = -1};
      task->mark = arena_printf(arena, "task%dof_", variant->tasks.count);
      map_put_string(arena, &by_key, key, task);
      map_put_string(arena, &by_name, name, task);
      VEC_PUSH(arena, &variant->tasks, task);
    }
    VEC_PUSH(arena, &task->kernels, kernel);
  }
  find_launches(arena, variant, &by_name);
}

void tasks_mark_kernels(Arena *arena, const Variant *variant) {
  MlirOperation module = mlirModuleGetOperation(variant->module);
  Map names = {0};
  for (int i = 0; i < variant->tasks.count; i++) {
    const Task *task = variant->tasks.items[i];
    for (int k = 0; k < task->kernels.count; k++) {
      MlirOperation kernel = task->kernels.items[k];
      if (function_is_public(kernel))
        continue;
      char *name = arena_printf(arena, "%s%s", task->mark, function_name(kernel));
      map_put_string(arena, &names, function_name(kernel), name);
      op_set_attribute(kernel, "sym_name", string_attribute(op_context(module), name));
    }
  }
  static const char *const users[] = {"loop.launch", "schedule.script"};
  for (int i = 0; i < COUNT_OF(users); i++) {
    OpList ops = op_collect(arena, module, users[i]);
    for (int k = 0; k < ops.count; k++) {
      const char *name = map_get_string(&names, op_string(ops.items[k], "kernel"));
      if (name)
        op_set_attribute(ops.items[k], "kernel", symbol_attribute(op_context(module), name));
    }
  }
}

bool part_is_of_task(const TimedPart *part, const void *task) {
  const Task *own = task;
  for (int i = 0; i < own->kernels.count; i++)
    if (strcmp(part->entry, function_name(own->kernels.items[i])) == 0)
      return true;
  return strstr(part->kernel, own->mark) != NULL;
}

Finding *task_finding(Tuner *tuner, Task *task, const char *script, Decisions decisions) {
  Arena *arena = tuner->arena;
  Finding *finding = map_get_string(&task->by_script, script);
  if (finding)
    return finding;
  finding = ARENA_NEW(arena, Finding, 1);
  *finding = (Finding){.script = script, .decisions = decisions, .ratio = 1};
  map_put_string(arena, &task->by_script, script, finding);
  VEC_PUSH(arena, &task->findings, finding);
  return finding;
}

double task_best_ratio(const Task *task) {
  double best = 1;
  for (int i = 0; i < task->findings.count; i++)
    best = fmin(best, task->findings.items[i]->ratio);
  return best;
}

static bool has_ratio(const TuningRecord *record) {
  return record->cost > 0 && record->default_cost > 0;
}

// Searches compare ratios, so that neither a busy moment nor a faster device misleads them.
static TuningRecords replay(Tuner *tuner, Task *task, TuningRecords records) {
  TuningRecords trials = {0};
  for (int i = 0; i < records.count; i++) {
    TuningRecord record = records.items[i];
    record.cost = has_ratio(&record) ? record.cost / record.default_cost : 0;
    record.default_cost = 1;
    if (record.status == TUNING_TRIAL)
      VEC_PUSH(tuner->arena, &trials, record);
    if (record.status == TUNING_TRIAL && record.cost <= 0)
      continue;
    Finding *finding = task_finding(tuner, task, record.script, record.decisions);
    finding->is_judged |= record.status != TUNING_TRIAL;
    if (record.status == TUNING_REJECTED)
      finding->ratio = fmax(record.cost, 1);
    else if (record.cost > 0 && (record.status == TUNING_WINNER || !finding->is_judged))
      finding->ratio = record.cost;
  }
  return trials;
}

static bool still_applies(const Task *task, const char *script) {
  Arena arena = {0};
  Builder b = builder_new(&arena, op_context(task->kernel));
  MlirModule module = trial_module(&b, task);
  bool applies = !trial_module_add(&b, module, task, script, 0);
  mlirModuleDestroy(module);
  arena_free(&arena);
  return applies;
}

static void find_winner(Tuner *tuner, Task *task) {
  TuningRecords winners = tuning_db_winners(tuner->arena, &tuner->database, task->key,
                                            tuner->target_key, (int64_t)tuner->threads);
  for (int i = 0; !task->winner && i < winners.count; i++) {
    const TuningRecord *record = &winners.items[i];
    if (record->threads != (int64_t)tuner->threads || !has_ratio(record))
      continue;
    Finding *finding = task_finding(tuner, task, record->script, record->decisions);
    if (still_applies(task, record->script)) {
      task->winner = finding;
      finding->in_model = (Contrast){.cost = record->cost,
                                     .other_cost = record->default_cost,
                                     .ratio = record->cost / record->default_cost};
    } else {
      finding->ratio = 1;
      tuner_warn(tuner, "%s:%d: skipped a stale record, whose script no longer applies to @%s",
                 tuner->database_path, record->line, task->name);
    }
  }
}

void task_resume(Tuner *tuner, Task *task) {
  TuningRecords records = tuning_db_task(tuner->arena, &tuner->database, task->key,
                                         tuner->target_key, (int64_t)tuner->threads);
  TuningRecords trials = replay(tuner, task, records);
  task->earlier_trials = trials.count;
  find_winner(tuner, task);
  // A resumed run must not draw again what it has drawn before.
  uint64_t seed[] = {tuner->options.seed, hash_bytes(task->key, strlen(task->key)),
                     (uint64_t)trials.count};
  task->search = search_create(&(SearchOptions){.kernel = task->kernel,
                                                .target = tuner->target,
                                                .threads = (int64_t)tuner->threads,
                                                .seed = hash_bytes(seed, sizeof seed),
                                                .model = tuner->cost_model,
                                                .past = trials});
}

void task_free(Task *task) {
  if (task->search)
    search_free(task->search);
  npuc_model_unload(task->reference);
}
