#include "tune/samples.h"

#include <math.h>
#include <stdlib.h>

// A sign test with this many standard deviations lets one in twenty equal pairs through.
static const double deviations = 1.65;

static int compare_costs(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

double samples_median(Samples samples) {
  Arena arena = {0};
  double *sorted = arena_copy(&arena, samples.costs, (size_t)samples.count, sizeof *sorted);
  qsort(sorted, (size_t)samples.count, sizeof *sorted, compare_costs);
  double median = (sorted[(samples.count - 1) / 2] + sorted[samples.count / 2]) / 2;
  arena_free(&arena);
  return median;
}

Contrast samples_contrast(Samples samples, Samples others) {
  Arena arena = {0};
  Samples ratios = {ARENA_NEW(&arena, double, samples.count), samples.count};
  int lead = 0;
  for (int i = 0; i < samples.count; i++) {
    // A clock may be too coarse to see a kernel at all.
    ratios.costs[i] = fmax(samples.costs[i], 1) / fmax(others.costs[i], 1);
    lead += (ratios.costs[i] < 1) - (ratios.costs[i] > 1);
  }
  double needed = fmin(deviations * sqrt(samples.count), samples.count);
  Contrast contrast = {.other_cost = fmax(samples_median(others), 1),
                       .ratio = samples_median(ratios),
                       .is_faster = lead >= needed,
                       .is_slower = -lead >= needed};
  contrast.cost = contrast.ratio * contrast.other_cost;
  arena_free(&arena);
  return contrast;
}
