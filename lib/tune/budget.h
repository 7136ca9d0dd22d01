// The time that a run may take, and the user's wish to end it.
#pragma once

#include "support/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

// Times are in seconds since the start.
typedef struct {
  uint64_t start;
  double seconds;        // infinite where only the trials are limited
  _Atomic double cutoff; // work that is still under way then is abandoned
  const volatile int *stop;
} Budget;

static inline double budget_now(const Budget *budget) {
  return (double)(clock_nanoseconds() - budget->start) / 1e9;
}

static inline double budget_left(const Budget *budget) {
  return budget->seconds - budget_now(budget);
}

static inline bool budget_is_stopped(const Budget *budget) { return budget->stop && *budget->stop; }

static inline bool budget_is_cut_off(const Budget *budget) {
  return budget_is_stopped(budget) || budget_now(budget) > budget->cutoff;
}

// For work that should end at `end`. What is nearly done then is worth a little more time.
static inline void budget_aim_at(Budget *budget, double end) {
  budget->cutoff = end + (0.04 * budget->seconds);
}
