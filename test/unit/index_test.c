#include "testing.h"

#include "analysis/region.h"
#include "dialects/loop/loop.h"
#include "support/integer.h"

enum { VARIABLES = 3, POINTS = 6 * 4 * 8, CASES = 3000 };

static const int64_t extents[VARIABLES] = {6, 4, 8};

typedef struct {
  MlirContext context;
  MlirModule module;
  Arena arena;
  IndexContext indices;
  MlirOperation loops[VARIABLES];
  Index variables[VARIABLES];
  uint64_t random;
} Fixture;

static int make_loops(void **state) {
  Fixture *f = *state = calloc(1, sizeof *f);
  if (!f)
    return -1;
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  dialect_register(registry, &loop_dialect);
  f->context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  f->module = mlirModuleCreateParse(
      f->context, string_ref("loop.for %i < 6 { loop.for %j < 4 { loop.for %k < 8 {} } }"));
  f->indices.arena = &f->arena;
  MlirOperation parent = mlirModuleGetOperation(f->module);
  for (int i = 0; i < VARIABLES; i++) {
    parent = f->loops[i] = mlirBlockGetFirstOperation(op_body(parent));
    f->variables[i] = index_of_value(&f->indices, loop_variable(parent));
  }
  return 0;
}

static int free_loops(void **state) {
  Fixture *f = *state;
  arena_free(&f->arena);
  mlirModuleDestroy(f->module);
  mlirContextDestroy(f->context);
  free(f);
  return 0;
}

static int64_t draw(Fixture *f, int64_t low, int64_t high) {
  f->random = (f->random * 6364136223846793005U) + 1442695040888963407U;
  return low + (int64_t)((f->random >> 33U) % (uint64_t)(high - low + 1));
}

static int64_t coordinate(int point, int variable) {
  for (int i = VARIABLES - 1; i > variable; i--)
    point /= (int)extents[i];
  return point % extents[variable];
}

static int64_t evaluate(const Fixture *f, Index index, int point) {
  int64_t sum = index.constant;
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    int64_t value = evaluate(f, atom->operand, point);
    if (atom->kind == ATOM_FLOORDIV)
      value = floor_div(value, atom->divisor);
    else if (atom->kind == ATOM_MOD)
      value = floor_mod(value, atom->divisor);
    for (int k = 0; k < VARIABLES; k++)
      if (atom == f->variables[k].terms[0].atom)
        value = coordinate(point, k);
    sum += value * index.terms[i].coefficient;
  }
  return sum;
}

// An index, and its value at each point by plain arithmetic.
typedef struct {
  Index index;
  int64_t values[POINTS];
} Sample;

static Sample draw_leaf(Fixture *f) {
  int variable = (int)draw(f, 0, VARIABLES - 1);
  int64_t offset = draw(f, 0, 1) ? 0 : draw(f, -9, 9);
  Sample leaf = {.index = index_offset(&f->indices, f->variables[variable], offset)};
  for (int point = 0; point < POINTS; point++)
    leaf.values[point] = coordinate(point, variable) + offset;
  return leaf;
}

static Sample quotient_of(Fixture *f, Sample x, int64_t divisor) {
  x.index = index_floordiv(&f->indices, x.index, divisor);
  for (int point = 0; point < POINTS; point++)
    x.values[point] = floor_div(x.values[point], divisor);
  return x;
}

static Sample remainder_of(Fixture *f, Sample x, int64_t divisor) {
  x.index = index_mod(&f->indices, x.index, divisor);
  for (int point = 0; point < POINTS; point++)
    x.values[point] = floor_mod(x.values[point], divisor);
  return x;
}

static Sample sum_of(Fixture *f, Sample x, int64_t factor, Sample y) {
  x.index = index_scale_add(&f->indices, x.index, factor, y.index);
  for (int point = 0; point < POINTS; point++)
    x.values[point] = (x.values[point] * factor) + y.values[point];
  return x;
}

static Sample draw_sample(Fixture *f, int depth) {
  if (!depth)
    return draw_leaf(f);
  Sample x = draw_sample(f, depth - 1);
  int64_t divisor = draw(f, 1, 12), factor = draw(f, -4, 8);
  switch (draw(f, 0, 5)) {
  case 0:
    return quotient_of(f, x, divisor);
  case 1:
    return remainder_of(f, x, divisor);
  case 2: { // two digits of one number, which the simplifier may join
    Sample high = quotient_of(f, x, divisor);
    if (factor > 1)
      high = remainder_of(f, high, factor);
    return sum_of(f, high, divisor + draw(f, 0, 1), remainder_of(f, x, divisor));
  }
  default:
    return sum_of(f, x, factor, draw_sample(f, (int)draw(f, 0, depth - 1)));
  }
}

static void assert_matches(const Fixture *f, Index index, const Sample *sample, int number) {
  for (int point = 0; point < POINTS; point++)
    REQUIRE(evaluate(f, index, point) == sample->values[point], "case %d, point %d", number, point);
}

TEST(simplifying_keeps_the_values_and_ranges_hold_them) {
  Fixture *f = *state;
  for (int number = 0; number < CASES; number++) {
    Sample sample = draw_sample(f, 1 + (number % 5));
    assert_matches(f, sample.index, &sample, number);
    Range range = index_range(sample.index);
    for (int point = 0; point < POINTS; point++)
      assert_true(range.low <= sample.values[point] && sample.values[point] <= range.high);
  }
  assert_false(f->indices.overflowed);
}

TEST(affine_maps_keep_the_values) {
  Fixture *f = *state;
  AtomList dimensions = {0};
  for (int i = 0; i < VARIABLES; i++)
    index_variables(&f->arena, f->variables[i], &dimensions);
  for (int number = 0; number < CASES; number++) {
    Sample sample = draw_sample(f, 1 + (number % 5));
    MlirAffineMap map =
        indices_to_map(f->context, &f->arena, (IndexList){&sample.index, 1, 1}, dimensions);
    assert_true(affine_map_is_linear(map));
    assert_matches(f, indices_from_map(&f->indices, map, f->variables).items[0], &sample, number);
  }
}

TEST(substitution_replaces_all_variables_at_once) {
  Fixture *f = *state;
  for (int number = 0; number < CASES; number++) {
    Sample outer = draw_sample(f, 3), composed = {0};
    int64_t moved[POINTS] = {0};
    Substitution substitution = {0};
    for (int i = 0; i < VARIABLES; i++) {
      Sample inner = remainder_of(f, draw_sample(f, 2), extents[i]);
      substitution_set(&f->indices, &substitution, loop_variable(f->loops[i]), inner.index);
      for (int point = 0; point < POINTS; point++)
        moved[point] = (moved[point] * extents[i]) + inner.values[point];
    }
    for (int point = 0; point < POINTS; point++)
      composed.values[point] = outer.values[moved[point]];
    assert_matches(f, index_substitute(&f->indices, outer.index, &substitution), &composed, number);
  }
}

TEST(what_is_proved_is_true) {
  Fixture *f = *state;
  int proved_by_conditions = 0;
  for (int number = 0; number < CASES; number++) {
    Sample first = draw_sample(f, 2), second = draw_sample(f, 1);
    Sample base = number % 2 ? first : quotient_of(f, first, 3);
    Sample claim = sum_of(f, base, 1 + (number % 3), draw_sample(f, number % 2));
    IndexList given = {(Index[]){first.index, second.index}, 2, 2};
    if (!index_proves(&f->indices, claim.index, given))
      continue;
    proved_by_conditions += index_range(claim.index).low < 0;
    for (int point = 0; point < POINTS; point++)
      REQUIRE(first.values[point] < 0 || second.values[point] < 0 || claim.values[point] >= 0,
              "case %d, point %d", number, point);
  }
  assert_true(proved_by_conditions > CASES / 20);
}

TEST(digits_split_and_join) {
  Fixture *f = *state;
  IndexContext *c = &f->indices;
  Index i = f->variables[0], k = f->variables[2], fused = index_scale_add(c, i, 8, k);
  assert_true(index_equal(index_floordiv(c, fused, 8), i));
  assert_true(index_equal(index_mod(c, fused, 8), k));
  assert_true(index_equal(index_floordiv(c, fused, 16), index_floordiv(c, i, 2)));
  assert_true(index_equal(index_floordiv(c, k, 8), index_constant(0)));
  assert_true(index_equal(index_sub(c, fused, fused), index_constant(0)));

  Index x = index_placeholder(c, (Range){-INDEX_UNBOUNDED, INDEX_UNBOUNDED});
  assert_true(index_equal(index_floordiv(c, index_floordiv(c, x, 3), 5), index_floordiv(c, x, 15)));
  assert_true(index_equal(index_mod(c, index_mod(c, x, 12), 4), index_mod(c, x, 4)));
  Shape shape = {4, {2, 3, 5, 7}};
  IndexList digits = {0};
  index_unflatten(c, shape, x, 0, shape.rank, &digits);
  assert_true(index_equal(index_flatten(c, shape, digits, 0, shape.rank), x));
}

// A step that is a multiple of an inner extent drops out of the remainders.
TEST(digits_of_a_split_loop_join_whatever_the_step) {
  IndexContext *c = &((Fixture *)*state)->indices;
  for (int64_t side = 2; side <= 12; side++)
    for (int64_t step = 2; step <= 72; step++) {
      Shape shape = {3, {1000, side, side}};
      Index x = index_scale_add(c, index_placeholder(c, (Range){0, 9}), step,
                                index_placeholder(c, (Range){0, step - 1}));
      IndexList digits = {0};
      index_unflatten(c, shape, x, 0, shape.rank, &digits);
      REQUIRE(index_equal(index_flatten(c, shape, digits, 0, shape.rank), x), "side %d, step %d",
              (int)side, (int)step);
    }
}

TEST(conditions_bound_a_value_from_data) {
  IndexContext *c = &((Fixture *)*state)->indices;
  Index x = index_placeholder(c, (Range){-INDEX_UNBOUNDED, INDEX_UNBOUNDED});
  IndexList given = {(Index[]){x, index_below(c, x, 10)}, 2, 2};
  Index half = index_floordiv(c, x, 2);
  assert_true(index_proves(c, half, given));
  assert_true(index_proves(c, index_below(c, half, 5), given));
  assert_false(index_proves(c, index_below(c, half, 4), given));
  assert_false(index_proves(c, half, (IndexList){0}));
}

TEST(overflow_is_noted_and_proves_nothing) {
  Fixture *f = *state;
  Index large = index_scale(&f->indices, f->variables[0], (int64_t)1 << 40);
  assert_false(f->indices.overflowed);
  Index lost = index_scale(&f->indices, large, -((int64_t)1 << 40));
  assert_true(f->indices.overflowed);
  assert_false(index_proves(&f->indices, lost, (IndexList){0}));
}

TEST(a_region_holds_every_access) {
  Fixture *f = *state;
  Shape shape = {2, {40, 24}};
  int smaller = 0;
  for (int number = 0; number < CASES; number++) {
    Index indices[2][2];
    for (int i = 0; i < 2; i++) {
      indices[0][i] = index_mod(&f->indices, draw_sample(f, 2).index, shape.dims[i] - 2);
      indices[1][i] = index_offset(&f->indices, indices[0][i], draw(f, 0, 2));
    }
    IndexList accesses[] = {{indices[0], 2, 2}, {indices[1], 2, 2}};
    Region region = region_of_accesses(&f->indices, shape, (AccessList){accesses, 2, 2},
                                       op_body(f->loops[number % 2]));
    for (int i = 0; i < region.count * 2; i++) {
      Span span = region.items[i / 2];
      assert_false(index_uses(span.low, loop_variable(f->loops[2])));
      smaller += span.extent < span_length(shape, span.first, span.end);
      Index position = index_flatten(&f->indices, shape, accesses[i % 2], span.first, span.end);
      for (int point = 0; point < POINTS; point++) {
        int64_t offset = evaluate(f, position, point) - evaluate(f, span.low, point);
        REQUIRE(offset >= 0 && offset < span.extent, "case %d, point %d", number, point);
      }
    }
  }
  assert_true(smaller > CASES);
}

TEST(a_region_of_a_fused_and_split_loop_is_one_run) {
  Fixture *f = *state;
  Shape shape = {2, {10, 5}};
  Index start = index_scale(&f->indices, f->variables[0], 8);
  IndexList access = {0};
  index_unflatten(&f->indices, shape, index_add(&f->indices, start, f->variables[2]), 0, 2,
                  &access);
  Region region =
      region_of_accesses(&f->indices, shape, (AccessList){&access, 1, 1}, op_body(f->loops[0]));
  assert_true(region_equal(region, (Region){&(Span){0, 2, start, 8}, 1, 1}));
}

#define WITH_LOOPS(name) cmocka_unit_test_setup_teardown(name, make_loops, free_loops)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_LOOPS(simplifying_keeps_the_values_and_ranges_hold_them),
      WITH_LOOPS(affine_maps_keep_the_values),
      WITH_LOOPS(substitution_replaces_all_variables_at_once),
      WITH_LOOPS(what_is_proved_is_true),
      WITH_LOOPS(digits_split_and_join),
      WITH_LOOPS(digits_of_a_split_loop_join_whatever_the_step),
      WITH_LOOPS(conditions_bound_a_value_from_data),
      WITH_LOOPS(overflow_is_noted_and_proves_nothing),
      WITH_LOOPS(a_region_holds_every_access),
      WITH_LOOPS(a_region_of_a_fused_and_split_loop_is_one_run),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
