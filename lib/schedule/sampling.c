#include "schedule/sampling.h"

#include "ir/function.h"
#include "support/integer.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_EVEN_PARTS = 8, LARGEST_SMALL_DIVISOR = 4096 };

static bool holds(IntList values, int64_t value) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i] == value)
      return true;
  return false;
}

static void add_once(Arena *arena, IntList *values, int64_t value) {
  if (!holds(*values, value))
    VEC_PUSH(arena, values, value);
}

int64_t sampler_choose(Sampler *sampler, Arena *arena, const char *name, int64_t usual,
                       IntList others) {
  if (!sampler)
    return usual;
  // Also where there is no choice, so that this does not change the names of later points.
  SamplingPoint point = {.name = unique_name(arena, &sampler->names, name), .chosen = usual};
  VEC_PUSH(arena, &point.values, usual);
  for (int i = 0; i < others.count; i++)
    add_once(arena, &point.values, others.items[i]);
  if (point.values.count == 1)
    return usual;
  if (sampler->pick)
    point.chosen = point.values.items[sampler->pick(sampler->data, &point)];
  for (int i = 0; i < sampler->decisions.count; i++) {
    Decision decision = sampler->decisions.items[i];
    if (strcmp(decision.name, point.name) == 0 && holds(point.values, decision.value))
      point.chosen = decision.value;
  }
  VEC_PUSH(arena, &sampler->points, point);
  return point.chosen;
}

static int compare_sizes(const void *a, const void *b) {
  int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
  return (left > right) - (left < right);
}

IntList part_sizes(Arena *arena, int64_t extent, int64_t most) {
  IntList sizes = {0};
  VEC_PUSH(arena, &sizes, 1);
  most = min_i64(min_i64(most, extent), INT32_MAX);
  for (int64_t size = 2; size <= most; size *= 2)
    VEC_PUSH(arena, &sizes, size);
  for (int64_t small = 1; small <= min_i64(extent, LARGEST_SMALL_DIVISOR); small++) {
    bool divides = extent % small == 0;
    if (divides && small <= most)
      add_once(arena, &sizes, small);
    if ((divides || small <= MOST_EVEN_PARTS) && ceil_div(extent, small) <= most)
      add_once(arena, &sizes, ceil_div(extent, small));
  }
  qsort(sizes.items, (size_t)sizes.count, sizeof *sizes.items, compare_sizes);
  return sizes;
}
