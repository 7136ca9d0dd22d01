#include "testing.h"

#include "analysis/integer_system.h"

enum { VARIABLES = 4, VALUES = 5, POINTS = 5 * 5 * 5 * 5, CASES = 3000 };

static void add(Arena *arena, ConstraintList *list, bool is_equation, const int64_t *entries) {
  LinearForm form = {arena_copy(arena, entries, VARIABLES + 1, sizeof *entries), VARIABLES + 1, 0};
  VEC_PUSH(arena, list, (Constraint){form, is_equation});
}

#define ADD(is_equation, ...) add(&arena, &list, is_equation, (int64_t[VARIABLES + 1]){__VA_ARGS__})

static void add_bounds(Arena *arena, ConstraintList *list, int64_t extent) {
  for (int i = 1; i <= VARIABLES; i++) {
    int64_t lower[VARIABLES + 1] = {0}, upper[VARIABLES + 1] = {extent - 1};
    lower[i] = 1;
    upper[i] = -1;
    add(arena, list, false, lower);
    add(arena, list, false, upper);
  }
}

static bool holds_at(Constraint constraint, int point) {
  int64_t sum = constraint.form.items[0];
  for (int i = 1; i <= VARIABLES; i++, point /= VALUES)
    sum += constraint.form.items[i] * (point % VALUES);
  return constraint.is_equation ? sum == 0 : sum >= 0;
}

static bool has_solution(ConstraintList list) {
  for (int point = 0; point < POINTS; point++) {
    int held = 0;
    while (held < list.count && holds_at(list.items[held], point))
      held++;
    if (held == list.count)
      return true;
  }
  return false;
}

static int64_t draw(uint64_t *random, int64_t limit) {
  *random = (*random * 6364136223846793005U) + 1442695040888963407U;
  return (int64_t)((*random >> 33) % (uint64_t)((2 * limit) + 1)) - limit;
}

static void refutes_only_what_has_no_solution_and_most_of_that(void **state) {
  (void)state;
  uint64_t random = 1;
  int impossible = 0, refuted = 0;
  for (int c = 0; c < CASES; c++) {
    Arena arena = {0};
    ConstraintList list = {0};
    for (int r = 0; r < 3; r++) {
      int64_t entries[VARIABLES + 1];
      for (int i = 0; i <= VARIABLES; i++)
        entries[i] = draw(&random, i ? 6 : 12);
      add(&arena, &list, r < c % 3, entries);
    }
    add_bounds(&arena, &list, VALUES);
    bool solvable = has_solution(list), may_hold = constraints_may_hold(list);
    assert_true(may_hold || !solvable);
    impossible += !solvable;
    refuted += !may_hold;
    arena_free(&arena);
  }
  assert_true(impossible > CASES / 4 && impossible < CASES * 3 / 4);
  assert_true(refuted > impossible * 9 / 10);
}

// 128 * i + t = 128 * j + u, with t > u, has solutions in fractions alone.
static void digits_are_unique(void **state) {
  (void)state;
  Arena arena = {0};
  ConstraintList list = {0};
  add_bounds(&arena, &list, 128);
  ADD(true, 0, 128, 1, -128, -1);
  assert_true(constraints_may_hold(list));
  ADD(false, -1, 0, 1, 0, -1);
  assert_false(constraints_may_hold(list));
  arena_free(&arena);
}

static void overflow_proves_nothing(void **state) {
  (void)state;
  Arena arena = {0};
  ConstraintList list = {0};
  int64_t large = (int64_t)1 << 59;
  ADD(false, -1, large + 1, -large);
  ADD(false, 3, -(large - 1), large - 3);
  ADD(false, INT64_MIN, 0, 0, INT64_MAX);
  assert_true(constraints_may_hold(list));
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(refutes_only_what_has_no_solution_and_most_of_that),
      cmocka_unit_test(digits_are_unique),
      cmocka_unit_test(overflow_proves_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
