// Which integer operators a machine can run.
#pragma once

#include "passes/graph/constant_set.h"
#include "passes/partition/operators.h"

typedef struct {
  Arena *arena;
  const Machine *machine;
  const ConstantSet *constants;
  bool failed; // a constant could not be read, which has been reported
} Examiner;

// Whether the operator takes and gives only integers.
bool operator_is_integer(MlirOperation op);

// NULL when the NPU can run the operator, provided that it also runs the neighbours that it shares
// i32 tensors with. Otherwise why not, in words that follow the operator's name.
const char *npu_obstacle(Examiner *e, MlirOperation op);
