// The state of the search for a tiling, from which a tuner's choices start.
#pragma once

#include "schedule/rules/npu/npu.h"

enum { FINALISTS = 192 };

typedef struct {
  Tiling tiling;
  double bound;
} Finalist;

typedef struct {
  CostModel model;
  IntList sizes[MAX_RANK];
  int rank, cuts, least_threads, most_threads;
  bool has_parameters;
  Finalist finalists[FINALISTS]; // from the best
  int finalist_count;
} Search;

// Whether the tile fits at all, with every other choice at its smallest.
bool search_may_fit(Search *s, Tiling *tiling);
// Puts a finalist in its place among the first `end`, and so overwrites the one at `end`.
void search_insert(Search *s, int end, Finalist finalist);

// Lets a tuner choose another than the best (sampling.c).
Tiling sample_tiling(Recorder *recorder, Search *s, Tiling best);
