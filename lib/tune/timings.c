// Runs whole models in turns, and says where the cost of each lies.
#include "tune/tuner.h"

#include "runtime/model.h"
#include "runtime/npu_summary.h"
#include "tune/answers.h"

#include <math.h>

enum { LEAST_TURNS = 6, MOST_TURNS = 150 };
// Where a process finds its memory decides a few percent of its time, so a race is run in several.
enum { HEATS = 3 };

// A job runs a short model once more before each sample, and lets the threads of the last one rest.
static const double turn_pause_seconds = 0.001, short_run_seconds = 0.005;

JobOptions tuner_job_options(const Tuner *tuner) {
  return (JobOptions){
      .threads = tuner->threads, .device = tuner->options.device, .runs = 1, .keeps_samples = true};
}

RpcOutcome run_job(const Tuner *tuner, Device *device, Arena *arena, const Job *job,
                   JobResult *results, const char **failure) {
  if (!tuner->is_exact)
    return device_run(device, arena, job, results, failure);
  // Turns would only make the simulator run each twice.
  RpcOutcome outcome = RPC_DONE;
  for (size_t i = 0; outcome == RPC_DONE && i < job->subject_count; i++)
    outcome =
        device_run(device, arena, &(Job){&job->subjects[i], 1, job->options}, &results[i], failure);
  return outcome;
}

static Samples nanoseconds(Arena *arena, const JobTimes *times, size_t runs) {
  Samples samples = {ARENA_NEW(arena, double, runs), (int)runs};
  for (size_t i = 0; i < runs; i++)
    samples.costs[i] = round(times->samples_ms[i] * 1e6);
  return samples;
}

static Samples cycles(Arena *arena, const NpucCounters *counters) {
  return (Samples){arena_copy(arena, &(double){(double)counters->cycles}, 1, sizeof(double)), 1};
}

Samples result_samples(Arena *arena, const JobResult *result) {
  return result->has_counters
             ? cycles(arena, &result->counters)
             : nanoseconds(arena, result->device ? &result->device_times : &result->times,
                           result->runs);
}

typedef struct {
  const Tuner *tuner;
  Arena *arena;
  NpucModel *const *artifacts;
  int count, heats, turns; // in each heat
  Race *race;
  double busy_seconds, seconds; // in runs, and in all
  double run_seconds;           // of the first artifact
} Meeting;

static Samples no_costs(const Meeting *meeting) {
  int count = meeting->heats * meeting->turns;
  return (Samples){ARENA_NEW(meeting->arena, double, count), count};
}

static void add_costs(const Meeting *meeting, int heat, Samples sum, Samples costs) {
  for (int i = 0; i < costs.count && i < meeting->turns; i++)
    sum.costs[(heat * meeting->turns) + i] += costs.costs[i];
}

static void add_parts(const Meeting *meeting, const NpucEntry *entry, const JobResult *result,
                      ModelTiming *timing) {
  const Tuner *tuner = meeting->tuner;
  for (size_t i = 0; tuner->is_exact && i < result->layer_count; i++) {
    const NpucLayerInfo *layer = npuc_entry_layer(entry, i);
    double least = (double)layer->macs / (double)macs_per_cycle(tuner->target->npu);
    VEC_PUSH(meeting->arena, &timing->parts,
             (TimedPart){entry->name, layer->name, layer->nodes, no_costs(meeting), least,
                         (double)layer->macs});
  }
  for (size_t i = 0; !tuner->is_exact && i < result->step_count; i++) {
    const NpucStepInfo *step = npuc_entry_step(entry, i);
    double least = result->peak_gflops > 0 ? (double)step->flops / result->peak_gflops : 0;
    VEC_PUSH(meeting->arena, &timing->parts,
             (TimedPart){entry->name, step->kernel, step->nodes, no_costs(meeting), least,
                         (double)(step->flops + step->bytes)});
  }
}

// An entry point's parts are the last so far, since its heats follow each other.
static void add_result(const Meeting *meeting, int heat, const JobResult *result,
                       ModelTiming *timing) {
  Arena *arena = meeting->arena;
  bool is_exact = meeting->tuner->is_exact;
  if (!is_exact || result->has_counters)
    add_costs(meeting, heat, timing->total, result_samples(arena, result));
  int count = (int)(is_exact ? result->layer_count : result->step_count);
  for (int i = 0; i < count; i++)
    add_costs(meeting, heat, timing->parts.items[timing->parts.count - count + i].samples,
              is_exact ? cycles(arena, &result->layers[i])
                       : nanoseconds(arena, &result->steps[i].times, result->runs));
}

static RpcOutcome run_heat(Meeting *meeting, Device *device, const Feed *feed, int heat,
                           ModelTiming *timings) {
  Arena *arena = meeting->arena;
  const Tuner *tuner = meeting->tuner;
  const char **failure = &meeting->race->failure;
  JobSubject *subjects = ARENA_NEW(arena, JobSubject, meeting->count);
  JobResult *results = ARENA_NEW(arena, JobResult, meeting->count);
  Answer *answers = ARENA_NEW(arena, Answer, meeting->count);
  bool checks = !heat && meeting->count > 1;
  for (int i = 0; !*failure && i < meeting->count; i++) {
    const NpucEntry *entry =
        npuc_model_find_entry(meeting->artifacts[i], npuc_entry_name(feed->entry));
    *failure = checks ? answer_create(arena, entry, &answers[i]) : NULL;
    subjects[i] = (JobSubject){entry, feed->inputs, answers[i].buffers, NULL};
  }
  Job job = {subjects, (size_t)meeting->count, tuner_job_options(tuner)};
  job.options.runs = (size_t)meeting->turns;
  job.options.shares_memory = !checks;
  job.options.profile = !tuner->is_exact;
  job.options.measures_peak = !heat && meeting->count == 1 && !target_has_device(tuner->target);
  job.options.timeout_ms =
      (uint64_t)(1e3 * (60 + (20 * meeting->count * meeting->turns * tuner->run_seconds)));
  RpcOutcome outcome =
      *failure ? RPC_REFUSED : run_job(tuner, device, arena, &job, results, failure);
  for (int i = 0; outcome == RPC_DONE && i < meeting->count; i++) {
    if (!heat)
      add_parts(meeting, subjects[i].entry, &results[i], &timings[i]);
    add_result(meeting, heat, &results[i], &timings[i]);
    meeting->busy_seconds += meeting->turns * turn_seconds(results[i].times.median_ms / 1e3);
    answer_take_shapes(&answers[i], &results[i]);
    if (checks && !timings[i].wrong)
      timings[i].wrong = answer_difference(arena, &answers[i], answers, tuner->tolerance);
  }
  meeting->run_seconds += results->times.median_ms / 1e3 / meeting->heats;
  for (int i = 0; i < meeting->count; i++)
    answer_free(&answers[i]);
  return outcome;
}

static bool hold(Device *device, void *item) {
  Meeting *meeting = item;
  const Tuner *tuner = meeting->tuner;
  double start = budget_now(&tuner->budget);
  meeting->busy_seconds = meeting->run_seconds = 0;
  ModelTiming *timings = ARENA_NEW(meeting->arena, ModelTiming, meeting->count);
  for (int i = 0; i < meeting->count; i++)
    timings[i].total = no_costs(meeting);
  RpcOutcome outcome = RPC_DONE;
  for (int i = 0; i < tuner->feeds.count; i++)
    for (int heat = 0; outcome == RPC_DONE && heat < meeting->heats; heat++)
      outcome = run_heat(meeting, device, &tuner->feeds.items[i], heat, timings);
  meeting->seconds = budget_now(&tuner->budget) - start;
  if (outcome == RPC_LOST)
    meeting->race->failure = NULL;
  meeting->race->timings = outcome == RPC_DONE ? timings : NULL;
  return outcome != RPC_LOST;
}

double turn_seconds(double run_seconds) {
  return turn_pause_seconds + (run_seconds < short_run_seconds ? 2 * run_seconds : run_seconds);
}

static Meeting plan(const Tuner *tuner, int count, double seconds) {
  Meeting meeting = {.tuner = tuner, .count = count, .heats = 1, .turns = 1};
  if (tuner->is_exact)
    return meeting;
  if (count > 1 && HEATS * count * tuner->load_seconds < seconds)
    meeting.heats = HEATS;
  double turns = seconds / (count * turn_seconds(tuner->run_seconds));
  meeting.turns = (int)ceil(fmin(fmax(turns, LEAST_TURNS), MOST_TURNS) / meeting.heats);
  return meeting;
}

double race_seconds(const Tuner *tuner, int count, double seconds) {
  Meeting meeting = plan(tuner, count, seconds);
  return count * meeting.heats *
         (tuner->load_seconds + (meeting.turns * turn_seconds(tuner->run_seconds)));
}

double verdict_seconds(const Tuner *tuner) { return fmin(0.025 * tuner->budget.seconds, 6); }

NpucError *race_models(Tuner *tuner, Arena *arena, NpucModel *const *artifacts, int count,
                       double seconds, Race *race) {
  *race = (Race){0};
  Meeting meeting = plan(tuner, count, seconds);
  meeting.arena = arena;
  meeting.artifacts = artifacts;
  meeting.race = race;
  devices_start(&tuner->devices, hold, (void *[]){&meeting}, 1);
  NpucError *error = devices_finish(&tuner->devices);
  if (race->timings) {
    tuner->run_seconds = meeting.run_seconds;
    tuner->load_seconds = fmax(meeting.seconds - meeting.busy_seconds, 0) / count / meeting.heats;
  }
  return error;
}

Samples timing_sum(Arena *arena, const ModelTiming *timing,
                   bool (*counts)(const TimedPart *part, const void *data), const void *data) {
  Samples sum = {ARENA_NEW(arena, double, timing->total.count), timing->total.count};
  for (int i = 0; i < timing->parts.count; i++)
    if (counts(&timing->parts.items[i], data))
      for (int k = 0; k < sum.count; k++)
        sum.costs[k] += timing->parts.items[i].samples.costs[k];
  return sum;
}
