// --te-check-reducers tests that each te.reducer obeys the laws on which schedules rely, and
// changes nothing. It tries seeded samples of small positive numbers, among which ties are common.
// That is no proof, but it finds a forgotten tie-break, a wrong identity and a fold that depends on
// order.
#include "dialects/te/te.h"
#include "interp/interp.h"
#include "ir/arith.h"
#include "ir/function.h"
#include "passes/passes.h"

enum { SAMPLES = 512, DISTINCT_VALUES = 3, TUPLES = 3 };

typedef enum { LAW_COMMUTATIVE, LAW_ASSOCIATIVE, LAW_IDENTITY } Law;

static const struct {
  const char *broken;
  int tuples;
} laws[] = {
    [LAW_COMMUTATIVE] = {"is not commutative: combining a with b differs from b with a", 2},
    [LAW_ASSOCIATIVE] = {"is not associative: (a with b) with c differs from a with (b with c)", 3},
    [LAW_IDENTITY] = {"has an identity that changes a total that it is combined with", 1},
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
  MlirValue distance = ir_unary(b, "math.absf", ir_sub(b, x, y));
  MlirValue size = ir_unary(b, "math.absf", x);
  size = ir_add(b, size, ir_constant_like(b, x, 1));
  MlirValue allowed =
      ir_mul(b, size, ir_constant_like(b, x, element_bytes(value_type(x)) > 2 ? 1e-4 : 0.06));
  return ir_binary(b, "arith.ori", same, ir_compare(b, COMPARE_LE, distance, allowed, false));
}

static MlirValue law_holds(Builder *b, MlirOperation reducer, Law law, const ValueList *x) {
  ValueList left, right;
  if (law == LAW_IDENTITY) {
    ValueList identity = definition_identity(b, reducer);
    left = definition_combine(b, reducer, identity, x[0]);
    right = definition_combine(b, reducer, identity, left);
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
static MlirOperation build_trial(const Builder *builder, MlirOperation reducer, Law law,
                                 MlirType samples) {
  Builder b = builder_before(builder, reducer);
  MlirOperation trial = ir_function(&b, "trial", (TypeList){&samples, 1, 1}, false);
  b = builder_at_end(&b, op_body(trial));
  MlirOperation compute = te_compute(&b, domain_over(b.arena, "holds", (Shape){1, {SAMPLES}}),
                                     mlirIntegerTypeGet(b.context, 1));
  MlirValue verdicts = op_result(compute, 0);
  ir_return(&b, (ValueList){&verdicts, 1, 1});

  b = builder_at_end(&b, op_body(compute));
  int components = op_argument_count(reducer) / 2;
  ValueList tuples[TUPLES] = {0};
  for (int i = 0; i < TUPLES * components; i++) {
    Index position[] = {stage_axes(b.indices, compute).items[0], index_constant(i)};
    MlirValue sample =
        te_read(&b, op_argument(trial, 0), (Access){.indices = {position, 2, 2}}, NO_VALUE);
    VEC_PUSH(b.arena, &tuples[i / components],
             to_component(&b, sample, value_type(op_argument(reducer, i % components))));
  }
  te_yield(&b, law_holds(&b, reducer, law, tuples));
  return trial;
}

static bool report(Arena *arena, MlirOperation reducer, Law law, const int64_t *row) {
  int components = op_argument_count(reducer) / 2;
  Text values = {.arena = arena};
  for (int tuple = 0; tuple < laws[law].tuples; tuple++) {
    text_printf(&values, "%s%c = (", tuple ? ", " : "", 'a' + tuple);
    for (int i = 0; i < components; i++) {
      int value = (int)row[(tuple * components) + i];
      text_printf(&values, "%s%d", i ? ", " : "",
                  type_is_bool(value_type(op_argument(reducer, i))) ? value & 1 : value);
    }
    text_printf(&values, ")");
  }
  return op_error(reducer,
                  "@%s %s, for %s; mend it, or mark it 'ordered' to fix the order of its terms",
                  op_string(reducer, "sym_name"), laws[law].broken, text_string(&values));
}

static bool check_reducer(PassRun *run, MlirOperation reducer) {
  int64_t width = (int64_t)TUPLES * (op_argument_count(reducer) / 2);
  int64_t *numbers = ARENA_NEW(run->arena, int64_t, SAMPLES *width);
  for (int64_t i = 0; i < SAMPLES * width; i++)
    numbers[i] = 1 + (int64_t)((hash_bytes(&i, sizeof i) >> 20) % DISTINCT_VALUES);
  InterpTensor samples = {
      .type = tensor_type((Shape){2, {SAMPLES, width}}, mlirIntegerTypeGet(run->context, 64)),
      .data = numbers};
  for (Law law = LAW_COMMUTATIVE; law <= LAW_IDENTITY; law++) {
    MlirOperation trial = build_trial(&run->builder, reducer, law, samples.type);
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
      return report(run->arena, reducer, law, numbers + (row * width));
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
