// Comparing costs that were measured in turns, so that both met the same disturbances.
#pragma once

#include "support/arena.h"

#include <stdbool.h>

typedef struct {
  double *costs; // one for each turn
  int count;
} Samples;

typedef struct {
  double cost, other_cost; // in the ratio below
  double ratio;            // below 1 if the first is faster
  // Beyond what chance explains. A single turn counts as exact.
  bool is_faster, is_slower;
} Contrast;

double samples_median(Samples samples);
// Both have as many, and at least one.
Contrast samples_contrast(Samples samples, Samples others);
