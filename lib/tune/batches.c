// Compiles trials. Several share a module, since starting the passes and linking cost as much as a
// small kernel does. When such a module fails, its trials are compiled again one by one.
#include "tune/tuner.h"

#include "support/integer.h"

#include <math.h>

// How much longer than its kernel's default a trial may take to compile.
static const double least_limit_seconds = 5, limit_factor = 8;
static const double group_seconds = 0.3;

// One child's work.
typedef struct {
  Batch *batch;
  Trial *trials; // NULL for the task's default
  int count;
} Group;

typedef VEC(Group) Groups;

Batch *batch_create(const Tuner *tuner, Task *task, bool is_thorough) {
  Arena arena = {0};
  Batch *batch = ARENA_NEW(&arena, Batch, 1);
  *batch = (Batch){.arena = arena,
                   .tuner = tuner,
                   .task = task,
                   .is_thorough = is_thorough,
                   .best_ratio = task_best_ratio(task)};
  return batch;
}

void batches_free(Tuner *tuner, Batches *batches) {
  for (int i = 0; i < batches->count; i++) {
    Batch *batch = batches->items[i];
    if (batch->problem && !batch->task->problem) {
      batch->task->problem = arena_printf(tuner->arena, "%s", batch->problem);
      tuner_warn(tuner, "@%s is not tuned, since its default schedule fails alone: %s",
                 batch->task->name, batch->problem);
    }
    for (int k = 0; k < batch->artifacts.count; k++)
      npuc_model_unload(batch->artifacts.items[k]);
    Arena arena = batch->arena;
    arena_free(&arena);
  }
  batches->count = 0;
}

static NpucError *set_up_group(Tuner *tuner, const void *data) {
  const Group *group = data;
  const Task *task = group->batch->task;
  Builder b = builder_new(tuner->arena, tuner->session.context);
  const char *problem = NULL, *usual = NULL;
  if (!group->trials) {
    Candidate candidate = space_draw(&b, task->kernel, tuner->target, (Decisions){0});
    problem = candidate.refusal;
    usual = candidate.script;
  }
  tuner->session.module = trial_module(&b, task);
  for (int i = 0; !problem && i < group->count; i++)
    problem = trial_module_add(&b, tuner->session.module, task,
                               group->trials ? group->trials[i].script : usual, i);
  return problem ? error_new("%s", problem) : NULL;
}

static Build group_build(const Tuner *tuner, const Group *group) {
  const Task *task = group->batch->task;
  double usual = task->reference ? task->compile_seconds : tuner->build_seconds;
  return (Build){.setup = set_up_group,
                 .data = group,
                 .limit_seconds = least_limit_seconds + ((limit_factor + group->count) * usual),
                 .skips_verifier = !group->batch->is_thorough};
}

static void take_default(const Group *group, const Build *build) {
  group->batch->task->reference = build->artifact;
  group->batch->task->compile_seconds = build->seconds;
  if (build->failure)
    group->batch->problem = arena_printf(&group->batch->arena, "%s", build->failure);
}

static void take_trials(Arena *arena, const Group *group, const Build *build, Groups *again) {
  Batch *batch = group->batch;
  if (build->artifact)
    VEC_PUSH(&batch->arena, &batch->artifacts, build->artifact);
  for (int i = 0; i < group->count; i++)
    if (build->artifact)
      group->trials[i].entry = npuc_model_entry(build->artifact, (size_t)i);
    else if (build->failure && group->count > 1)
      VEC_PUSH(arena, again, (Group){batch, &group->trials[i], 1});
    else if (build->failure)
      group->trials[i].failure = arena_printf(&batch->arena, "%s", build->failure);
}

static NpucError *compile_groups(Tuner *tuner, Arena *arena, Groups groups) {
  Build *builds = ARENA_NEW(arena, Build, groups.count);
  for (int i = 0; i < groups.count; i++)
    builds[i] = group_build(tuner, &groups.items[i]);
  NpucError *error = builds_run(tuner, arena, builds, groups.count);
  Groups again = {0};
  for (int i = 0; i < groups.count; i++) {
    groups.items[i].batch->seconds += builds[i].seconds / tuner->cores;
    if (groups.items[i].trials)
      take_trials(arena, &groups.items[i], &builds[i], &again);
    else
      take_default(&groups.items[i], &builds[i]);
  }
  return error || !again.count ? error : compile_groups(tuner, arena, again);
}

// Large groups save the fixed cost of a module, and small ones keep all cores busy to the end.
static int group_size(const Tuner *tuner, const Task *task, int total) {
  double even_share = (double)ceil_div(total, tuner->cores);
  return (int)fmin(even_share,
                   ceil(group_seconds / fmax(task->compile_seconds, group_seconds / even_share)));
}

NpucError *batches_compile(Tuner *tuner, Batches batches) {
  Arena arena = {0};
  Groups groups = {0}, defaults = {0};
  Map has_default = {0};
  int total = 0;
  for (int i = 0; i < batches.count; i++)
    total += batches.items[i]->trials.count;
  for (int i = 0; i < batches.count; i++) {
    Batch *batch = batches.items[i];
    int size = group_size(tuner, batch->task, total), count = batch->trials.count;
    for (int first = 0; first < count; first += size)
      VEC_PUSH(&arena, &groups,
               (Group){batch, &batch->trials.items[first], (int)min_i64(size, count - first)});
    if (batch->task->reference || map_get(&has_default, batch->task))
      continue;
    map_put(&arena, &has_default, batch->task, batch);
    VEC_PUSH(&arena, &defaults, (Group){batch, NULL, 1});
  }
  for (int i = 0; i < defaults.count; i++)
    VEC_PUSH(&arena, &groups, defaults.items[i]);
  NpucError *error = compile_groups(tuner, &arena, groups);
  arena_free(&arena);
  return error;
}
