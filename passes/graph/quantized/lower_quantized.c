// --graph-lower-quantized computes with integers what lies between dequantize and quantize.
//
//   %a = graph.dequantize %x, ...
//   %b = graph.dequantize %w, ...           %sum = graph.conv_integer %x, %w, %zero
//   %c = graph.conv %a, %b            ->    %y = graph.requantize %sum, %bias, %multiplier, %shift
//   %d = graph.relu (%c + %bias)                     {zero_point = 3, min = 3, max = 255, to = ui8}
//   %y = graph.quantize %d, ...
//
// It works backwards from each quantize, whose result keeps its meaning to within one step.
#include "ir/function.h"
#include "passes/graph/quantized/rewriter.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "support/integer.h"

#include <math.h>

// For one quantize. Concats that share their inputs could otherwise take exponential time.
enum { MAX_VISITS = 1 << 14 };

static MlirValue reach_goal(Rewriter *r, MlirValue real, Goal goal, int *visits);

// As graph.quantize computes it, and within the goal's bounds.
static int64_t quantize_number(const Goal *goal, double x) {
  double steps = nearbyintf((float)x / (float)goal->quantization.scale);
  return (int64_t)fmin(fmax(steps + (double)goal->quantization.zero_point, (double)goal->min),
                       (double)goal->max);
}

static double clip_bound(MlirOperation clip, const char *name, double absent) {
  MlirAttribute bound = op_attribute(clip, name);
  if (!bound.ptr)
    return absent;
  return mlirAttributeIsAFloat(bound) ? mlirFloatAttrGetValueDouble(bound)
                                      : (double)mlirIntegerAttrGetValueInt(bound);
}

// Takes a relu or a clip into the goal's bounds.
static bool absorb_clamp(MlirOperation op, Goal *goal) {
  bool clips = op_is(op, "graph.clip");
  if (!clips && !op_is(op, "graph.relu"))
    return false;
  double low = clips ? clip_bound(op, "min", -INFINITY) : 0;
  double high = clips ? clip_bound(op, "max", INFINITY) : INFINITY;
  if (isnan(low) || isnan(high))
    return false;
  int64_t min = quantize_number(goal, low), max = quantize_number(goal, high);
  *goal = (Goal){goal->quantization, min_i64(min, max), max,
                 location_fuse(op_location(op), goal->location)};
  return true;
}

static MlirValue clamped(Builder *b, MlirValue x, const Goal *goal) {
  MlirType element = goal->quantization.element;
  int low = lowest_byte(element);
  if (goal->min > low)
    x = GRAPH_VALUE(b, "graph.max", OPERANDS(x, integer_constant(b, element, goal->min)));
  if (goal->max < low + UINT8_MAX)
    x = GRAPH_VALUE(b, "graph.min", OPERANDS(x, integer_constant(b, element, goal->max)));
  return x;
}

// Quantising keeps the order of values, so it may as well come before an operator that only picks
// some of them.
static MlirValue select_afterwards(Rewriter *r, MlirOperation op, Goal goal, int *visits) {
  Builder b = builder_before(r->builder, op);
  ValueList operands = {0};
  for (int i = 0; i < (op_is(op, "graph.concat") ? op_operand_count(op) : 1); i++) {
    VEC_PUSH(r->arena, &operands, reach_goal(r, op_operand(op, i), goal, visits));
    if (!operands.items[i].ptr)
      return NO_VALUE;
  }
  if (op_gathers(op))
    VEC_PUSH(r->arena, &operands, op_operand(op, 1));
  if (op_is(op, "graph.pad")) {
    Numbers value = pad_value(r, op);
    if (!value.values || isnan(*value.values))
      return NO_VALUE;
    VEC_PUSH(
        r->arena, &operands,
        integer_constant(&b, goal.quantization.element, quantize_number(&goal, *value.values)));
  }
  return rebuild(&b, op, operands.items, operands.count);
}

static MlirValue find_way(Rewriter *r, MlirOperation op, Goal goal, int *visits) {
  if (absorb_clamp(op, &goal))
    return reach_goal(r, op_operand(op, 0), goal, visits);
  MlirValue real = op_result(op, 0);
  Builder b = builder_before(r->builder, op);
  b.location = goal.location;
  Source source = source_of(r, real);
  if (source.stored.ptr && quantization_equal(source.quantization, goal.quantization))
    return clamped(&b, source.stored, &goal);
  MlirValue y = tabulate(r, real, &goal, true);
  Sum sum = y.ptr ? (Sum){0} : operand_sum(r, &b, real);
  if (sum.integers.ptr)
    y = requantize_sum(&b, sum, &goal);
  if (!y.ptr && (op_is(op, "graph.concat") || op_only_selects(r, op)))
    y = select_afterwards(r, op, goal, visits);
  return y.ptr ? y : tabulate(r, real, &goal, false);
}

// Null when the value has no integer form.
static MlirValue reach_goal(Rewriter *r, MlirValue real, Goal goal, int *visits) {
  MlirOperation op = value_definition(real);
  if (!graph_op(op) || !shape_elements(value_shape(real)) || r->depth >= MAX_DEPTH ||
      ++*visits > MAX_VISITS)
    return NO_VALUE;
  r->depth++;
  MlirValue y = find_way(r, op, goal, visits);
  r->depth--;
  return y;
}

static void lower_quantize(Rewriter *r, MlirOperation op) {
  MlirValue real = op_operand(op, 0), result = op_result(op, 0);
  Goal goal = {.location = op_location(op)};
  if (is_constant(r, result) || !mlirTypeIsAF32(element_of(value_type(real))) ||
      type_has_layout(value_type(result)) || !quantization_of(r, op, &goal.quantization) ||
      !type_is_byte(goal.quantization.element))
    return;
  goal.min = lowest_byte(goal.quantization.element);
  goal.max = goal.min + UINT8_MAX;
  MlirValue y = reach_goal(r, real, goal, &(int){0});
  if (y.ptr)
    mlirValueReplaceAllUsesOfWith(result, y);
}

//===--- The signature ---===//

// That of the dequantizes which read an argument, if they agree.
static bool argument_quantization(Rewriter *r, MlirValue argument, Quantization *quantization) {
  OpList users = value_users(r->arena, argument);
  bool found = false;
  for (int i = 0; i < users.count; i++) {
    MlirOperation user = users.items[i];
    Quantization own;
    if (!op_is(user, "graph.dequantize") || !value_same(op_operand(user, 0), argument))
      continue;
    if (!quantization_of(r, user, &own) || (found && !quantization_equal(own, *quantization)))
      return false;
    *quantization = own;
    found = true;
  }
  return found;
}

static bool result_quantization(Rewriter *r, MlirValue result, Quantization *quantization) {
  MlirOperation op = value_definition(result);
  while (op_only_selects(r, op))
    op = value_definition(op_operand(op, 0));
  return op_is(op, "graph.quantize") && quantization_of(r, op, quantization);
}

static void describe(Rewriter *r, MlirOperation function, const char *list, ValueList values,
                     bool (*find)(Rewriter *, MlirValue, Quantization *)) {
  MlirContext context = op_context(function);
  MlirAttribute *dictionaries = ARENA_NEW(r->arena, MlirAttribute, values.count);
  bool changes = false;
  for (int i = 0; i < values.count; i++) {
    Quantization q;
    dictionaries[i] = function_dictionary(function, list, i);
    if (function_attribute(function, list, i, SCALE_ATTRIBUTE).ptr || !find(r, values.items[i], &q))
      continue;
    dictionaries[i] =
        dictionary_with(context, dictionaries[i], SCALE_ATTRIBUTE,
                        mlirFloatAttrDoubleGet(context, mlirF64TypeGet(context), q.scale));
    dictionaries[i] = dictionary_with(context, dictionaries[i], ZERO_POINT_ATTRIBUTE,
                                      int_attribute(context, q.zero_point));
    changes = true;
  }
  if (changes)
    function_set_dictionaries(function, list, dictionaries, values.count);
}

static void describe_signature(Rewriter *r, MlirOperation function) {
  ValueList arguments = {0};
  for (int i = 0; i < op_argument_count(function); i++)
    VEC_PUSH(r->arena, &arguments, op_argument(function, i));
  describe(r, function, "arg_attrs", arguments, argument_quantization);
  if (op_is(op_terminator(function), "func.return"))
    describe(r, function, "res_attrs", op_operands(r->arena, op_terminator(function)),
             result_quantization);
}

static bool lower_function(Builder *b, MlirOperation function, void *has_npu) {
  OpList quantizes = {0};
  bool is_quantized = false;
  FOR_EACH_OP (op, op_body(function)) {
    if (op_is(op, "graph.quantize"))
      VEC_PUSH(b->arena, &quantizes, op);
    is_quantized |= op_is(op, "graph.quantize") || op_is(op, "graph.dequantize");
  }
  if (!is_quantized)
    return true;
  Rewriter r = {b, b->arena, .constants = constant_set_of(b->arena, function)};
  if (function_is_public(function))
    describe_signature(&r, function);
  for (int i = 0; i < quantizes.count; i++)
    lower_quantize(&r, quantizes.items[i]);
  op_erase_dead_code(function);
  if (*(bool *)has_npu) {
    r = (Rewriter){b, b->arena, .constants = constant_set_of(b->arena, function)};
    explain_floats(&r, function);
    op_erase_dead_code(function);
  }
  return true;
}

static bool run(PassRun *run) {
  Target *target = module_target(run->module);
  if (!target)
    return false;
  bool has_npu = target->npu;
  target_free(target);
  return pass_each_function(run, lower_function, &has_npu);
}

const PassDef graph_lower_quantized_pass = {
    .name = "graph-lower-quantized",
    .summary = "Rewrites the float operators between `graph.dequantize` and `graph.quantize` as "
               "integer ones that round once, and notes the scales of inputs and outputs.",
    .run = run,
};
