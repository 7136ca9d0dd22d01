// --te-check-reducers tests that each te.reducer obeys the laws on which schedules rely, and
// changes nothing. That is no proof, but it finds a forgotten tie-break, a wrong identity, a
// saturating sum and a fold that depends on order.
//
// The samples are terms that can occur. A component that is one constant in every stage, as the
// count of a mean is, has that value. Any other takes small numbers of both signs, and an integer
// also its type's extremes; in a `trusted` reducer it takes 1, 2 and 3 alone.
#include "dialects/te/te.h"
#include "interp/interp.h"
#include "ir/arith.h"
#include "ir/constant.h"
#include "ir/function.h"
#include "passes/passes.h"

#include <inttypes.h>

enum { SAMPLES = 4096, TUPLES = 3 };

typedef enum { LAW_COMMUTATIVE, LAW_ASSOCIATIVE, LAW_IDENTITY, LAW_EMPTY_TOTALS } Law;

typedef struct {
  MlirOperation op;
  int components;
  MlirAttribute *constants; // for each component: its one value, or null
} Subject;

static const struct {
  const char *broken;
  int tuples;
} laws[] = {
    [LAW_COMMUTATIVE] = {"is not commutative: combining a with b differs from b with a", 2},
    [LAW_ASSOCIATIVE] = {"is not associative: (a with b) with c differs from a with (b with c)", 3},
    [LAW_IDENTITY] = {"has an identity that changes a total that it is combined with", 1},
    [LAW_EMPTY_TOTALS] =
        {"does not give its identity when that is combined with itself, as happens "
         "to partial results of no terms (if it subtracts infinities, start from "
         "the largest finite number)",
         0},
};

static MlirValue to_component(Builder *b, MlirValue sample, MlirType type) {
  if (mlirTypeIsAFloat(type))
    return ir_convert(b, "arith.sitofp", sample, type);
  return mlirTypeEqual(type, value_type(sample)) ? sample
                                                 : ir_convert(b, "arith.trunci", sample, type);
}

// Floats need only agree as well as their rounding lets them.
static MlirValue agree(Builder *b, MlirValue x, MlirValue y) {
  MlirValue same = ir_compare(b, COMPARE_EQ, x, y, false);
  if (!value_is_float(x))
    return same;
  MlirValue x_is_nan = ir_compare(b, COMPARE_NE, x, x, false);
  MlirValue both_nan = ir_binary(b, "arith.andi", x_is_nan, ir_compare(b, COMPARE_NE, y, y, false));
  same = ir_binary(b, "arith.ori", same, both_nan);
  // The smaller magnitude, so that an infinity is near to nothing else.
  MlirValue distance = ir_unary(b, "math.absf", ir_sub(b, x, y));
  MlirValue size = ir_unary(b, "math.absf", x);
  size = ir_min(b, size, ir_unary(b, "math.absf", y), false);
  size = ir_add(b, size, ir_constant_like(b, x, 1));
  MlirValue allowed =
      ir_mul(b, size, ir_constant_like(b, x, element_bytes(value_type(x)) > 2 ? 1e-4 : 0.06));
  return ir_binary(b, "arith.ori", same, ir_compare(b, COMPARE_LE, distance, allowed, false));
}

static MlirValue law_holds(Builder *b, MlirOperation reducer, Law law, const ValueList *x) {
  ValueList left, right;
  if (law == LAW_EMPTY_TOTALS) {
    left = definition_identity(b, reducer);
    right = definition_combine(b, reducer, left, left);
  } else if (law == LAW_IDENTITY) {
    ValueList identity = definition_identity(b, reducer);
    left = definition_combine(b, reducer, identity, x[0]);
    right =
        definition_combine(b, reducer, definition_combine(b, reducer, identity, left), identity);
  } else if (law == LAW_COMMUTATIVE) {
    left = definition_combine(b, reducer, x[0], x[1]);
    right = definition_combine(b, reducer, x[1], x[0]);
  } else {
    left = definition_combine(b, reducer, definition_combine(b, reducer, x[0], x[1]), x[2]);
    right = definition_combine(b, reducer, x[0], definition_combine(b, reducer, x[1], x[2]));
  }
  MlirValue all = ir_conditions(b, (IndexList){0});
  for (int i = 0; i < left.count; i++)
    all = ir_binary(b, "arith.andi", all, agree(b, left.items[i], right.items[i]));
  return all;
}

// A function that says for each row of samples whether the law holds.
static MlirOperation build_trial(const Builder *builder, Subject subject, Law law,
                                 MlirType samples) {
  MlirOperation reducer = subject.op;
  Builder b = builder_before(builder, reducer);
  MlirOperation trial = ir_function(&b, "trial", (TypeList){&samples, 1, 1}, false);
  b = builder_at_end(&b, op_body(trial));
  MlirOperation compute = te_compute(&b, domain_over(b.arena, "holds", (Shape){1, {SAMPLES}}),
                                     mlirIntegerTypeGet(b.context, 1));
  MlirValue verdicts = op_result(compute, 0);
  ir_return(&b, (ValueList){&verdicts, 1, 1});

  b = builder_at_end(&b, op_body(compute));
  int components = subject.components;
  ValueList tuples[TUPLES] = {0};
  for (int i = 0; i < TUPLES * components; i++) {
    MlirType type = value_type(op_argument(reducer, i % components));
    MlirAttribute constant = subject.constants[i % components];
    Index position[] = {stage_axes(b.indices, compute).items[0], index_constant(i)};
    MlirValue sample =
        te_read(&b, op_argument(trial, 0), (Access){.indices = {position, 2, 2}}, NO_VALUE);
    VEC_PUSH(b.arena, &tuples[i / components],
             constant.ptr
                 ? IR_VALUE(&b, "arith.constant", RESULT(type), ATTRIBUTES({"value", constant}))
                 : to_component(&b, sample, type));
  }
  te_yield(&b, law_holds(&b, reducer, law, tuples));
  return trial;
}

static bool report(Arena *arena, Subject subject, Law law, const int64_t *row) {
  Text values = {.arena = arena};
  for (int tuple = 0; tuple < laws[law].tuples; tuple++) {
    text_printf(&values, ", %s%c = (", tuple ? "" : "for ", 'a' + tuple);
    for (int i = 0; i < subject.components; i++) {
      text_printf(&values, "%s", i ? ", " : "");
      if (subject.constants[i].ptr)
        mlirAttributePrint(subject.constants[i], text_append_piece, &values);
      else
        text_printf(&values, "%" PRId64, row[(tuple * subject.components) + i]);
    }
    text_printf(&values, ")");
  }
  bool trust_may_help = laws[law].tuples && !op_attribute(subject.op, "trusted").ptr;
  return op_error(
      subject.op,
      "@%s %s%s; mend it, or write 'ordered' after its name to fix the order of its terms%s",
      op_string(subject.op, "sym_name"), laws[law].broken, text_string(&values),
      trust_may_help ? ", or 'trusted' if such terms cannot occur" : "");
}

// Whether the terms are the totals of another stage with this reducer, as they are after rfactor.
static bool combines_totals(Arena *arena, MlirOperation stage, MlirAttribute reducer) {
  ValueList terms = stage_terms(arena, stage);
  for (int i = 0; i < terms.count; i++) {
    MlirOperation load = value_definition(terms.items[i]);
    OpList users = op_is(load, "loop.load") ? value_users(arena, op_operand(load, 0)) : (OpList){0};
    bool is_total = false;
    for (int k = 0; k < users.count; k++)
      is_total |= op_attribute(users.items[k], "reducer").ptr == reducer.ptr;
    if (!is_total)
      return false;
  }
  return true;
}

static Subject describe(PassRun *run, MlirOperation reducer) {
  Subject subject = {reducer, op_argument_count(reducer) / 2, NULL};
  subject.constants = ARENA_NEW(run->arena, MlirAttribute, subject.components);
  MlirAttribute name = symbol_attribute(run->context, op_string(reducer, "sym_name"));
  OpList ops = op_collect(run->arena, run->module, NULL);
  bool is_first = true;
  for (int i = 0; i < ops.count; i++) {
    MlirOperation stage = ops.items[i];
    if ((!op_is(stage, "te.compute") && !op_is(stage, "loop.stage")) ||
        op_attribute(stage, "reducer").ptr != name.ptr)
      continue;
    if (combines_totals(run->arena, stage, name))
      continue;
    ValueList terms = stage_terms(run->arena, stage);
    for (int k = 0; k < terms.count; k++) {
      MlirAttribute constant = constant_of(terms.items[k]);
      subject.constants[k] =
          is_first || constant.ptr == subject.constants[k].ptr ? constant : NO_ATTRIBUTE;
    }
    is_first = false;
  }
  return subject;
}

static int64_t draw(Subject subject, int component, int64_t seed) {
  uint64_t random = (hash_bytes(&seed, sizeof seed) * 0x9e3779b97f4a7c15U) >> 32;
  MlirType type = value_type(op_argument(subject.op, component));
  if (type_is_bool(type))
    return (int64_t)(random % 2);
  if (op_attribute(subject.op, "trusted").ptr)
    return 1 + (int64_t)(random % 3);
  // A float's extremes would only show that it rounds and overflows.
  int64_t largest = mlirTypeIsAFloat(type) ? 3 : INT64_MAX >> (64 - mlirIntegerTypeGetWidth(type));
  int64_t values[] = {0,  1,       2,        -1,
                      -2, largest, -largest, mlirTypeIsAFloat(type) ? 1 : -largest - 1};
  return values[random % COUNT_OF(values)];
}

static bool check_reducer(PassRun *run, MlirOperation reducer) {
  Subject subject = describe(run, reducer);
  int64_t width = (int64_t)TUPLES * subject.components;
  int64_t *numbers = ARENA_NEW(run->arena, int64_t, SAMPLES *width);
  for (int64_t i = 0; i < SAMPLES * width; i++)
    numbers[i] = draw(subject, (int)(i % subject.components), i);
  InterpTensor samples = {
      .type = tensor_type((Shape){2, {SAMPLES, width}}, mlirIntegerTypeGet(run->context, 64)),
      .data = numbers};
  for (Law law = LAW_COMMUTATIVE; law <= LAW_EMPTY_TOTALS; law++) {
    MlirOperation trial = build_trial(&run->builder, subject, law, samples.type);
    InterpTensor verdicts;
    bool evaluated = interp_function(trial, &samples, &verdicts);
    mlirOperationDestroy(trial);
    if (!evaluated)
      return false;
    int row = 0;
    while (row < SAMPLES && ((const char *)verdicts.data)[row])
      row++;
    interp_free(verdicts);
    if (row < SAMPLES)
      return report(run->arena, subject, law, numbers + (row * width));
  }
  return true;
}

static bool run(PassRun *run) {
  FOR_EACH_OP (op, op_body(run->module))
    if (op_is(op, "te.reducer") && !op_attribute(op, "ordered").ptr && !check_reducer(run, op))
      return false;
  return true;
}

const PassDef te_check_reducers_pass = {
    .name = "te-check-reducers",
    .summary =
        "Tests on samples that each defined reducer that is not `ordered` is commutative and "
        "associative, and that its identity is one.",
    .run = run,
};
