// The best time against the number of trials, as an SVG.
#pragma once

#include "support/arena.h"
#include "tuning_db/tuning_db.h"

#define PLOT_START "<svg xmlns=\"http://www.w3.org/2000/svg\""

// A panel: a dot for each trial, and a line along the best so far.
typedef struct {
  const char *name;
  TuningUnit unit;
  double default_cost;
  VEC(double) costs; // of each trial in turn; 0 for a failure
} PlotSeries;

// The first series, which should be the whole model's, is drawn large and as a line alone. The
// others follow in their order, but for those without trials.
const char *plot_svg(Arena *arena, const char *title, const PlotSeries *series, int count);
