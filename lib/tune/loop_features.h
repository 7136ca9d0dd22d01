// The numbers by which the cost model knows a schedule.
//
// Amounts of work are given for each point of the largest stage, and sizes as shares of the
// target's registers, caches or SRAM, so that what one task teaches holds for another.
#pragma once

#include "schedule/sampling.h"
#include "target/target.h"

enum { FEATURE_COUNT = 158 };

typedef struct {
  float values[FEATURE_COUNT];
} Features;

// `points` are those that led to the scheduled kernel.
Features schedule_features(Arena *arena, MlirOperation scheduled, SamplingPoints points,
                           const Target *target, int64_t threads);
