// Keeps what is evaluated at compile time in proportion to the weights that a model stores. A few
// nodes can otherwise ask for terabytes, or for years.
#pragma once

#include "ir/ir.h"

#define EFFORT_EXCESS                                                                              \
  "the limit for work at compile time is 2^30 bytes and 2^30 steps, and 64 more for each byte of " \
  "the weights that it reads"

// Start with `Effort effort = {.arena = arena}`.
typedef struct {
  Arena *arena;
  Map counted; // the constants' attributes
  double stored_bytes, bytes, steps;
} Effort;

// Each of these adds the op's work, or returns false and adds none when that would pass the limit.

// For a stage or a bulk op; any other costs nothing.
bool effort_admit_stage(Effort *effort, MlirOperation stage);
bool effort_admit_call(Effort *effort, MlirOperation call, MlirOperation callee);
// For all the stages of a block.
bool effort_admit_block(Effort *effort, MlirBlock block);
// For a graph operator without layouts.
bool effort_admit_operator(Effort *effort, MlirOperation op);

// For a table that is computed some other way.
bool effort_admit_table(Effort *effort, MlirType type);

// So that a constant which was computed does not count as a weight.
void effort_note_result(Effort *effort, MlirAttribute elements);
