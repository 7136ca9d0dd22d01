// Structured ops as graph operators. Each output is taken on its own, by the first way that fits:
// a product or a pool; an operator for each op of the body, and one for the reduction; a formula.
#include "passes/frontend/structured.h"

#include <math.h>
#include <string.h>

static IntList listed_loops(const Structured *s, LoopSet set) {
  IntList loops = {0};
  for (int loop = 0; loop < s->extents.rank; loop++)
    if (set & loop_bit(loop))
      VEC_PUSH(s->r->b.arena, &loops, loop);
  return loops;
}

// `x` has a dimension for each of `own`. The result broadcasts to all of `loops`.
static MlirValue spread(Structured *s, MlirValue x, IntList own, IntList loops) {
  Shape sizes = value_shape(x), shape = {0};
  for (int d = 0; d < loops.count; d++) {
    int source = 0;
    while (source < own.count && own.items[source] != loops.items[d])
      source++;
    if (source < own.count || shape.rank)
      shape.dims[shape.rank++] = source < own.count ? sizes.dims[source] : 1;
  }
  return raise_reshape(s->r, rearranged(s, x, own, loops), shape);
}

static MlirValue reindexed(Structured *s, const Operand *operand, IntList loops) {
  Raiser *r = s->r;
  AtomList variables = {0};
  IntList sizes = {0};
  for (int d = 0; d < loops.count; d++) {
    int64_t loop = loops.items[d];
    VEC_PUSH(r->b.arena, &variables, s->variables.items[loop]);
    VEC_PUSH(r->b.arena, &sizes, operand->loops & loop_bit(loop) ? s->extents.dims[loop] : 1);
  }
  MlirAffineMap map = indices_to_map(r->b.context, r->b.arena, operand->at, variables);
  return RAISE(r, "graph.reindex", OPERANDS(operand->tensor),
               ATTRIBUTES({"map", mlirAffineMapAttrGet(map)}, {"shape", raise_list(r, sizes)}));
}

static MlirValue spread_operand(Structured *s, const Operand *operand, IntList loops) {
  MlirValue x = raise_unbroadcast(s->r, operand->tensor);
  Shape sizes = value_shape(x), shape = {0};
  if (!operand->is_plain && sizes.rank)
    return reindexed(s, operand, loops);
  IntList own = {0};
  for (int d = 0; d < sizes.rank; d++) {
    int64_t loop = operand->dimensions.items[operand->dimensions.count - sizes.rank + d];
    if (loop == NO_LOOP)
      continue;
    VEC_PUSH(s->r->b.arena, &own, loop);
    shape.dims[shape.rank++] = sizes.dims[d];
  }
  return spread(s, raise_reshape(s->r, x, shape), own, loops);
}

static MlirValue spread_positions(Structured *s, int loop, IntList loops) {
  return spread(s, raise_positions(s->r, s->extents.dims[loop], 1), INT_LIST(loop), loops);
}

static MlirValue spread_leaf(Structured *s, Map *done, MlirValue value, IntList loops) {
  if (map_get(done, value.ptr))
    return value_map_get(done, value);
  MlirValue x;
  if (operand_of(s, value))
    x = spread_operand(s, operand_of(s, value), loops);
  else if (loop_of(s, value) != NO_LOOP)
    x = spread_positions(s, loop_of(s, value), loops);
  else
    x = raised(s->r, value);
  value_map_put(s->r->b.arena, done, value, x);
  return x;
}

// A value of the body, as a tensor that broadcasts to `loops`.
static MlirValue spread_value(Structured *s, MlirValue value, IntList loops) {
  Raiser *r = s->r;
  Dependence dependence = dependence_of(s, value);
  if (dependence.needs_stage) {
    IntList own = loops_in_order(s, &(Operand){.dimensions = loops}, dependence.loops);
    return spread(s, stage_of_value(s, value, own), own, loops);
  }
  Map done = {0};
  OpList ops = body_slice(s, (ValueList){.items = &value, .count = 1});
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!scalar_op_is_raised(op))
      continue;
    ValueList operands = {0};
    for (int k = 0; k < op_operand_count(op); k++)
      VEC_PUSH(r->b.arena, &operands, spread_leaf(s, &done, op_operand(op, k), loops));
    value_map_put(r->b.arena, &done, op_result(op, 0), raise_scalar_op(r, op, operands));
  }
  return spread_leaf(s, &done, value, loops);
}

static MlirValue whole_value(Structured *s, MlirValue value, IntList loops) {
  return raise_broadcast(s->r, spread_value(s, value, loops), loops_shape(s, loops));
}

//===--- Reductions ---===//

static const struct {
  const char *op, *reducer;
  bool is_unsigned, has_bools;
} combiners[] = {
    {"arith.addf", "add", false, false},     {"arith.addi", "add", false, false},
    {"arith.mulf", "mul", false, false},     {"arith.muli", "mul", false, false},
    {"arith.maximumf", "max", false, false}, {"arith.minimumf", "min", false, false},
    {"arith.maxsi", "max", false, false},    {"arith.minsi", "min", false, false},
    {"arith.maxui", "max", true, false},     {"arith.minui", "min", true, false},
    {"arith.ori", "max", true, true},        {"arith.andi", "min", true, true},
};

static MlirValue yielded(const Structured *s, int output) {
  return op_operand(mlirBlockGetTerminator(s->body), output);
}

static bool find_fold(const Structured *s, int output, Fold *fold) {
  MlirOperation op = value_definition(yielded(s, output));
  *fold = (Fold){.output = &s->operands.items[s->input_count + output]};
  bool has_bools = type_is_bool(value_element(fold->output->tensor));
  for (int i = 0; i < COUNT_OF(combiners); i++)
    for (int side = 0; op_is(op, combiners[i].op) && side < 2; side++)
      if (combiners[i].has_bools == has_bools &&
          operand_of(s, op_operand(op, side)) == fold->output &&
          !dependence_of(s, op_operand(op, !side)).uses_total) {
        *fold = (Fold){fold->output, combiners[i].reducer, combiners[i].is_unsigned,
                       op_operand(op, !side)};
        return true;
      }
  return false;
}

static bool is_identity(const Fold *fold, MlirValue constant) {
  MlirType element = value_element(constant);
  double number;
  if (!uniform_number(constant, &number))
    return false;
  if (strcmp(fold->reducer, "add") == 0 || strcmp(fold->reducer, "mul") == 0)
    return number == (strcmp(fold->reducer, "mul") == 0);
  bool is_max = strcmp(fold->reducer, "max") == 0;
  if (mlirTypeIsAFloat(element))
    return number == (is_max ? -INFINITY : INFINITY);
  if (type_is_bool(element))
    return (number == 0) == is_max;
  int64_t largest = INT64_MAX >> (64 - mlirIntegerTypeGetWidth(element));
  int64_t identity = is_max ? -largest - 1 : largest;
  return mlirIntegerAttrGetValueInt(uniform_value(constant)) ==
         (fold->is_unsigned ? is_max - 1 : identity);
}

bool fold_ignores(const Fold *fold, MlirValue constant) {
  MlirAttribute start = uniform_value(fold->output->tensor);
  return is_identity(fold, constant) || (strcmp(fold->reducer, "max") == 0 && start.ptr &&
                                         start.ptr == uniform_value(constant).ptr);
}

// The loops in the order of an input that has them all; none when there is no such input.
static IntList loops_of_whole_input(const Structured *s) {
  for (int i = 0; i < s->input_count; i++) {
    const Operand *input = &s->operands.items[i];
    if (input->is_plain && input->loops == all_loops(s))
      return loops_in_order(s, input, input->loops);
  }
  return (IntList){0};
}

static MlirValue reduced(Structured *s, const Fold *fold) {
  Raiser *r = s->r;
  IntList loops = loops_of_whole_input(s), kept = {0}, axes = {0};
  // Operators might hold every term in memory, which must not take more than an input does.
  if (!loops.count || dependence_of(s, fold->term).needs_stage)
    return stage_of_fold(s, fold);
  for (int d = 0; d < loops.count; d++) {
    if (fold->output->loops & loop_bit(loops.items[d]))
      VEC_PUSH(r->b.arena, &kept, loops.items[d]);
    else
      VEC_PUSH(r->b.arena, &axes, d);
  }
  MlirValue terms = whole_value(s, fold->term, loops);
  const char *kind = strcmp(fold->reducer, "add") == 0 ? "sum" : fold->reducer;
  const char *name =
      arena_printf(r->b.arena, "graph.reduce_%s", strcmp(kind, "mul") == 0 ? "prod" : kind);
  MlirValue total = RAISE(
      r, name, OPERANDS(fold->is_unsigned ? raise_unsigned(r, terms) : terms),
      ATTRIBUTES({"axes", raise_list(r, axes)}, {"keepdims", mlirBoolAttrGet(r->b.context, 0)}));
  return rearranged(s, total, kept, loops_in_order(s, fold->output, all_loops(s)));
}

static MlirValue raise_fold(Structured *s, const Fold *fold) {
  Raiser *r = s->r;
  MlirValue start = fold->output->tensor;
  bool has_bools = type_is_bool(value_element(start));
  MlirValue total = has_bools ? NO_VALUE : raise_product(s, fold);
  total = raise_reshape(r, total.ptr ? total : reduced(s, fold), value_shape(start));
  if (!is_identity(fold, start)) {
    start = raise_unbroadcast(r, start);
    const char *logic = strcmp(fold->reducer, "max") == 0 ? "or" : "and";
    total = RAISE(r, arena_printf(r->b.arena, "graph.%s", has_bools ? logic : fold->reducer),
                  OPERANDS(total, fold->is_unsigned ? raise_unsigned(r, start) : start));
  }
  return raise_cast(r, total, value_element(fold->output->tensor));
}

//===--- Whole ops ---===//

static void check_value(Structured *s, MlirValue value, int64_t least, int64_t most,
                        const char *message) {
  MlirValue values = spread_value(s, value, listed_loops(s, dependence_of(s, value).loops));
  raise_check(s->r, values, least, most, message);
}

// Settles the sizes that the body asks for, and makes a run fail where the body must not go on.
static void prepare_body(Structured *s) {
  Raiser *r = s->r;
  FOR_EACH_OP (op, s->body) {
    if (op_is(op, "tensor.dim")) {
      MlirOperation outer = r->op;
      r->op = op;
      value_map_put(r->b.arena, &r->tensors, op_result(op, 0),
                    raise_row_find(tensor_rows, op)->raise(r));
      r->op = outer;
    }
    if (op_is(op, "cf.assert") && !r->failed)
      check_value(s, op_operand(op, 0), 1, 1, op_string(op, "msg"));
    for (int d = 1; op_is(op, "tensor.extract") && d < op_operand_count(op); d++) {
      int64_t size = value_shape(raised(r, op_operand(op, 0))).dims[d - 1];
      if (!r->failed && !index_is_within(s, op_operand(op, d), size))
        check_value(s, op_operand(op, d), 0, size - 1, NULL);
    }
  }
}

static MlirValue raise_output(Structured *s, int position, ValueList *in_order) {
  const Operand *output = &s->operands.items[s->input_count + position];
  IntList loops = loops_in_order(s, output, all_loops(s));
  Shape shape = value_shape(output->tensor);
  MlirValue value = yielded(s, position);
  Dependence dependence = dependence_of(s, value);
  Fold fold;
  if (!dependence.uses_total && !(dependence.loops & ~output->loops)) {
    MlirValue x = whole_value(s, value, loops);
    return raise_cast(s->r, raise_reshape(s->r, x, shape), value_element(output->tensor));
  }
  if (find_fold(s, position, &fold))
    return raise_fold(s, &fold);
  if (!in_order->count)
    *in_order = stage_of_body(s);
  if (s->r->failed)
    return output->tensor;
  IntList first = loops_in_order(s, &s->operands.items[s->input_count], all_loops(s));
  return raise_reshape(s->r, rearranged(s, in_order->items[position], first, loops), shape);
}

void raise_structured(Raiser *r) {
  Structured s;
  if (!structured_read(r, &s))
    return;
  bool runs = shape_elements(s.extents) != 0;
  if (runs)
    prepare_body(&s);
  ValueList in_order = {0};
  for (int i = 0; !r->failed && i < op_result_count(r->op); i++)
    if (value_is_used(op_result(r->op, i)))
      value_map_put(r->b.arena, &r->tensors, op_result(r->op, i),
                    runs ? raise_output(&s, i, &in_order)
                         : s.operands.items[s.input_count + i].tensor);
}

MlirValue raise_generator(Raiser *r, Shape shape) {
  MlirType element = raised_element(r, value_type(op_result(r->op, 0)));
  MlirValue zeros = raise_broadcast(r, raise_number(r, element, 0), shape);
  Structured s;
  if (r->failed || !shape_elements(shape) || !structured_read_generator(r, shape, &s))
    return zeros;
  prepare_body(&s);
  return whole_value(&s, yielded(&s, 0), listed_loops(&s, all_loops(&s)));
}
