// Gradient-boosted trees that rank schedules by their features, learnt from all tasks of a run.
#pragma once

#include "tune/loop_features.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct CostModel CostModel;

// Loads XGBoost, for which no other use of the compiler pays.
NPUC_MUST_USE NpucError *cost_model_create(uint64_t seed, CostModel **model);
// Accepts NULL.
void cost_model_free(CostModel *model);

// Costs are compared only within a task. Returns a new one's number.
int cost_model_add_task(CostModel *model);
// A cost of 0 is a failure.
void cost_model_add(CostModel *model, int task, const Features *features, double cost);

// A score for each row; higher is faster. It first learns what has been added. False
// while it has nothing to go by, or if XGBoost has failed.
bool cost_model_score(CostModel *model, int task, const Features *rows, int count, float *scores);
// Why XGBoost has failed, or NULL.
const char *cost_model_failure(const CostModel *model);
