// What a GPU schedule makes use of, and what it may be refused for.
#pragma once

#include "ir/ir.h"

// What GPU schedules are drawn for. A run that has too few cases with one of them shows little.
typedef enum {
  FEATURE_BLOCKS,
  FEATURE_VIRTUAL_THREADS,
  FEATURE_COOPERATIVE_FETCH,
  FEATURE_VECTOR_FETCH,
  FEATURE_DOUBLE_BUFFER,
  FEATURE_THREAD_REDUCTION,
  FEATURE_BARRIER,
  FEATURE_SHUFFLE,
  FEATURE_COUNT,
} Feature;

typedef struct {
  const char *name;
  int least_percent;
} FeatureDef;

extern const FeatureDef features[FEATURE_COUNT];

// Sets the flags of those that scheduled loops or grids show.
void find_features(Arena *arena, MlirOperation module, bool *found);
// Whether a diagnostic says that a kernel needs more than the target has.
bool names_device_limit(const char *message);
