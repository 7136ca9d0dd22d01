// A bar on a terminal, and plain lines anywhere else.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
  double elapsed_seconds, budget_seconds; // without a budget, 0
  int64_t trials, most_trials;            // likewise
  double gain;                            // the default's time over the best; 0 while unknown
  const char *activity;                   // such as a kernel's name, or NULL
} ProgressState;

typedef struct {
  FILE *stream;
  bool is_terminal, is_drawn, has_reported;
  ProgressState reported;
} Progress;

Progress progress_start(FILE *stream);
// May be called as often as you like; it writes only now and then.
void progress_update(Progress *progress, const ProgressState *state);
// Takes the bar away, before other output and at the end. The next update draws it again.
void progress_clear(Progress *progress);
