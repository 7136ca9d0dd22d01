// Timed runs of an instance.
#pragma once

#include "runtime/feed.h"

typedef struct {
  size_t runs;
  double min_ms, median_ms, max_ms;
  double device_min_ms, device_median_ms, device_max_ms; // on a GPU, without the copies
  double *step_ms; // each step's median, or NULL without profiling
} Measurement;

typedef struct {
  size_t runs; // at least 1
  bool warm_up, profile;
} MeasureOptions;

// The instance is of the feed's entry point. `step_ms` lives in `arena`.
NPUC_MUST_USE NpucError *measure_runs(Arena *arena, NpucInstance *instance, const Feed *feed,
                                      MeasureOptions options, Measurement *measurement);
