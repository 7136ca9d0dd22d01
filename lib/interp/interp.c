#include "interp/interp.h"
#include "dialects/te/te.h"

#include "dialects/te/bulk.h"
#include "interp/program.h"
#include "ir/constant.h"
#include "ir/function.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  InterpTensor tensor;
  bool is_owned;
  int readers; // ops yet to run, and places among the wanted values
} Slot;

typedef struct {
  Arena arena;
  const Map *symbols;
  Map slots; // by value
  VEC(Slot *) all;
} Evaluation;

void interp_free(InterpTensor result) { free((void *)result.data); }

MlirAttribute interp_into_attribute(InterpTensor result, const char *resource_name) {
  return constant_attribute(result.type, resource_name, result.data, free, (void *)result.data);
}

static bool is_plain_tensor(MlirValue value) {
  MlirType type = value_type(value);
  return mlirTypeIsARankedTensor(type) && !shaped_type_problem(type) &&
         !mlirRankedTensorTypeGetEncoding(type).ptr;
}

bool interp_supports_stage(MlirOperation op) {
  if (!op_is(op, "te.compute") || op_result_count(op) != 1 || stage_reducer_definition(op).ptr)
    return false;
  Arena arena = {0};
  bool is_symbolic = op_is_symbolic(&arena, op);
  arena_free(&arena);
  return !is_symbolic;
}

bool interp_supports(MlirOperation function) {
  if (!op_is(function, "func.func") || !op_body(function).ptr ||
      !op_is(op_terminator(function), "func.return"))
    return false;
  for (int i = 0; i < op_argument_count(function); i++)
    if (!is_plain_tensor(op_argument(function, i)))
      return false;
  FOR_EACH_OP (op, op_body(function)) {
    if (op_next(op).ptr && !interp_supports_stage(op) && !op_is_bulk(op) &&
        !op_is(op, "arith.constant"))
      return false;
    for (int i = 0; i < op_operand_count(op); i++)
      if (!is_plain_tensor(op_operand(op, i)))
        return false;
  }
  return true;
}

ValueList interp_inputs(Arena *arena, MlirOperation op) {
  if (op_is(op, "func.call") || op_is_bulk(op))
    return op_operands(arena, op);
  ValueList captures = op_captures(arena, op), tensors = {0};
  for (int i = 0; i < captures.count; i++)
    if (mlirTypeIsAShaped(value_type(captures.items[i])))
      VEC_PUSH(arena, &tensors, captures.items[i]);
  return tensors;
}

static Slot *slot_of(Evaluation *evaluation, MlirValue value) {
  Slot *slot = map_get(&evaluation->slots, value.ptr);
  if (!slot) {
    slot = ARENA_NEW(&evaluation->arena, Slot, 1);
    map_put(&evaluation->arena, &evaluation->slots, value.ptr, slot);
    VEC_PUSH(&evaluation->arena, &evaluation->all, slot);
  }
  return slot;
}

static void release_if_dead(Slot *slot) {
  if (slot->readers == 0 && slot->is_owned) {
    interp_free(slot->tensor);
    *slot = (Slot){0};
  }
}

static bool fetch(Evaluation *evaluation, MlirValue value, InterpTensor *tensor) {
  Slot *slot = slot_of(evaluation, value);
  if (!slot->tensor.type.ptr) {
    MlirLocation location = mlirValueGetLocation(value);
    MlirAttribute elements = constant_of(value);
    if (!elements.ptr)
      return ir_error(location, "this tensor's value is not known at compile time");
    MlirStringRef bytes;
    if (!constant_bytes(&evaluation->arena, elements, location, &bytes))
      return false;
    slot->tensor = (InterpTensor){value_type(value), bytes.data, constant_is_splat(elements)};
  }
  *tensor = slot->tensor;
  return true;
}

static void *allocate(MlirValue value) {
  size_t bytes = (size_t)shaped_type_bytes(value_type(value));
  void *data = malloc(bytes ? bytes : 1);
  if (!data)
    ir_error(mlirValueGetLocation(value), "out of memory: evaluating this tensor takes %zu bytes",
             bytes);
  return data;
}

static bool evaluate_stage(MlirOperation stage, ValueList inputs, const InterpTensor *tensors,
                           InterpTensor *result) {
  void *data = allocate(op_result(stage, 0));
  if (!data)
    return false;
  Arena arena = {0};
  Program program;
  bool compiled = program_compile(&arena, stage, inputs, tensors, &program);
  if (compiled) {
    program_run(&program, data);
    *result = (InterpTensor){.type = value_type(op_result(stage, 0)), .data = data};
  } else {
    free(data);
  }
  arena_free(&arena);
  return compiled;
}

static bool evaluate_op(Evaluation *evaluation, MlirOperation op, ValueList inputs) {
  InterpTensor *tensors = ARENA_NEW(&evaluation->arena, InterpTensor, inputs.count);
  InterpTensor *results = ARENA_NEW(&evaluation->arena, InterpTensor, op_result_count(op));
  for (int i = 0; i < inputs.count; i++)
    if (!fetch(evaluation, inputs.items[i], &tensors[i]))
      return false;
  if (op_is(op, "te.compute")) {
    if (!evaluate_stage(op, inputs, tensors, results))
      return false;
  } else if (op_is_bulk(op)) {
    void *data = allocate(op_result(op, 0));
    if (!data || !interp_bulk(op, tensors, data)) {
      free(data);
      return false;
    }
    results[0] = (InterpTensor){.type = value_type(op_result(op, 0)), .data = data};
  } else if (op_is(op, "func.call") && evaluation->symbols) {
    MlirOperation callee = symbols_find(evaluation->symbols, op_string(op, "callee"));
    if (!interp_function(callee, tensors, results))
      return false;
  } else {
    return op_error(op, "cannot be evaluated at compile time");
  }
  for (int i = 0; i < op_result_count(op); i++) {
    Slot *slot = slot_of(evaluation, op_result(op, i));
    *slot = (Slot){results[i], true, slot->readers};
    release_if_dead(slot);
  }
  for (int i = 0; i < inputs.count; i++) {
    Slot *slot = slot_of(evaluation, inputs.items[i]);
    slot->readers--;
    release_if_dead(slot);
  }
  return true;
}

// Hands over the value's data, or a copy when the data is borrowed or is wanted again.
static bool take(Evaluation *evaluation, MlirValue value, InterpTensor *result) {
  InterpTensor tensor = {0};
  if (!fetch(evaluation, value, &tensor))
    return false;
  Slot *slot = slot_of(evaluation, value);
  if (--slot->readers == 0 && slot->is_owned) {
    slot->is_owned = false;
    *result = tensor;
    return true;
  }
  char *copy = allocate(value);
  if (!copy)
    return false;
  int64_t bytes = shaped_type_bytes(tensor.type);
  int64_t piece = tensor.is_splat ? element_bytes(element_of(tensor.type)) : bytes;
  for (int64_t at = 0; at < bytes; at += piece)
    memcpy(copy + at, tensor.data, (size_t)piece);
  *result = (InterpTensor){.type = tensor.type, .data = copy};
  return true;
}

// Consumes the evaluation.
static bool evaluate(Evaluation *evaluation, OpList ops, ValueList wanted, InterpTensor *results) {
  Arena *arena = &evaluation->arena;
  for (int i = 0; i < wanted.count; i++)
    slot_of(evaluation, wanted.items[i])->readers++;
  bool *is_needed = ARENA_NEW(arena, bool, ops.count);
  ValueList *inputs = ARENA_NEW(arena, ValueList, ops.count);
  for (int i = ops.count - 1; i >= 0; i--) {
    for (int k = 0; k < op_result_count(ops.items[i]); k++)
      is_needed[i] |= slot_of(evaluation, op_result(ops.items[i], k))->readers > 0;
    if (is_needed[i])
      inputs[i] = interp_inputs(arena, ops.items[i]);
    for (int k = 0; k < inputs[i].count; k++)
      slot_of(evaluation, inputs[i].items[k])->readers++;
  }

  bool succeeded = true;
  for (int i = 0; succeeded && i < ops.count; i++)
    succeeded = !is_needed[i] || evaluate_op(evaluation, ops.items[i], inputs[i]);
  int taken = 0;
  while (succeeded && taken < wanted.count) {
    succeeded = take(evaluation, wanted.items[taken], &results[taken]);
    taken += succeeded;
  }

  for (int i = 0; !succeeded && i < taken; i++)
    interp_free(results[i]);
  for (int i = 0; i < evaluation->all.count; i++)
    if (evaluation->all.items[i]->is_owned)
      interp_free(evaluation->all.items[i]->tensor);
  arena_free(arena);
  return succeeded;
}

bool interp_chain(OpList ops, const Map *symbols, ValueList wanted, InterpTensor *results) {
  return evaluate(&(Evaluation){.symbols = symbols}, ops, wanted, results);
}

bool interp_function(MlirOperation function, const InterpTensor *arguments, InterpTensor *results) {
  if (!interp_supports(function))
    return op_error(function, "cannot be evaluated: it must hold only stages and constants");
  Evaluation evaluation = {0};
  for (int i = 0; i < op_argument_count(function); i++)
    slot_of(&evaluation, op_argument(function, i))->tensor = arguments[i];
  OpList stages = {0};
  FOR_EACH_OP (op, op_body(function))
    if (op_in_dialect(op, "te"))
      VEC_PUSH(&evaluation.arena, &stages, op);
  ValueList wanted = op_operands(&evaluation.arena, op_terminator(function));
  return evaluate(&evaluation, stages, wanted, results);
}
