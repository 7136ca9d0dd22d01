// A job's timed runs.
#include "runtime/instance.h"

#include "runtime/thread_pool.h"
#include "support/clock.h"
#include "support/cpu.h"

#include <stdlib.h>
#include <string.h>

enum {
  // A warm-up ends at whichever limit comes first, after at least one run.
  WARM_UP_RUNS = 10,
  WARM_UP_NANOSECONDS = 200000000,
  // A longer run hardly notices that it starts with other contents in the caches.
  SHORT_RUN_NANOSECONDS = 5000000,
  CACHE_LINE_BYTES = 64,
  SWEPT_BLOCK_BYTES = 64 << 10,
};

// The rows of a subject's samples. Those of the steps follow.
enum { ROW_TOTAL, ROW_DEVICE, FIRST_STEP_ROW };

typedef struct {
  const JobSubject *subject;
  NpucInstance *instance;
  size_t rows, columns;
  uint64_t *samples;
  uint64_t latest_ns;
} Series;

static NpucError *run(Series *series) {
  const JobSubject *subject = series->subject;
  uint64_t start = clock_nanoseconds();
  NpucError *error =
      npuc_instance_run(series->instance, subject->inputs, subject->entry->input_count,
                        subject->outputs, subject->entry->output_count);
  series->latest_ns = clock_nanoseconds() - start;
  return error;
}

static NpucError *warm_up(Series *series) {
  uint64_t start = clock_nanoseconds();
  for (int i = 0; i < WARM_UP_RUNS; i++) {
    NpucError *error = run(series);
    if (error || clock_nanoseconds() - start > WARM_UP_NANOSECONDS)
      return error;
  }
  return NULL;
}

typedef struct {
  const volatile char *data;
  size_t bytes;
} Swept;

static void read_blocks(void *closure, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const Swept *swept = closure;
  for (size_t at = (size_t)begin * SWEPT_BLOCK_BYTES;
       at < (size_t)end * SWEPT_BLOCK_BYTES && at < swept->bytes; at += CACHE_LINE_BYTES)
    (void)swept->data[at];
}

// On all threads, since each core has caches of its own.
static void sweep(NpucInstance *instance, const void *data, size_t bytes) {
  if (data && bytes)
    instance_parallel_for(instance, read_blocks, &(Swept){data, bytes},
                          (int64_t)((bytes + SWEPT_BLOCK_BYTES - 1) / SWEPT_BLOCK_BYTES));
}

static void cool_weights(const Series *series, const char *filler, size_t bytes) {
  const JobSubject *subject = series->subject;
  sweep(series->instance, filler, bytes);
  NpucInput memory = instance_memory(series->instance);
  sweep(series->instance, memory.data, memory.bytes);
  for (size_t i = 0; i < subject->entry->output_count; i++)
    sweep(series->instance, subject->outputs[i].data, subject->outputs[i].bytes);
  for (size_t i = 0; i < subject->entry->input_count; i++)
    if (!subject->cold_inputs || !subject->cold_inputs[i])
      sweep(series->instance, subject->inputs[i].data, subject->inputs[i].bytes);
}

// Another subject has just run. Its workers must fall asleep, and this one's wake.
static NpucError *take_turn(Series *series) {
  if (npuc_instance_thread_count(series->instance) > 1)
    nanosleep(&(struct timespec){.tv_nsec = THREAD_POOL_GRACE_NANOSECONDS}, NULL);
  return series->latest_ns < SHORT_RUN_NANOSECONDS ? run(series) : NULL;
}

static NpucError *sample(Series *series, size_t column) {
  NpucError *error = run(series);
  uint64_t *cell = series->samples + column;
  cell[ROW_TOTAL * series->columns] = series->latest_ns;
  cell[ROW_DEVICE * series->columns] = npuc_instance_device_time_ns(series->instance);
  for (size_t row = FIRST_STEP_ROW; !error && row < series->rows; row++)
    cell[row * series->columns] =
        npuc_instance_step_time(series->instance, row - FIRST_STEP_ROW)->duration_ns;
  return error;
}

static NpucError *run_rounds(const Job *job, Series *all, size_t *rounds) {
  const JobOptions *options = &job->options;
  char *filler = options->cold_bytes ? malloc(options->cold_bytes) : NULL;
  if (options->cold_bytes && !filler)
    return error_new("there is no memory for %" PRIu64 " bytes to cool the caches with",
                     options->cold_bytes);
  // Pages that were never written are all one page.
  if (filler)
    memset(filler, 1, options->cold_bytes);
  NpucError *error = NULL;
  for (size_t i = 0; options->warm_up && !error && i < job->subject_count; i++)
    error = warm_up(&all[i]);
  uint64_t start = clock_nanoseconds();
  for (bool is_enough = false; !error && !is_enough && *rounds < all->columns;) {
    for (size_t i = 0; !error && i < job->subject_count; i++) {
      error = job->subject_count > 1 ? take_turn(&all[i]) : NULL;
      if (filler)
        cool_weights(&all[i], filler, options->cold_bytes);
      if (!error)
        error = sample(&all[i], *rounds);
    }
    ++*rounds;
    is_enough = options->enough_ms && *rounds >= options->least_runs &&
                (clock_nanoseconds() - start) / 1000000 >= options->enough_ms;
  }
  free(filler);
  return error;
}

static int compare_times(const void *left, const void *right) {
  uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
  return (a > b) - (a < b);
}

// Sorts the row.
static JobTimes summarize_row(Arena *arena, const Series *series, size_t row, size_t count,
                              bool keeps_samples) {
  uint64_t *times = series->samples + (row * series->columns);
  double *samples = keeps_samples ? ARENA_NEW(arena, double, count) : NULL;
  for (size_t i = 0; samples && i < count; i++)
    samples[i] = (double)times[i] / 1e6;
  qsort(times, count, sizeof *times, compare_times);
  uint64_t middle_pair = times[(count - 1) / 2] + times[count / 2];
  return (JobTimes){(double)times[0] / 1e6, (double)middle_pair / 2e6,
                    (double)times[count - 1] / 1e6, samples};
}

static void summarize(Arena *arena, const Series *series, size_t runs, bool keeps_samples,
                      JobResult *result) {
  result->runs = runs;
  result->is_emulated = cpu_emulator() != NULL;
  result->times = summarize_row(arena, series, ROW_TOTAL, runs, keeps_samples);
  result->device_times = summarize_row(arena, series, ROW_DEVICE, runs, keeps_samples);
  result->step_count = series->subject->entry->step_count;
  result->steps = ARENA_NEW(arena, JobStep, result->step_count);
  for (size_t row = FIRST_STEP_ROW; row < series->rows; row++)
    result->steps[row - FIRST_STEP_ROW].times =
        summarize_row(arena, series, row, runs, keeps_samples);
}

NpucError *job_measure(Arena *arena, const Job *job, NpucInstance *const *instances,
                       JobResult *results) {
  const JobOptions *options = &job->options;
  size_t runs = options->runs ? options->runs : 1, rounds = 0;
  if (runs > JOB_MOST_RUNS)
    return error_new("%zu runs were asked for, and the most is %d", runs, JOB_MOST_RUNS);
  bool profiles = options->profile || options->timeline;
  Series *all = ARENA_NEW(arena, Series, job->subject_count);
  bool has_memory = true;
  for (size_t i = 0; i < job->subject_count; i++) {
    size_t rows = FIRST_STEP_ROW + (profiles ? job->subjects[i].entry->step_count : 0);
    all[i] = (Series){.subject = &job->subjects[i],
                      .instance = instances[i],
                      .rows = rows,
                      .columns = runs,
                      .samples = calloc(runs, rows * sizeof(uint64_t))};
    has_memory &= all[i].samples != NULL;
    npuc_instance_set_profiling(instances[i], profiles);
  }
  NpucError *error = has_memory ? run_rounds(job, all, &rounds)
                                : error_new("there is no memory for the times of %zu runs", runs);
  for (size_t i = 0; i < job->subject_count; i++) {
    if (!error)
      summarize(arena, &all[i], rounds, options->keeps_samples, &results[i]);
    free(all[i].samples);
  }
  return error;
}
