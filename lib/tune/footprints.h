// What each stage of a scheduled kernel touches while its inner loops run.
//
// These are estimates for ranking, taken at the first iteration of the outer loops and without
// regard to guards. They cost microseconds, where bounds inference would cost milliseconds.
#pragma once

#include "dialects/loop/loop.h"

typedef struct {
  MlirOperation op;
  LoopKind kind;
  double extent;
  bool is_tensorized; // it or a loop around it is an intrinsic's
} NestLoop;

// A stage's accesses to one buffer. The level l is one pass over the loops from the l-th inward,
// so level 0 is the whole nest and the last is one point.
typedef struct {
  MlirValue buffer;
  const char *scope; // "" for main memory
  double element_bytes;
  bool is_written, is_guarded;
  int home;         // how many of the loops stand around its allocation
  bool *moves;      // for each loop, whether the element changes with it
  double *strides;  // for each loop, in elements
  double *elements; // for each level, how many distinct ones
  double *runs;     // for each level, how many of them lie side by side
} Footprint;

typedef struct {
  MlirOperation stage;
  VEC(NestLoop) loops;       // outermost first, without those of one iteration
  VEC(Footprint) footprints; // the written buffer first
  double *passes;            // for each level, how often it runs
  int own_level;             // the first whose loops hold nothing but the stage
  double points;             // that its axes span
  double operations;         // for each point, but for loads
  int guards;
} StageNest;

typedef VEC(StageNest) StageNests;

StageNests stage_nests(Arena *arena, MlirOperation kernel);

static inline double nest_iterations(const StageNest *nest) {
  return nest->passes[nest->loops.count];
}
