// Runs an entry point, on tensors or on buffers.
#include "interp/reference.h"

#include "dialects/loop/loop.h"
#include "interp/reference/machine.h"
#include "ir/function.h"

#include <stdlib.h>

enum { DEEPEST_CALL = 256 };

static bool takes_buffers(MlirOperation function) {
  return op_argument_count(function) && function_is_on_buffers(function);
}

static TypeList argument_types(Arena *arena, MlirOperation function, bool outputs) {
  TypeList types = {0};
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirType type = value_type(op_argument(function, i));
    if ((takes_buffers(function) && argument_is_output(function, i)) == outputs)
      VEC_PUSH(arena, &types, tensor_type(shape_of(type), element_of(type)));
  }
  return types;
}

TypeList reference_input_types(Arena *arena, MlirOperation function) {
  return argument_types(arena, function, false);
}

TypeList reference_output_types(Arena *arena, MlirOperation function) {
  TypeList types = argument_types(arena, function, true);
  for (int i = 0; i < op_operand_count(op_terminator(function)); i++)
    VEC_PUSH(arena, &types, value_type(op_operand(op_terminator(function), i)));
  return types;
}

static bool is_runnable(MlirOperation function) {
  if (!op_is(function, "func.func") || !op_body(function).ptr ||
      !op_is(op_terminator(function), "func.return"))
    return op_error(function, "cannot be run: it must be a function of one block");
  return true;
}

MlirOperation find_callee(const Interpreter *interpreter, MlirOperation op, const char *attribute) {
  const char *name = op_string(op, attribute);
  MlirOperation callee = symbols_find(&interpreter->symbols, name);
  if (interpreter->depth >= DEEPEST_CALL) {
    op_error(op, "is recursive, or nested more than %d deep", DEEPEST_CALL);
    return NO_OP;
  }
  if (callee.ptr && !is_runnable(callee))
    return NO_OP;
  bool fits = callee.ptr && op_argument_count(callee) == op_operand_count(op) &&
              op_operand_count(op_terminator(callee)) == op_result_count(op);
  for (int i = 0; fits && i < op_operand_count(op); i++)
    fits = mlirTypeEqual(value_type(op_operand(op, i)), value_type(op_argument(callee, i)));
  if (fits)
    return callee;
  op_error(op, "names @%s, which is no function of these arguments", name);
  return NO_OP;
}

static bool check_signature(Arena *arena, MlirOperation function) {
  ValueList values = op_operands(arena, op_terminator(function));
  for (int i = 0; i < op_argument_count(function); i++)
    VEC_PUSH(arena, &values, op_argument(function, i));
  for (int i = 0; i < values.count; i++)
    if (!verify_shaped_type(function, arena, "input or output", value_type(values.items[i]),
                            takes_buffers(function)))
      return false;
  return true;
}

static Buffer argument_buffer(Arena *arena, MlirOperation function, int position, const char *role,
                              int number) {
  const char *name =
      attribute_text(function_attribute(function, "arg_attrs", position, NAME_ATTRIBUTE));
  return buffer_of_type(value_type(op_argument(function, position)),
                        name ? arena_printf(arena, "%s '%s'", role, name)
                             : arena_printf(arena, "%s %d", role, number));
}

bool deliver_outputs(bool succeeded, BufferList results, TypeList types, MlirOperation op,
                     InterpTensor *outputs) {
  for (int i = 0; succeeded && i < results.count; i++)
    succeeded = !results.items[i]->written || buffer_check_complete(results.items[i], op);
  for (int i = 0; i < results.count; i++) {
    free(results.items[i]->written);
    if (succeeded)
      outputs[i] = (InterpTensor){.type = types.items[i], .data = results.items[i]->data};
    else
      free(results.items[i]->data);
  }
  return succeeded;
}

static bool run_entry(Arena *arena, MlirOperation function, const InterpTensor *inputs,
                      InterpTensor *outputs) {
  Interpreter interpreter = {.symbols = module_symbols(arena, op_parent(function))};
  TypeList types = reference_output_types(arena, function);
  int count = op_argument_count(function), input_count = 0;
  Buffer *arguments = ARENA_NEW(arena, Buffer, count);
  BufferList all = {0}, results = {0};
  bool succeeded = true;
  for (int i = 0; succeeded && i < count; i++) {
    VEC_PUSH(arena, &all, &arguments[i]);
    if (takes_buffers(function) && argument_is_output(function, i)) {
      arguments[i] = argument_buffer(arena, function, i, "output", results.count);
      succeeded = buffer_allocate(&arguments[i], true, op_location(function));
      VEC_PUSH(arena, &results, &arguments[i]);
    } else {
      arguments[i] = argument_buffer(arena, function, i, "input", input_count);
      arguments[i].data = (char *)inputs[input_count].data;
      arguments[i].is_splat = inputs[input_count++].is_splat;
    }
  }
  if (takes_buffers(function)) {
    succeeded = succeeded && run_on_buffers(&interpreter, function, all.items);
  } else {
    Buffer *returned = ARENA_NEW(arena, Buffer, types.count);
    succeeded = run_on_tensors(&interpreter, function, arguments, returned);
    for (int i = 0; succeeded && i < types.count; i++)
      VEC_PUSH(arena, &results, &returned[i]);
  }
  return deliver_outputs(succeeded, results, types, function, outputs);
}

bool reference_run(MlirOperation function, const InterpTensor *inputs, InterpTensor *outputs) {
  Arena arena = {0};
  bool succeeded = is_runnable(function) && check_signature(&arena, function) &&
                   run_entry(&arena, function, inputs, outputs);
  arena_free(&arena);
  return succeeded;
}

static bool has_signature(Arena *arena, MlirOperation function, const InterpTensor *inputs,
                          int input_count, TypeList output_types) {
  TypeList taken = reference_input_types(arena, function);
  TypeList given = reference_output_types(arena, function);
  bool fits = taken.count == input_count && given.count == output_types.count;
  for (int i = 0; fits && i < taken.count; i++)
    fits = mlirTypeEqual(taken.items[i], inputs[i].type);
  for (int i = 0; fits && i < given.count; i++)
    fits = mlirTypeEqual(given.items[i], output_types.items[i]);
  return fits || op_error(function, "does not have the inputs and outputs that it should");
}

bool reference_run_as(MlirOperation function, const InterpTensor *inputs, int input_count,
                      TypeList output_types, InterpTensor *outputs) {
  Arena arena = {0};
  bool succeeded = is_runnable(function) && check_signature(&arena, function) &&
                   has_signature(&arena, function, inputs, input_count, output_types) &&
                   run_entry(&arena, function, inputs, outputs);
  arena_free(&arena);
  return succeeded;
}
