// Drawing a te program: chains and diamonds of stages over ragged extents.
#pragma once

#include "formula.h"
#include "ir/types.h"

typedef struct {
  const char *name; // with its %
  Shape shape;
  Element element;
  double bound; // as a Scalar's
  bool is_read;
} Tensor;

typedef VEC(Tensor) Tensors;

typedef struct {
  const char *name, *text; // of one public function
  Tensors inputs, outputs;
} Program;

// What the programs refer to. A module needs it once.
extern const char program_declarations[];

Program draw_program(Arena *arena, int64_t seed);
