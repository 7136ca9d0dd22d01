// Only what the program has rounded as it runs has steps: an input or a weight has none.
#include "check/steps.h"

#include "dialects/graph/graph.h"
#include "ir/constant.h"
#include "ir/function.h"
#include "ir/hidden_results.h"
#include "ir/types.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/quantized/numbers.h"

#include <math.h>

typedef struct {
  double step;
  bool follows_rounding;
  bool awaits_rounding; // the step is that of a later quantize
} Rounding;

typedef struct {
  Arena *arena;
  ConstantSet constants;
  Map roundings; // by value
} Analysis;

static Rounding *rounding_of(Analysis *analysis, MlirValue value) {
  Rounding *rounding = map_get(&analysis->roundings, value.ptr);
  if (!rounding) {
    rounding = ARENA_NEW(analysis->arena, Rounding, 1);
    map_put(analysis->arena, &analysis->roundings, value.ptr, rounding);
  }
  return rounding;
}

static bool op_is_among(MlirOperation op, const char *const *names, int count) {
  for (int i = 0; i < count; i++)
    if (op_is(op, names[i]))
      return true;
  return false;
}

// The numbers, in any order, of a constant of 16-bit floats or a view of one.
static Numbers half_numbers(Arena *arena, MlirValue value) {
  static const char *const views[] = {"graph.reshape", "graph.broadcast", "graph.slice"};
  while (op_is_among(value_definition(value), views, COUNT_OF(views)))
    value = op_operand(value_definition(value), 0);
  MlirAttribute elements = constant_of(value);
  MlirStringRef bytes;
  if (!elements.ptr || !constant_bytes(arena, elements, mlirValueGetLocation(value), &bytes))
    return (Numbers){0};
  Tensor tensor = {.type = element_code(element_of(value_type(value))), .data = (void *)bytes.data};
  Numbers numbers = numbers_new(arena, (Shape){1, {(int64_t)(bytes.length / sizeof(uint16_t))}});
  for (int64_t i = 0; i < numbers_count(numbers); i++)
    numbers.values[i] = (double)tensor_element(&tensor, (size_t)i);
  return numbers;
}

// Of a quantize or a dequantize. 0 unless the scales are constant.
static double smallest_scale(Analysis *analysis, MlirOperation op) {
  MlirValue scale = op_operand(op, 1);
  if (!constant_set_has(&analysis->constants, scale))
    return 0;
  Numbers scales = type_is_half(element_of(value_type(scale)))
                       ? half_numbers(analysis->arena, scale)
                       : numbers_of(analysis->arena, scale);
  double smallest = INFINITY;
  for (int64_t i = 0; scales.values && i < numbers_count(scales); i++)
    smallest = fmin(smallest, fabs(scales.values[i]));
  return isfinite(smallest) ? smallest : 0;
}

// The operands, other than constants, among whose elements an op chooses. Its result is then off by
// no more than they are. None for an op that computes.
static ValueList chosen_operands(Analysis *analysis, MlirOperation op) {
  static const char *const from_all[] = {"graph.concat", "graph.max", "graph.min", "graph.clip",
                                         "graph.pad"};
  static const char *const from_first[] = {"graph.gather",     "graph.max_pool", "graph.reduce_max",
                                           "graph.reduce_min", "graph.relu",     "graph.cast"};
  const GraphOp *def = graph_op(op);
  int count = op_is_among(op, from_all, COUNT_OF(from_all)) ? op_operand_count(op) : 0;
  if (!count && def)
    count = def->fusion == FUSION_INJECTIVE || op_is_among(op, from_first, COUNT_OF(from_first));
  ValueList operands = {0};
  for (int i = 0; i < count; i++) {
    MlirValue operand = op_operand(op, i);
    MlirType from = element_of(value_type(operand)), to = element_of(value_type(op_result(op, 0)));
    if (!mlirTypeEqual(from, to) && !(mlirTypeIsAFloat(from) && mlirTypeIsAFloat(to)))
      return (ValueList){0};
    if (!constant_set_has(&analysis->constants, operand))
      VEC_PUSH(analysis->arena, &operands, operand);
  }
  return operands;
}

static Rounding rounding_after(Analysis *analysis, MlirOperation op) {
  static const char *const rounding_ops[] = {"graph.quantize", "graph.requantize", "graph.lookup"};
  if (op_is_among(op, rounding_ops, COUNT_OF(rounding_ops)) &&
      !mlirTypeIsAFloat(element_of(value_type(op_result(op, 0)))))
    return (Rounding){.step = 1, .follows_rounding = true};
  Rounding result = {0};
  for (int i = 0; i < op_operand_count(op); i++)
    result.follows_rounding |= rounding_of(analysis, op_operand(op, i))->follows_rounding;
  if (!result.follows_rounding)
    return result;
  if (op_is(op, "graph.dequantize") && rounding_of(analysis, op_operand(op, 0))->step > 0)
    result.step = smallest_scale(analysis, op);
  ValueList chosen = chosen_operands(analysis, op);
  for (int i = 0; i < chosen.count; i++) {
    double step = rounding_of(analysis, chosen.items[i])->step;
    result.step = i ? fmin(result.step, step) : step;
  }
  return result;
}

static void await_rounding(Analysis *analysis, MlirValue value, double step) {
  Rounding *rounding = rounding_of(analysis, value);
  if (rounding->follows_rounding && step > 0 &&
      (rounding->step == 0 || (rounding->awaits_rounding && step < rounding->step)))
    *rounding = (Rounding){.step = step, .follows_rounding = true, .awaits_rounding = true};
}

// A layer's floats are as far off as the integers that they become.
static void hand_steps_back(Analysis *analysis, MlirOperation op) {
  const Rounding *rounding = rounding_of(analysis, op_result(op, 0));
  if (op_is(op, "graph.quantize") && rounding_of(analysis, op_operand(op, 0))->follows_rounding)
    await_rounding(analysis, op_operand(op, 0), smallest_scale(analysis, op));
  ValueList chosen = rounding->awaits_rounding ? chosen_operands(analysis, op) : (ValueList){0};
  for (int i = 0; i < chosen.count; i++)
    await_rounding(analysis, chosen.items[i], rounding->step);
}

StepSizes output_steps(Arena *arena, MlirOperation function) {
  StepSizes steps = {0};
  if (!op_body(function).ptr || !op_is(op_terminator(function), "func.return"))
    return steps;
  Arena scratch = {0};
  Analysis analysis = {&scratch, .constants = constant_set_of(&scratch, function)};
  OpList ops = {0};
  FOR_EACH_OP (op, op_body(function))
    if (op_result_count(op) == 1 && !constant_set_has(&analysis.constants, op_result(op, 0))) {
      Rounding rounding = rounding_after(&analysis, op);
      *rounding_of(&analysis, op_result(op, 0)) = rounding;
      VEC_PUSH(&scratch, &ops, op);
    }
  for (int i = ops.count - 1; i >= 0; i--)
    hand_steps_back(&analysis, ops.items[i]);
  MlirOperation end = op_terminator(function);
  for (int i = 0; i < op_operand_count(end); i++)
    if (!result_is_hidden(function_dictionary(function, "res_attrs", i)))
      VEC_PUSH(arena, &steps, rounding_of(&analysis, op_operand(end, i))->step);
  arena_free(&scratch);
  return steps;
}

double steps_needed(TensorDifference difference, double step) {
  if (!difference.wrong)
    return 0;
  // Shapes that differ give no error.
  long double excess = difference.largest_error - difference.allowed_error;
  return step > 0 && excess > 0 ? (double)ceill(excess / step) : INFINITY;
}

const char *steps_text(Arena *arena, TensorDifference difference, double step) {
  double count = round(10 * (double)difference.largest_error / step) / 10;
  return arena_printf(arena, "up to %.10g step%s of %.3g away", count, count == 1 ? "" : "s", step);
}
