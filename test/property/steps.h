// How to draw each primitive's operands, so that a step is often legal and sometimes not.
#pragma once

#include "random.h"
#include "schedule/recorder.h"

typedef struct {
  Arena *arena;
  Random random;
  Recorder recorder;
  IndexContext indices;
  Step step;
  MlirOperation stage; // the one that the step is about
  OpList loops;        // around it
  bool is_careless;    // the step takes no trouble to be legal
} Drawing;

typedef struct {
  const char *primitive;
  // Fills in the step, or returns false when the stage gives it nothing to work on.
  bool (*draw)(Drawing *drawing);
  // Its weight in each half of a script. Marks come mostly late, since they bar other steps.
  int early, late;
} StepKind;

extern const StepKind step_kinds[];
extern const int step_kind_count;

// Null when the kernel has none.
MlirOperation any_stage(Drawing *drawing);
