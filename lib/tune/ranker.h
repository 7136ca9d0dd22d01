// Learning to rank with XGBoost, which is loaded on demand and kept to the calling thread.
#pragma once

#include "tune/loop_features.h"

typedef struct Ranker Ranker;

NPUC_MUST_USE NpucError *ranker_create(uint64_t seed, Ranker **ranker);
// Accepts NULL.
void ranker_free(Ranker *ranker);

// Rows are compared within groups, which are consecutive. A higher label is to score higher.
typedef struct {
  VEC(Features) rows;
  VEC(float) labels;
  VEC(unsigned) group_sizes;
} RankingSet;

// Replaces what was learnt before.
NPUC_MUST_USE NpucError *ranker_train(Ranker *ranker, const RankingSet *set);
NPUC_MUST_USE NpucError *ranker_score(Ranker *ranker, const Features *rows, int count,
                                      float *scores);
