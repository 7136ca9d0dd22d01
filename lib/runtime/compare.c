#include "runtime/compare.h"

#include "support/text.h"

#include <math.h>
#include <string.h>

// Each leaves room for a long sum in another order.
double default_tolerance(NpucElementType type) {
  switch (type) {
  case NPUC_FLOAT64:
    return 1e-9;
  case NPUC_FLOAT32:
    return 1e-4;
  case NPUC_FLOAT16:
    return 1e-2;
  case NPUC_BFLOAT16:
    return 5e-2;
  default:
    return 0;
  }
}

static bool shapes_differ(const Tensor *a, const Tensor *b) {
  return memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) != 0;
}

TensorDifference compare_tensors(const Tensor *actual, const Tensor *expected,
                                 Tolerance tolerance) {
  if (shapes_differ(actual, expected))
    return (TensorDifference){.wrong = 1};
  size_t count = tensor_element_count(expected);
  double relative = default_tolerance(expected->type);
  if (relative > 0 && tolerance.relative >= 0)
    relative = tolerance.relative;
  long double largest = 0;
  for (size_t i = 0; i < count; i++) {
    long double magnitude = fabsl(tensor_element(expected, i));
    if (isfinite(magnitude) && magnitude > largest)
      largest = magnitude;
  }
  TensorDifference difference = {.allowed_error = tolerance.absolute + (relative * largest),
                                 .largest_magnitude = largest};
  for (size_t i = 0; i < count; i++) {
    long double x = tensor_element(actual, i), y = tensor_element(expected, i);
    if (x == y || (isnan(x) && isnan(y)))
      continue;
    long double error = isfinite(x) && isfinite(y) ? fabsl(x - y) : INFINITY;
    if (error > difference.largest_error)
      difference.largest_error = error;
    if (error > difference.allowed_error && !difference.wrong++)
      difference.first = i;
  }
  return difference;
}

static const char *element_text(Arena *arena, const Tensor *tensor, size_t index) {
  int digits = tensor->type == NPUC_FLOAT64 ? 17 : 9;
  return arena_printf(arena, "%.*Lg", default_tolerance(tensor->type) > 0 ? digits : 20,
                      tensor_element(tensor, index));
}

const char *difference_text(Arena *arena, TensorDifference difference, const Tensor *actual,
                            const Tensor *expected) {
  if (shapes_differ(actual, expected))
    return arena_printf(arena, "it is %s instead of %s",
                        typed_shape_text(arena, actual->type, actual->shape, actual->rank),
                        typed_shape_text(arena, expected->type, expected->shape, expected->rank));
  Text text = {.arena = arena};
  if (difference.wrong) {
    size_t inner = tensor_element_count(expected), rest = difference.first;
    text_printf(&text, "%zu of %zu elements differ, the first at [", difference.wrong, inner);
    for (size_t i = 0; i < expected->rank; i++) {
      inner /= (size_t)expected->shape[i];
      text_printf(&text, "%s%zu", i ? ", " : "", rest / inner);
      rest %= inner;
    }
    text_printf(&text, "]: %s instead of %s; ", element_text(arena, actual, difference.first),
                element_text(arena, expected, difference.first));
  }
  text_printf(&text, "largest error %.3Lg, allowed %.3Lg", difference.largest_error,
              difference.allowed_error);
  return text_string(&text);
}
