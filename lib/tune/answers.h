// The outputs of one run, and whether they are another's.
#pragma once

#include "runtime/job.h"
#include "runtime/tensor.h"

typedef struct {
  Tensor *tensors;
  NpucOutput *buffers;
  size_t count;
} Answer;

// Room for the entry point's outputs. NULL, or why there is none. It must be freed either way.
const char *answer_create(Arena *arena, const NpucEntry *entry, Answer *answer);
// Accepts a zeroed answer.
void answer_free(Answer *answer);
// Cuts the outputs to the true shapes that their run has given.
void answer_take_shapes(Answer *answer, const JobResult *result);

bool answers_are_identical(const Answer *actual, const Answer *expected);
// NULL when they agree. `tolerance` is the relative one of runtime/compare.h.
const char *answer_difference(Arena *arena, const Answer *actual, const Answer *expected,
                              double tolerance);
