// Choosing the vector engine's ops for an integer formula.
#pragma once

#include "ir/ir.h"
#include "target/machine.h"

enum { MOST_VECTOR_SOURCES = 4 };

// A loop.load, or else the destination or a constant.
typedef struct {
  MlirOperation load;
  bool is_destination;
  int32_t constant;
} VectorSource;

typedef struct {
  VectorOp op;
  VectorSource sources[MOST_VECTOR_SOURCES];
  MlirOperation requantize; // has the zero point and the clamp
} VectorStep;

typedef VEC(VectorStep) VectorSteps;

typedef struct {
  const Machine *machine; // a mac is chosen only if it has one
  MlirValue value;
  MlirValue destination; // a buffer: its loads give the element that is being computed
  // Optional: loads of this buffer stand for `term`, as they would once it was inlined.
  MlirValue inlined, term;
} VectorFormula;

// The ops that compute the formula, with no other temporary than its destination. Returns NULL, or
// why there are none.
const char *vector_steps(Arena *arena, VectorFormula formula, VectorSteps *steps);
