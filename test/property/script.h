// Drawing a schedule script, step by step, from what the kernel looks like at each.
#pragma once

#include "gpu_features.h"
#include "schedule/schedule.h"
#include "target/target.h"

#include <stdio.h>

enum { MOST_KINDS_OF_STEP = 32 };

typedef struct {
  // By the position that step_kind_name takes.
  int64_t tried[MOST_KINDS_OF_STEP], accepted[MOST_KINDS_OF_STEP];
  // Numbers of cases, on a GPU. One that its limits refuse counts for no feature.
  int64_t features[FEATURE_COUNT], refused, wrong;
  int64_t drawn; // cases whose space has points, and gave a script
} StepCounts;

// NULL after the last.
const char *step_kind_name(int position);
bool step_kind_is_drawn(int position, const Target *target);
// A registered primitive that no script would hold, or NULL.
const char *primitive_never_drawn(void);

typedef struct {
  const Target *target;
  // Whether to verify the kernel after each step, and to see that a refusal changes nothing.
  bool checks_steps;
  FILE *log; // takes a comment for each step before it is tried; may be NULL
  StepCounts *counts;
  bool from_space; // the script is a tuner's draw from the rules
} ScriptOptions;

// Puts a script after a function of loops. On false an error has been reported.
bool draw_script(Arena *arena, MlirOperation kernel, int64_t seed, const ScriptOptions *options);
