// An operator's algorithm decides which kernels there are, so it is chosen first. A sweep builds
// the whole model with the next untried algorithm of every operator at once, and each is judged by
// the steps that compute its nodes.
#include "tune/tuner.h"

#include "passes/pipelines.h"

#include <math.h>
#include <string.h>

// Of the budget, and of a limit on trials.
static const double most_share = 0.25;
// The default algorithm's schedule may gain as much from tuning as another's, so a small lead does
// not count.
static const double margin = 0.97;

typedef struct {
  const AlgorithmPoint *point;
  bool *is_tried;               // for each value
  AlgorithmChoice best, winner; // their points are NULL while they are the default
} Standing;

typedef VEC(Standing) Standings;

static bool names_node(const char *nodes, const char *node, size_t length) {
  for (const char *at = nodes; at; at = (at = strstr(at, ", ")) ? at + strlen(", ") : NULL)
    if (strncmp(at, node, length) == 0 && (!at[length] || at[length] == ','))
      return true;
  return false;
}

static bool part_is_of_point(const TimedPart *part, const void *point) {
  const char *nodes = ((const AlgorithmPoint *)point)->nodes, *next = strstr(nodes, ", ");
  return names_node(part->nodes, nodes, next ? (size_t)(next - nodes) : strlen(nodes));
}

static Contrast contrast_at(Arena *arena, const ModelTiming *timings, int index,
                            const AlgorithmPoint *point) {
  return samples_contrast(timing_sum(arena, &timings[index], part_is_of_point, point),
                          timing_sum(arena, timings, part_is_of_point, point));
}

static NpucError *write_choice(Tuner *tuner, AlgorithmChoice choice, TuningStatus status) {
  TuningRecord record =
      tuner_record(tuner, choice.point->point.name, choice.point->nodes, status, choice.in_model);
  record.decisions =
      (Decisions){.items = &(Decision){ALGORITHM_DECISION, choice.value}, .count = 1};
  return tuning_db_append(tuner->database_path, &record, 1);
}

// Its point is NULL unless the record is of another algorithm than the default.
static AlgorithmChoice read_choice(Standing *standing, const TuningRecord *record) {
  IntList values = standing->point->point.values;
  for (int i = 1; record->decisions.count == 1 && i < values.count; i++)
    if (values.items[i] == record->decisions.items[0].value && record->default_cost > 0) {
      standing->is_tried[i] = true;
      return (AlgorithmChoice){standing->point, values.items[i],
                               (Contrast){.cost = record->cost,
                                          .other_cost = record->default_cost,
                                          .ratio = record->cost / record->default_cost}};
    }
  return (AlgorithmChoice){0};
}

static void consider(Standing *standing, AlgorithmChoice choice) {
  double bar = standing->best.point ? standing->best.in_model.ratio : margin;
  if (choice.point && choice.in_model.ratio < bar)
    standing->best = choice;
}

static Standing resume(Tuner *tuner, const AlgorithmPoint *point) {
  Standing standing = {.point = point,
                       .is_tried = ARENA_NEW(tuner->arena, bool, point->point.values.count)};
  TuningRecords records = tuning_db_task(tuner->arena, &tuner->database, point->point.name,
                                         tuner->target_key, (int64_t)tuner->threads);
  for (int i = 0; i < records.count; i++) {
    AlgorithmChoice choice = read_choice(&standing, &records.items[i]);
    TuningStatus status = records.items[i].status;
    tuner->earlier_algorithm_trials += status == TUNING_TRIAL;
    if (status == TUNING_TRIAL)
      consider(&standing, choice);
    else if (status == TUNING_WINNER)
      standing.best = standing.winner = choice;
    else
      standing.best = standing.winner = (AlgorithmChoice){0};
  }
  return standing;
}

//===--- Sweeps ---===//

static NpucError *set_up_sweep(Tuner *tuner, const void *data) {
  Session *session = &tuner->session;
  module_decide_algorithms(mlirModuleGetOperation(session->module), *(const Decisions *)data);
  return session_run_passes(session, session_pipeline(session, LEVEL_NESTS));
}

static Decisions next_sweep(Tuner *tuner, Standings standings, int64_t most) {
  Decisions decisions = {0};
  for (int i = 0; decisions.count < most && i < standings.count; i++) {
    const SamplingPoint *point = &standings.items[i].point->point;
    bool *is_tried = standings.items[i].is_tried;
    int next = 1;
    while (next < point->values.count && is_tried[next])
      next++;
    if (next == point->values.count)
      continue;
    is_tried[next] = true;
    VEC_PUSH(tuner->arena, &decisions, (Decision){point->name, point->values.items[next]});
  }
  return decisions;
}

static NpucError *sweep(Tuner *tuner, Standings standings, Decisions decisions) {
  Arena arena = {0};
  Build build = whole_build(tuner, set_up_sweep, &decisions);
  build.skips_verifier = true;
  NpucError *error = builds_run(tuner, &arena, &build, 1);
  Race race = {.failure = build.failure};
  if (!error && build.artifact)
    error = race_models(tuner, &arena, (NpucModel *[]){tuner->baseline.artifact, build.artifact}, 2,
                        verdict_seconds(tuner) / 8, &race);
  const char *fault = race.timings ? race.timings[1].wrong : race.failure;
  if (fault)
    tuner_warn(tuner, "some algorithms are left out, since the model fails with them: %s", fault);
  for (int i = 0, k = 0; !error && !fault && race.timings && k < decisions.count; i++) {
    Standing *standing = &standings.items[i];
    if (standing->point->point.name != decisions.items[k].name)
      continue;
    AlgorithmChoice choice = {standing->point, decisions.items[k++].value,
                              contrast_at(&arena, race.timings, 1, standing->point)};
    consider(standing, choice);
    error = write_choice(tuner, choice, TUNING_TRIAL);
    tuner->trials++;
  }
  npuc_model_unload(build.artifact);
  arena_free(&arena);
  return error;
}

static NpucError *run_sweeps(Tuner *tuner, Standings standings) {
  Budget *budget = &tuner->budget;
  double end = budget_now(budget) + (most_share * budget->seconds);
  double each = tuner->lowering_seconds + tuner->build_seconds;
  uint64_t limit = tuner->options.max_trials;
  int64_t most_trials = limit ? (int64_t)(most_share * (double)limit) : INT64_MAX;
  NpucError *error = NULL;
  // The choice is built once more.
  while (!error && budget_now(budget) + (2 * each) < end && !budget_is_cut_off(budget)) {
    Decisions decisions = next_sweep(tuner, standings, most_trials - tuner->proposed);
    if (!decisions.count)
      break;
    tuner_show_progress(tuner, "trying algorithms");
    double start = budget_now(budget);
    tuner->proposed += decisions.count;
    error = sweep(tuner, standings, decisions);
    each = budget_now(budget) - start;
  }
  return error;
}

//===--- The verdict ---===//

static bool is_new(const Standing *standing) {
  return standing->best.point &&
         (!standing->winner.point || standing->winner.value != standing->best.value);
}

static NpucError *write_verdicts(Tuner *tuner, Arena *arena, Standings standings,
                                 const ModelTiming *timings, bool stands) {
  NpucError *error = NULL;
  for (int i = 0; !error && i < standings.count; i++) {
    Standing *standing = &standings.items[i];
    if (!standing->best.point)
      continue;
    if (timings)
      standing->best.in_model = contrast_at(arena, timings, 1, standing->point);
    if (standing->winner.point && is_new(standing))
      error = write_choice(tuner, standing->winner, TUNING_REJECTED);
    if (!error && (!stands || is_new(standing)))
      error = write_choice(tuner, standing->best, stands ? TUNING_WINNER : TUNING_REJECTED);
    if (stands)
      VEC_PUSH(tuner->arena, &tuner->algorithms, standing->best);
  }
  return error;
}

static NpucError *judge(Tuner *tuner, Standings standings, bool has_news) {
  Arena arena = {0};
  Race race;
  NpucError *error =
      race_models(tuner, &arena, (NpucModel *[]){tuner->baseline.artifact, tuner->other.artifact},
                  2, verdict_seconds(tuner) / 2, &race);
  bool stands = race.timings && !race.timings[1].wrong;
  if (stands) {
    Contrast whole = samples_contrast(race.timings[1].total, race.timings->total);
    stands = has_news ? whole.is_faster : !whole.is_slower;
    tuner->result = stands ? whole : tuner->result;
  }
  if (!error && (race.timings || race.failure))
    error = write_verdicts(tuner, &arena, standings, race.timings, stands);
  arena_free(&arena);
  return error || !stands ? error : variant_adopt(tuner, &tuner->other);
}

NpucError *tune_algorithms(Tuner *tuner) {
  Standings standings = {0}, own = {0};
  AlgorithmPoints points = tuner->baseline.points;
  for (int i = 0; i < points.count; i++)
    VEC_PUSH(tuner->arena, &standings, resume(tuner, &points.items[i]));
  // The kernels that other shards tune must stay as they are, so they choose no algorithm.
  if (tuner->options.shard_count <= 1)
    own = standings;
  NpucError *error = run_sweeps(tuner, own);
  Decisions decisions = {0};
  bool has_news = false;
  for (int i = 0; i < standings.count; i++) {
    Standing *standing = &standings.items[i];
    if (!own.count)
      standing->best = standing->winner;
    has_news |= is_new(standing);
    if (standing->best.point)
      VEC_PUSH(tuner->arena, &decisions,
               (Decision){standing->point->point.name, standing->best.value});
  }
  if (error || !decisions.count)
    return error;
  tuner_show_progress(tuner, "comparing algorithms");
  error = variant_lower(tuner, decisions, &tuner->other);
  if (!error && tuner->other.module.ptr)
    error = build_variant(tuner, &tuner->other);
  return error || !tuner->other.artifact ? error : judge(tuner, standings, has_news);
}
