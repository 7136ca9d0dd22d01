// How to draw each primitive's operands, so that a step is often legal and sometimes not.
#pragma once

#include "random.h"
#include "schedule/recorder.h"
#include "script.h"

typedef struct {
  Arena *arena;
  const ScriptOptions *options;
  bool is_sound;   // false once an error has been reported
  bool is_for_gpu; // it favours what a GPU needs, whatever the target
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
  int on_gpu; // its weight between the moves of a script for a GPU
} StepKind;

extern const StepKind step_kinds[];
extern const int step_kind_count;

// False when the step is refused (script.c).
bool try_step(Drawing *drawing, const char *primitive, Step *step);
// The loop's name, which the script then knows.
const char *loop_handle(Drawing *drawing, MlirOperation loop);
// Null when the kernel has none.
MlirOperation any_stage(Drawing *drawing);
