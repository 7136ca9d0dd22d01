// Small constant tensors as doubles: scales, zero points, biases and bounds.
#pragma once

#include "ir/builder.h"

// They broadcast as in NumPy. Without `values` they are not known.
typedef struct {
  Shape shape;
  double *values;
} Numbers;

static inline int64_t numbers_count(Numbers x) { return shape_elements(x.shape); }
static inline bool numbers_are_scalar(Numbers x) { return x.values && !x.shape.rank; }

Numbers numbers_new(Arena *arena, Shape shape);
Numbers numbers_scalar(Arena *arena, double value);
// The value of a constant expression, made compact. It is not known for 16-bit floats, 64-bit
// integers, empty tensors and whatever has a layout.
Numbers numbers_of(Arena *arena, MlirValue constant);
// For each position along `axis` of an 8-bit constant expression, the sum of the distances of its
// elements from their zero point. They are shaped to broadcast to it.
Numbers numbers_sum_distances(Arena *arena, MlirValue constant, int axis, Numbers zero_point);

// The shape that both broadcast to. There must be one.
Shape joint_shape(Shape a, Shape b);
// What `x` has at a row-major position of a shape that it broadcasts to.
double numbers_at(Numbers x, Shape shape, int64_t position);
// Without the dimensions along which nothing changes: they are 1, or gone from the front.
Numbers numbers_compact(Arena *arena, Numbers x);
Numbers numbers_add(Arena *arena, Numbers a, Numbers b);
Numbers numbers_mul(Arena *arena, Numbers a, Numbers b);
Numbers numbers_scaled(Arena *arena, Numbers x, double factor);
// Infinite when any is NaN.
double numbers_largest_magnitude(Numbers x);
bool numbers_all_equal(Numbers x, double value);

// A constant of the same shape. `element` is an integer type that holds each number.
MlirValue numbers_constant(Builder *b, Numbers x, MlirType element);
