// Matching a nest of loops around one stage against an intrinsic.
#pragma once

#include "dialects/te/intrinsic.h"

typedef struct {
  MlirOperation stage;
  OpList nest;             // the loops, outermost first
  MlirOperation *loops;    // for each axis; null for one that takes a single step
  MlirOperation *accesses; // for each operand: the stage, and then loads
} Match;

// NULL, or why the nest from `loop` inward is not what the intrinsic computes. A loop that is
// longer than its axis counts as cut to that length. Strides that depend on a shape which later
// passes may still shrink are left for --loop-lower-intrinsics to check.
const char *intrinsic_match(IndexContext *indices, const Intrinsic *intrinsic, MlirOperation loop,
                            Match *match);

// The same for a tensorized loop, against the intrinsic of `module` that it names. No loop is cut.
const char *tensorized_match(IndexContext *indices, MlirOperation module, MlirOperation loop,
                             Intrinsic *intrinsic, Match *match);
