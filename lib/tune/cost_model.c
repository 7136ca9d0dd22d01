#include "tune/cost_model.h"

#include "support/integer.h"
#include "tune/ranker.h"

#include <math.h>
#include <stdlib.h>

// These bound the time of a training, however long the run.
enum {
  MOST_OWN_ROWS = 320,
  MOST_OTHER_ROWS = 192, // shared among the other tasks
  FEWEST_GROUP_ROWS = 16,
  RETRAINING_GROWTH = 16, // it learns again when a task's samples have grown by this part
  LEADING_PART = 4,       // this part of a task's samples is ranked once more among itself
};

typedef struct {
  const Features *features;
  double cost; // infinite for a failure
} Sample;

typedef VEC(Sample) Samples; // from the fastest

struct CostModel {
  Arena arena;
  Ranker *ranker;
  NpucError *failure;
  VEC(Samples) tasks;
  int trained_task, trained_samples; // -1 before any training
};

NpucError *cost_model_create(uint64_t seed, CostModel **model) {
  *model = NULL;
  Ranker *ranker;
  NpucError *error = ranker_create(seed, &ranker);
  if (error)
    return error;
  Arena arena = {0};
  *model = ARENA_NEW(&arena, CostModel, 1);
  **model = (CostModel){.arena = arena, .ranker = ranker, .trained_task = -1};
  return NULL;
}

void cost_model_free(CostModel *model) {
  if (!model)
    return;
  ranker_free(model->ranker);
  npuc_error_free(model->failure);
  Arena arena = model->arena;
  arena_free(&arena);
}

int cost_model_add_task(CostModel *model) {
  VEC_PUSH(&model->arena, &model->tasks, (Samples){0});
  return model->tasks.count - 1;
}

void cost_model_add(CostModel *model, int task, const Features *features, double cost) {
  Samples *samples = &model->tasks.items[task];
  Sample sample = {arena_copy(&model->arena, features, 1, sizeof *features),
                   cost > 0 ? cost : INFINITY};
  VEC_PUSH(&model->arena, samples, sample);
  int at = samples->count - 1;
  for (; at && samples->items[at - 1].cost > sample.cost; at--)
    samples->items[at] = samples->items[at - 1];
  samples->items[at] = sample;
}

static bool has_order(Samples samples) {
  return samples.count && samples.items[0].cost < samples.items[samples.count - 1].cost;
}

// Of more than `most` samples it takes the fastest, and an even spread of the rest.
static void add_group(Arena *arena, RankingSet *set, Samples samples, int most) {
  if (!has_order(samples))
    return;
  int count = (int)min_i64(samples.count, most), leading = count / 2;
  for (int i = 0; i < count; i++) {
    int64_t at =
        i < leading
            ? i
            : leading +
                  ((int64_t)(i + 1 - leading) * (samples.count - leading) / (count - leading)) - 1;
    VEC_PUSH(arena, &set->rows, *samples.items[at].features);
    VEC_PUSH(arena, &set->labels, (float)(samples.items[0].cost / samples.items[at].cost));
  }
  VEC_PUSH(arena, &set->group_sizes, (unsigned)count);
}

static RankingSet training_set(Arena *arena, const CostModel *model, int task) {
  RankingSet set = {0};
  Samples own = model->tasks.items[task], leading = own;
  add_group(arena, &set, own, MOST_OWN_ROWS);
  // Random pairs mostly teach good from bad, but the search needs the best from the good.
  leading.count /= LEADING_PART;
  add_group(arena, &set, leading, MOST_OWN_ROWS / LEADING_PART);
  // Other tasks give way as this one's own samples come.
  int room = MOST_OTHER_ROWS - own.count, teachers = 0;
  for (int i = 0; i < model->tasks.count; i++)
    teachers += i != task && has_order(model->tasks.items[i]);
  int share = (int)max_i64(FEWEST_GROUP_ROWS, room / max_i64(teachers, 1));
  for (int i = 1; i < model->tasks.count && room >= FEWEST_GROUP_ROWS; i++) {
    int before = set.rows.count;
    add_group(arena, &set, model->tasks.items[(task + i) % model->tasks.count], share);
    room -= set.rows.count - before;
  }
  return set;
}

static bool learn(CostModel *model, int task) {
  int samples = model->tasks.items[task].count;
  if (model->trained_task == task &&
      samples - model->trained_samples <= model->trained_samples / RETRAINING_GROWTH)
    return true;
  Arena arena = {0};
  RankingSet set = training_set(&arena, model, task);
  if (set.rows.count) {
    model->failure = ranker_train(model->ranker, &set);
    model->trained_task = task;
    model->trained_samples = samples;
  }
  arena_free(&arena);
  return set.rows.count && !model->failure;
}

bool cost_model_score(CostModel *model, int task, const Features *rows, int count, float *scores) {
  if (model->failure || !count || !learn(model, task))
    return false;
  model->failure = ranker_score(model->ranker, rows, count, scores);
  return !model->failure;
}

const char *cost_model_failure(const CostModel *model) {
  return model->failure ? npuc_error_message(model->failure) : NULL;
}
