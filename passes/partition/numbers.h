// Small integer tensors that broadcast to an image, such as biases, worked out in memory.
#pragma once

#include "ir/builder.h"
#include "passes/partition/form.h"
#include "passes/partition/known.h"

typedef struct {
  Shape shape; // of rank 4
  const int64_t *values;
} Numbers;

Numbers integers_scalar(Arena *arena, int64_t value);
// One for each of the form's lanes, from one for each of its channels.
Numbers numbers_by_channel(Arena *arena, const Form *form, const int64_t *channels);
// A constant of shape `from` that is broadcast to a tensor of shape `to`, which has the form.
Numbers numbers_in_form(Arena *arena, const Known *known, Shape from, Shape to, const Form *form);

static inline bool numbers_are_uniform(Numbers numbers) {
  return shape_elements(numbers.shape) == 1;
}
static inline bool numbers_are(Numbers numbers, int64_t value) {
  return numbers_are_uniform(numbers) && numbers.values[0] == value;
}

// These broadcast, and wrap around as i32 does.
Numbers numbers_combine(Arena *arena, Numbers a, Numbers b, int64_t (*combine)(int64_t, int64_t));
Numbers integers_add(Arena *arena, Numbers a, Numbers b);
Numbers numbers_subtract(Arena *arena, Numbers a, Numbers b);
Numbers numbers_multiply(Arena *arena, Numbers a, Numbers b);

// A constant of i8 or i32. Uniform numbers give one of rank 0.
MlirValue integers_constant(Builder *b, Numbers numbers, unsigned bits);
