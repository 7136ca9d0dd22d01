#include "runtime/measure.h"

#include "support/clock.h"

#include <stdlib.h>

// A warm-up ends at whichever limit comes first, after at least one run.
enum { WARM_UP_RUNS = 10, WARM_UP_NANOSECONDS = 200000000 };

static NpucError *run(NpucInstance *instance, const Feed *feed) {
  return npuc_instance_run(instance, feed->inputs, npuc_entry_input_count(feed->entry),
                           feed->outputs, npuc_entry_output_count(feed->entry));
}

static NpucError *warm_up(NpucInstance *instance, const Feed *feed) {
  uint64_t start = clock_nanoseconds();
  for (int i = 0; i < WARM_UP_RUNS; i++) {
    NpucError *error = run(instance, feed);
    if (error || clock_nanoseconds() - start > WARM_UP_NANOSECONDS)
      return error;
  }
  return NULL;
}

static int compare_times(const void *left, const void *right) {
  uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
  return (a > b) - (a < b);
}

// Sorts the times.
static double median_ms(uint64_t *times, size_t count) {
  qsort(times, count, sizeof *times, compare_times);
  uint64_t middle_pair = times[(count - 1) / 2] + times[count / 2];
  return (double)middle_pair / 2e6;
}

NpucError *measure_runs(Arena *arena, NpucInstance *instance, const Feed *feed,
                        MeasureOptions options, Measurement *measurement) {
  size_t runs = options.runs, steps = options.profile ? npuc_entry_step_count(feed->entry) : 0;
  // A row for each step, then one for the whole run and one for a GPU's part of it.
  uint64_t *times = calloc(runs, (steps + 2) * sizeof *times);
  if (!times)
    return error_new("there is no memory for the times of %zu runs", runs);
  uint64_t *totals = times + (steps * runs), *on_device = totals + runs;
  npuc_instance_set_profiling(instance, options.profile);
  NpucError *error = options.warm_up ? warm_up(instance, feed) : NULL;
  for (size_t i = 0; !error && i < runs; i++) {
    uint64_t start = clock_nanoseconds();
    error = run(instance, feed);
    totals[i] = clock_nanoseconds() - start;
    on_device[i] = npuc_instance_device_time_ns(instance);
    for (size_t step = 0; !error && step < steps; step++)
      times[(step * runs) + i] = npuc_instance_step_time(instance, step)->duration_ns;
  }
  *measurement = (Measurement){.runs = runs, .median_ms = median_ms(totals, runs)};
  measurement->min_ms = (double)totals[0] / 1e6;
  measurement->max_ms = (double)totals[runs - 1] / 1e6;
  measurement->device_median_ms = median_ms(on_device, runs);
  measurement->device_min_ms = (double)on_device[0] / 1e6;
  measurement->device_max_ms = (double)on_device[runs - 1] / 1e6;
  measurement->step_ms = options.profile ? ARENA_NEW(arena, double, steps) : NULL;
  for (size_t step = 0; step < steps; step++)
    measurement->step_ms[step] = median_ms(times + (step * runs), runs);
  free(times);
  return error;
}
