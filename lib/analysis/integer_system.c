// The refuting half of Pugh's Omega test: equations are solved exactly, and then variables are
// projected away, with every bound rounded to an integer. MLIR's exact test has no bound on its
// time, and here one question is asked for each pair of accesses in a kernel.
#include "analysis/integer_system.h"

#include "support/integer.h"

#include <stdlib.h>

enum { MOST_ROWS = 600, MOST_STEPS = 1000 };
#define LARGEST_ENTRY ((int64_t)1 << 60)

typedef struct {
  int64_t *at; // the constant, and then a coefficient for each variable
  bool is_equation;
} Row;

typedef VEC(Row) RowList;

typedef struct {
  Arena arena;
  RowList rows;
  int width;
  bool overflowed;
} System;

// a * x + b * y
static int64_t mix(System *s, int64_t a, int64_t x, int64_t b, int64_t y) {
  int64_t sum;
  if (checked_mul(a, x, &x) && checked_mul(b, y, &y) && checked_add(x, y, &sum) &&
      sum > -LARGEST_ENTRY && sum < LARGEST_ENTRY)
    return sum;
  s->overflowed = true;
  return 0;
}

// 1 or -1 when the coefficients of `b` are those of `a` times that; otherwise 0.
static int direction(const System *s, Row a, Row b) {
  bool same = true, opposite = true;
  for (int i = 1; i < s->width && (same || opposite); i++) {
    same &= a.at[i] == b.at[i];
    opposite &= a.at[i] == -b.at[i];
  }
  return same - opposite;
}

// Keeps the row unless one of `kept` can stand for both. False on a contradiction.
static bool keep_row(System *s, RowList *kept, Row row) {
  for (int i = 0; i < kept->count && !row.is_equation; i++) {
    Row *other = &kept->items[i];
    int sign = other->is_equation ? 0 : direction(s, row, *other);
    if (sign < 0 && row.at[0] + other->at[0] <= 0) {
      other->is_equation = true;
      return row.at[0] + other->at[0] == 0;
    }
    if (sign > 0 && other->at[0] <= row.at[0])
      return true;
    if (sign > 0)
      kept->items[i--] = kept->items[--kept->count];
  }
  kept->items[kept->count++] = row;
  return true;
}

// Divides each row by its coefficients' common factor. False on a contradiction.
static bool tighten(System *s) {
  RowList kept = {.items = s->rows.items, .capacity = s->rows.capacity};
  for (int r = 0; r < s->rows.count; r++) {
    Row row = s->rows.items[r];
    int64_t factor = 0;
    for (int i = 1; i < s->width && factor != 1; i++)
      if (row.at[i])
        factor = gcd_i64(factor, row.at[i]);
    if (row.is_equation ? (factor ? row.at[0] % factor : row.at[0]) != 0 : !factor && row.at[0] < 0)
      return false;
    for (int i = 0; factor > 1 && i < s->width; i++)
      row.at[i] = floor_div(row.at[i], factor);
    if (factor && !keep_row(s, &kept, row))
      return false;
  }
  s->rows = kept;
  return true;
}

// Euclid's algorithm on the columns changes the variables until the equation has one with the
// coefficient 1 or -1, which is then substituted away. The row's common factor must be 1.
static void solve(System *s, Row equation) {
  int pivot = 0;
  while (!s->overflowed) {
    for (int i = 1; i < s->width; i++)
      if (equation.at[i] && (!pivot || llabs(equation.at[i]) < llabs(equation.at[pivot])))
        pivot = i;
    if (llabs(equation.at[pivot]) == 1)
      break;
    for (int i = 1; i < s->width; i++) {
      int64_t times = i == pivot ? 0 : equation.at[i] / equation.at[pivot];
      for (int r = 0; times && r < s->rows.count; r++)
        s->rows.items[r].at[i] =
            mix(s, 1, s->rows.items[r].at[i], -times, s->rows.items[r].at[pivot]);
    }
  }
  const int64_t *solved = arena_copy(&s->arena, equation.at, (size_t)s->width, sizeof(int64_t));
  for (int r = 0; r < s->rows.count && !s->overflowed; r++) {
    int64_t *at = s->rows.items[r].at, times = at[pivot] * solved[pivot];
    for (int i = 0; times && i < s->width; i++)
      at[i] = mix(s, 1, at[i], -times, solved[i]);
  }
}

// The variable whose projection makes the fewest rows, among those that lose no precision if there
// are any. 0 when none is left.
static int cheapest_variable(const System *s) {
  int best = 0;
  int64_t lowest_cost = INT64_MAX;
  for (int i = 1; i < s->width; i++) {
    int64_t bounds[2] = {0}, largest[2] = {0};
    for (int r = 0; r < s->rows.count; r++) {
      int64_t coefficient = s->rows.items[r].at[i];
      bounds[coefficient > 0] += coefficient != 0;
      largest[coefficient > 0] = max_i64(largest[coefficient > 0], llabs(coefficient));
    }
    int64_t slack = min_i64(min_i64(largest[0], largest[1]), INT32_MAX);
    int64_t cost = (max_i64(slack, 1) * MOST_ROWS * MOST_ROWS) + (bounds[0] * bounds[1]) -
                   bounds[0] - bounds[1];
    if (bounds[0] + bounds[1] && cost < lowest_cost) {
      best = i;
      lowest_cost = cost;
    }
  }
  return best;
}

// Rows beyond the limit are dropped, which can only admit more solutions.
static void project(System *s, int variable) {
  RowList rows = {0};
  for (int r = 0; r < s->rows.count; r++)
    if (!s->rows.items[r].at[variable])
      VEC_PUSH(&s->arena, &rows, s->rows.items[r]);
  for (int r = 0; r < s->rows.count; r++) {
    const int64_t *lower = s->rows.items[r].at;
    for (int k = 0; lower[variable] > 0 && k < s->rows.count && rows.count < MOST_ROWS; k++) {
      const int64_t *upper = s->rows.items[k].at;
      if (upper[variable] >= 0)
        continue;
      int64_t *sum = ARENA_NEW(&s->arena, int64_t, s->width);
      for (int i = 0; i < s->width; i++)
        sum[i] = mix(s, -upper[variable], lower[i], lower[variable], upper[i]);
      VEC_PUSH(&s->arena, &rows, (Row){sum, false});
    }
  }
  s->rows = rows;
}

static bool may_hold(System *s) {
  for (int step = 0; step < MOST_STEPS && !s->overflowed; step++) {
    if (!tighten(s))
      return false;
    int r = 0;
    while (r < s->rows.count && !s->rows.items[r].is_equation)
      r++;
    if (r < s->rows.count)
      solve(s, s->rows.items[r]);
    else if (s->rows.count)
      project(s, cheapest_variable(s));
    else
      break;
  }
  return true;
}

bool constraints_may_hold(ConstraintList constraints) {
  System s = {.width = 1};
  for (int r = 0; r < constraints.count; r++)
    s.width = (int)max_i64(s.width, constraints.items[r].form.count);
  for (int r = 0; r < constraints.count; r++) {
    LinearForm form = constraints.items[r].form;
    Row row = {ARENA_NEW(&s.arena, int64_t, s.width), constraints.items[r].is_equation};
    for (int i = 0; i < form.count; i++)
      row.at[i] = mix(&s, 1, form.items[i], 0, 0);
    VEC_PUSH(&s.arena, &s.rows, row);
  }
  bool result = may_hold(&s);
  arena_free(&s.arena);
  return result;
}
