// Choosing among records. No answer about winners depends on their order in the file.
#include "tuning_db/tuning_db.h"

#include <stdlib.h>
#include <string.h>

static const char *hash_of(const char *target) {
  const char *dash = strrchr(target, '-');
  return dash ? dash + 1 : target;
}

bool tuning_same_target(const char *first, const char *second) {
  return strcmp(hash_of(first), hash_of(second)) == 0;
}

static bool has_keys(const TuningRecord *record, const char *kernel, const char *target) {
  return strcmp(record->kernel, kernel) == 0 && tuning_same_target(record->target, target);
}

TuningRecords tuning_db_task(Arena *arena, const TuningDb *db, const char *kernel,
                             const char *target, int64_t threads) {
  TuningRecords found = {0};
  for (int i = 0; i < db->records.count; i++)
    if (has_keys(&db->records.items[i], kernel, target) && db->records.items[i].threads == threads)
      VEC_PUSH(arena, &found, db->records.items[i]);
  return found;
}

static bool has_decision(Decisions decisions, Decision wanted) {
  for (int i = 0; i < decisions.count; i++)
    if (strcmp(decisions.items[i].name, wanted.name) == 0)
      return decisions.items[i].value == wanted.value;
  return false;
}

static bool is_same_candidate(const TuningRecord *a, const TuningRecord *b) {
  if (a->threads != b->threads || strcmp(a->script, b->script) != 0)
    return false;
  if (*a->script)
    return true;
  bool is_same = a->decisions.count == b->decisions.count;
  for (int i = 0; is_same && i < a->decisions.count; i++)
    is_same = has_decision(b->decisions, a->decisions.items[i]);
  return is_same;
}

static bool is_superseded(const TuningRecord *winner, TuningRecords verdicts) {
  for (int i = 0; i < verdicts.count; i++) {
    const TuningRecord *other = &verdicts.items[i];
    bool is_later = other->status == TUNING_REJECTED ? other->unix_time >= winner->unix_time
                                                     : other->unix_time > winner->unix_time;
    if (is_later && is_same_candidate(winner, other))
      return true;
  }
  return false;
}

static double gain_of(const TuningRecord *record) {
  return record->cost && record->default_cost ? record->default_cost / record->cost : 1;
}

static int compare_winners(const void *first, const void *second, void *wanted_threads) {
  const TuningRecord *a = first, *b = second;
  int64_t threads = *(const int64_t *)wanted_threads;
  if (threads && llabs(a->threads - threads) != llabs(b->threads - threads))
    return llabs(a->threads - threads) < llabs(b->threads - threads) ? -1 : 1;
  if (a->threads != b->threads)
    return a->threads > b->threads ? -1 : 1;
  if (gain_of(a) != gain_of(b))
    return gain_of(a) > gain_of(b) ? -1 : 1;
  if (a->unix_time != b->unix_time)
    return a->unix_time > b->unix_time ? -1 : 1;
  return strcmp(a->script, b->script);
}

TuningRecords tuning_db_winners(Arena *arena, const TuningDb *db, const char *kernel,
                                const char *target, int64_t threads) {
  TuningRecords verdicts = {0}, winners = {0};
  for (int i = 0; i < db->records.count; i++)
    if (db->records.items[i].status != TUNING_TRIAL &&
        has_keys(&db->records.items[i], kernel, target))
      VEC_PUSH(arena, &verdicts, db->records.items[i]);
  for (int i = 0; i < verdicts.count; i++)
    if (verdicts.items[i].status == TUNING_WINNER && !is_superseded(&verdicts.items[i], verdicts))
      VEC_PUSH(arena, &winners, verdicts.items[i]);
  if (winners.count)
    qsort_r(winners.items, (size_t)winners.count, sizeof *winners.items, compare_winners, &threads);
  return winners;
}
