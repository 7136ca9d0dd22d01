// --graph-round-once rewrites a requantize that rounds twice for an NPU, whose own rounds once.
//
//   %y = graph.requantize %x, %bias, %m, %s {double_round = true}
//     ->   %v = min(max(%x + %bias, low), high)
//          %y = graph.requantize (%v * factor + clip(%v, -1, 0) * gap), offset, %m', %s'
//
// The second rounding moves the product away from zero by 2^30, a fraction of one step of %v, which
// the factor makes a whole number. Both forms are staircases of at most 255 steps on each side of
// zero, so they are equal when each step lies at the same %v. That is checked for every channel,
// and an operator is left alone unless a factor is found for all.
#include "passes/frontend/raiser.h"

#include "dialects/te/requantize.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "support/integer.h"

typedef __int128 Wide;

enum { MOST_FACTORS = 4096, STEPS = 256, NUDGE = 1 << 30 };

// One channel. The results lack the zero point.
typedef struct {
  int64_t multiplier, shift;
  Range sums, results;
} Staircase;

// Its replacement. The offsets are for sums of at least zero, and for negative ones.
typedef struct {
  int64_t low, high, factor, offset, gap, multiplier, shift;
} Recipe;

static Wide divided_up(Wide a, Wide b) { return (a / b) + (a % b > 0); }

static int64_t rounding(const Staircase *s, bool is_negative) {
  int64_t nudge = s->shift > 31 ? NUDGE : 0;
  return (((int64_t)1 << s->shift) >> 1) + (is_negative ? -nudge : nudge);
}

static int64_t result_at(const Staircase *s, int64_t sum) {
  int64_t y = (int64_t)((((Wide)sum * s->multiplier) + rounding(s, sum < 0)) >> s->shift);
  return min_i64(max_i64(y, s->results.low), s->results.high);
}

// The least sum that gives at least `result`, which some sum reaches and some does not.
static int64_t step_to(const Staircase *s, int64_t result) {
  Wide target = (Wide)result * ((Wide)1 << s->shift);
  Wide negative = divided_up(target - rounding(s, true), s->multiplier);
  return negative < 0 ? (int64_t)negative
                      : max_i64((int64_t)divided_up(target - rounding(s, false), s->multiplier), 0);
}

// The least input for which the recipe's own requantize gives at least `result`.
static Wide input_for(const Recipe *recipe, int64_t result) {
  Wide unit = (Wide)1 << recipe->shift;
  return divided_up((result * unit) - (unit / 2), recipe->multiplier);
}

// Finds offsets with which the recipe is right at each of `sums`, and so between them.
static bool find_offsets(const Staircase *s, IntList sums, Recipe *recipe) {
  Wide least[] = {INT32_MIN, INT32_MIN}, most[] = {INT32_MAX, INT32_MAX};
  for (int i = 0; i < sums.count; i++) {
    int64_t sum = sums.items[i], result = result_at(s, sum), product = sum * recipe->factor;
    Wide from = result > s->results.low ? input_for(recipe, result) : INT32_MIN;
    Wide to = result < s->results.high ? input_for(recipe, result + 1) - 1 : INT32_MAX;
    from = (from > INT32_MIN ? from : INT32_MIN) - product;
    to = (to < INT32_MAX ? to : INT32_MAX) - product;
    least[sum < 0] = from > least[sum < 0] ? from : least[sum < 0];
    most[sum < 0] = to < most[sum < 0] ? to : most[sum < 0];
    if (least[sum < 0] > most[sum < 0])
      return false;
  }
  // The two are as close as they can be, since equal ones save operators.
  int64_t offset = min_i64(max_i64((int64_t)least[0], (int64_t)least[1]), (int64_t)most[0]);
  recipe->offset = offset;
  recipe->gap = offset - min_i64(max_i64(offset, (int64_t)least[1]), (int64_t)most[1]);
  return true;
}

// The multiplier and the shift that undo the factor most closely.
static bool undo_factor(const Staircase *s, Recipe *recipe) {
  for (recipe->shift = REQUANTIZE_MAX_SHIFT; recipe->shift >= s->shift; recipe->shift--) {
    Wide scaled = (Wide)s->multiplier << (recipe->shift - s->shift);
    Wide multiplier = (scaled + (recipe->factor / 2)) / recipe->factor;
    recipe->multiplier = (int64_t)(multiplier <= INT32_MAX ? multiplier : 0);
    if (multiplier <= INT32_MAX)
      return multiplier > 0;
  }
  return false;
}

static bool find_recipe(const Staircase *s, Recipe *recipe) {
  int64_t first = result_at(s, s->sums.low), last = result_at(s, s->sums.high);
  if (first >= last) {
    *recipe = (Recipe){.offset = first, .multiplier = 1};
    return true;
  }
  int64_t points[(2 * STEPS) + 2];
  IntList sums = {.items = points};
  for (int64_t result = first + 1; result <= last; result++) {
    points[sums.count++] = step_to(s, result) - 1;
    points[sums.count++] = step_to(s, result);
  }
  *recipe = (Recipe){.low = step_to(s, first + 1) - 1, .high = step_to(s, last)};
  if (recipe->low < 0 && recipe->high >= 0) {
    points[sums.count++] = -1;
    points[sums.count++] = 0;
  }
  int64_t largest = max_i64(INT32_MAX / (max_i64(-recipe->low, recipe->high) + 2), 1);
  for (int64_t i = 0; i <= MOST_FACTORS && i <= largest; i++) {
    // A power of two comes first, since it leaves the slope as it is.
    recipe->factor = i ? largest - i + 1 : (int64_t)1 << (63 - __builtin_clzll(largest));
    if (undo_factor(s, recipe) && find_offsets(s, sums, recipe))
      return true;
  }
  return false;
}

// No element of `x` has a larger magnitude.
static int64_t bound_of(MlirValue x) {
  MlirOperation op = value_definition(x);
  while (op_is(op, "graph.transpose") || op_is(op, "graph.reshape"))
    op = value_definition(op_operand(op, 0));
  if (op_is(op, "graph.cast") && element_bytes(value_element(op_operand(op, 0))) == 1)
    return UINT8_MAX;
  bool convolves = op_is(op, "graph.conv_integer");
  if (!convolves && !op_is(op, "graph.matmul_integer"))
    return MAX_ELEMENTS;
  Shape left = value_shape(op_operand(op, 0)), right = value_shape(op_operand(op, 1));
  right.dims[0] = 1;
  return (convolves ? shape_elements(right) : left.dims[left.rank - 1]) * UINT8_MAX * UINT8_MAX;
}

// Reads the bias, the multiplier and the shift, which must have one shape or one element each.
static bool read_parameters(Raiser *r, IntList *parameters, Shape *shape) {
  *shape = (Shape){0};
  for (int i = 0; i < 3; i++) {
    MlirValue operand = op_operand(r->op, 1 + i);
    if (!raised_known(r, operand, &parameters[i]) || !parameters[i].count ||
        (parameters[i].count > 1 && shape->rank && !shape_equal(*shape, value_shape(operand))))
      return false;
    if (parameters[i].count > 1)
      *shape = value_shape(operand);
  }
  return true;
}

static int64_t parameter(IntList values, int64_t channel) {
  return values.items[values.count > 1 ? channel : 0];
}

static Staircase staircase_of(MlirOperation op, const IntList *parameters, int64_t channel) {
  int64_t bias = parameter(parameters[0], channel), bound = bound_of(op_operand(op, 0));
  int64_t lowest = type_is_unsigned(value_element(op_result(op, 0))) ? 0 : INT8_MIN;
  int64_t zero = op_int(op, "zero_point", 0), shift = parameter(parameters[2], channel);
  bool may_wrap = bias - bound < INT32_MIN || bias + bound > INT32_MAX;
  return (Staircase){
      .multiplier = parameter(parameters[1], channel),
      .shift = min_i64(max_i64(shift, 0), REQUANTIZE_MAX_SHIFT),
      .sums = may_wrap ? (Range){INT32_MIN, INT32_MAX} : (Range){bias - bound, bias + bound},
      .results = {op_int(op, "min", lowest) - zero, op_int(op, "max", lowest + UINT8_MAX) - zero}};
}

// One field of each recipe, as a constant.
static MlirValue column(Raiser *r, const Recipe *recipes, Shape shape, size_t field,
                        unsigned bits) {
  int64_t *values = ARENA_NEW(r->b.arena, int64_t, shape_elements(shape));
  for (int64_t i = 0; i < shape_elements(shape); i++)
    values[i] = *(const int64_t *)((const char *)&recipes[i] + field);
  return raise_integers(r, shape, mlirIntegerTypeGet(r->b.context, bits), values);
}

static void rewrite(Raiser *r) {
  IntList parameters[3];
  Shape shape;
  if (!read_parameters(r, parameters, &shape))
    return;
  Recipe *recipes = ARENA_NEW(r->b.arena, Recipe, shape_elements(shape));
  bool has_gap = false;
  for (int64_t i = 0; i < shape_elements(shape); i++) {
    Staircase staircase = staircase_of(r->op, parameters, i);
    if (staircase.multiplier < 0 || !find_recipe(&staircase, &recipes[i]))
      return;
    has_gap |= recipes[i].gap != 0;
  }
#define COLUMN(field, bits) column(r, recipes, shape, offsetof(Recipe, field), bits)
  MlirValue v = RAISE(r, "graph.add", OPERANDS(op_operand(r->op, 0), op_operand(r->op, 1)));
  v = RAISE(r, "graph.max", OPERANDS(v, COLUMN(low, 32)));
  v = RAISE(r, "graph.min", OPERANDS(v, COLUMN(high, 32)));
  MlirValue finer = RAISE(r, "graph.mul", OPERANDS(v, COLUMN(factor, 32)));
  if (has_gap) {
    MlirValue sign = RAISE(r, "graph.clip", OPERANDS(v),
                           ATTRIBUTES({"min", int_attribute(r->b.context, -1)},
                                      {"max", int_attribute(r->b.context, 0)}));
    MlirValue lower = RAISE(r, "graph.mul", OPERANDS(sign, COLUMN(gap, 32)));
    finer = RAISE(r, "graph.add", OPERANDS(finer, lower));
  }
  MlirValue offset = COLUMN(offset, 32), multiplier = COLUMN(multiplier, 32);
  mlirOperationSetOperands(r->op, 4, (MlirValue[]){finer, offset, multiplier, COLUMN(shift, 8)});
  op_set_attribute(r->op, "double_round", NO_ATTRIBUTE);
}

static bool rounds_twice(MlirOperation op) {
  MlirAttribute flag = op_attribute(op, "double_round");
  return op_is(op, "graph.requantize") && flag.ptr && mlirBoolAttrGetValue(flag);
}

static bool rewrite_function(Builder *b, MlirOperation function, void *data) {
  (void)data;
  Raiser r = {.b = *b};
  FOR_EACH_OP (op, op_body(function)) {
    if (r.failed || !rounds_twice(op))
      continue;
    r.op = op;
    r.b = builder_before(b, op);
    rewrite(&r);
  }
  return !r.failed;
}

static bool run(PassRun *run) {
  if (!op_collect(run->arena, run->module, "graph.requantize").count)
    return true;
  Target *target = module_target(run->module);
  // VTA cannot multiply.
  bool succeeded = target && (!target->npu || target->npu->isa == ISA_VTA ||
                              pass_each_function(run, rewrite_function, NULL));
  target_free(target);
  return succeeded;
}

const PassDef graph_round_once_pass = {
    .name = "graph-round-once",
    .summary = "For a target with an NPU, replaces each requantize that rounds twice by i32 "
               "arithmetic and one that rounds once, where the results are proved to be the same.",
    .run = run,
};
