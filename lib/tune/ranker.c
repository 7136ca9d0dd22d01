#include "tune/ranker.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xgboost/c_api.h>

enum { TREES = 40 };

static const char *const parameters[][2] = {
    {"verbosity", "0"},
    {"nthread", "1"},
    {"objective", "rank:pairwise"},
    {"disable_default_eval_metric", "1"},
    // There are few rows, and a single one may be all that is known of a good region.
    {"tree_method", "exact"},
    {"min_child_weight", "0"},
    {"max_depth", "4"},
    {"eta", "0.3"},
    // Many features tell the same few rows apart; this lets each of them have a say.
    {"colsample_bytree", "0.4"},
};

#define XGBOOST_CALLS(X)                                                                           \
  X(XGBGetLastError)                                                                               \
  X(XGDMatrixCreateFromMat_omp)                                                                    \
  X(XGDMatrixSetFloatInfo)                                                                         \
  X(XGDMatrixSetUIntInfo)                                                                          \
  X(XGDMatrixFree)                                                                                 \
  X(XGBoosterCreate)                                                                               \
  X(XGBoosterSetParam)                                                                             \
  X(XGBoosterUpdateOneIter)                                                                        \
  X(XGBoosterPredictFromDMatrix)                                                                   \
  X(XGBoosterFree)

struct Ranker {
#define DECLARE(name) __typeof__(name) *(name);
  XGBOOST_CALLS(DECLARE)
#undef DECLARE
  // Null if it was built without OpenMP.
  int (*omp_get_max_threads)(void);
  void (*omp_set_num_threads)(int);
  BoosterHandle booster;
  uint64_t seed;
};

NpucError *ranker_create(uint64_t seed, Ranker **ranker) {
  *ranker = NULL;
  // It stays loaded, since it leaves destructors with the thread.
  void *library = dlopen("libxgboost.so.0", RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    library = dlopen("libxgboost.so", RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    return error_new("the cost model needs XGBoost (Debian's libxgboost0): %s", dlerror());
  Ranker loaded = {.seed = seed};
#define LOAD(name) (loaded.name = (__typeof__(loaded.name))dlsym(library, #name))
#define REQUIRE(name)                                                                              \
  if (!LOAD(name))                                                                                 \
    return error_new("the cost model needs XGBoost 1.7 or later, but this one lacks " #name);
  XGBOOST_CALLS(REQUIRE)
  LOAD(omp_get_max_threads);
  LOAD(omp_set_num_threads);
#undef REQUIRE
#undef LOAD
  *ranker = malloc(sizeof loaded);
  if (!*ranker)
    return error_new("out of memory");
  **ranker = loaded;
  return NULL;
}

static void forget(Ranker *ranker) {
  if (ranker->booster)
    ranker->XGBoosterFree(ranker->booster);
  ranker->booster = NULL;
}

void ranker_free(Ranker *ranker) {
  if (ranker)
    forget(ranker);
  free(ranker);
}

// Some of XGBoost's loops ignore `nthread`, and their idle threads would spin during a
// measurement. Returns the number before, which is the host program's own.
static int set_threads(const Ranker *ranker, int threads) {
  if (!ranker->omp_get_max_threads || !ranker->omp_set_num_threads)
    return threads;
  int before = ranker->omp_get_max_threads();
  ranker->omp_set_num_threads(threads);
  return before;
}

static bool make_matrix(const Ranker *ranker, const Features *rows, int count,
                        DMatrixHandle *matrix) {
  return !ranker->XGDMatrixCreateFromMat_omp((const float *)rows, (bst_ulong)count, FEATURE_COUNT,
                                             NAN, matrix, 1);
}

static NpucError *finish(const Ranker *ranker, bool succeeded, DMatrixHandle matrix, int threads) {
  const char *message = succeeded ? "" : ranker->XGBGetLastError();
  // A stack trace follows the first line.
  NpucError *error =
      succeeded ? NULL : error_new("XGBoost failed: %.*s", (int)strcspn(message, "\n"), message);
  if (matrix)
    ranker->XGDMatrixFree(matrix);
  set_threads(ranker, threads);
  return error;
}

NpucError *ranker_train(Ranker *ranker, const RankingSet *set) {
  int threads = set_threads(ranker, 1);
  forget(ranker);
  char seed[16];
  snprintf(seed, sizeof seed, "%" PRIu64, ranker->seed++ % INT32_MAX);
  DMatrixHandle matrix = NULL;
  bool ok = make_matrix(ranker, set->rows.items, set->rows.count, &matrix) &&
            !ranker->XGDMatrixSetFloatInfo(matrix, "label", set->labels.items,
                                           (bst_ulong)set->labels.count) &&
            !ranker->XGDMatrixSetUIntInfo(matrix, "group", set->group_sizes.items,
                                          (bst_ulong)set->group_sizes.count) &&
            !ranker->XGBoosterCreate(&matrix, 1, &ranker->booster) &&
            !ranker->XGBoosterSetParam(ranker->booster, "seed", seed);
  for (int i = 0; ok && i < COUNT_OF(parameters); i++)
    ok = !ranker->XGBoosterSetParam(ranker->booster, parameters[i][0], parameters[i][1]);
  for (int tree = 0; ok && tree < TREES; tree++)
    ok = !ranker->XGBoosterUpdateOneIter(ranker->booster, tree, matrix);
  return finish(ranker, ok, matrix, threads);
}

NpucError *ranker_score(Ranker *ranker, const Features *rows, int count, float *scores) {
  static const char all_trees[] = "{\"type\":0,\"training\":false,\"iteration_begin\":0,"
                                  "\"iteration_end\":0,\"strict_shape\":false}";
  int threads = set_threads(ranker, 1);
  DMatrixHandle matrix = NULL;
  const bst_ulong *shape;
  bst_ulong rank;
  const float *result;
  bool ok = make_matrix(ranker, rows, count, &matrix) &&
            !ranker->XGBoosterPredictFromDMatrix(ranker->booster, matrix, all_trees, &shape, &rank,
                                                 &result);
  if (ok)
    memcpy(scores, result, (size_t)count * sizeof *scores);
  return finish(ranker, ok, matrix, threads);
}
