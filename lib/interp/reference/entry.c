// Runs an entry point, on tensors or on buffers.
#include "interp/reference.h"

#include "dialects/loop/dispatch.h"
#include "interp/reference/machine.h"
#include "ir/hidden_results.h"
#include "runtime/artifact_format.h"
#include "support/compact.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_RUNNING_CALL = 256 };

static bool takes_buffers(MlirOperation function) {
  return op_argument_count(function) && function_is_on_buffers(function);
}

TypeList reference_input_types(Arena *arena, MlirOperation function) {
  TypeList types = {0};
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirType type = value_type(op_argument(function, i));
    if (!takes_buffers(function) || !argument_is_output(function, i))
      VEC_PUSH(arena, &types, tensor_type(shape_of(type), element_of(type)));
  }
  return types;
}

static TypeList result_types(Arena *arena, EntryResults results, bool with_hidden) {
  TypeList types = {0};
  for (int i = 0; i < results.count; i++)
    if (with_hidden || !result_is_hidden(results.items[i].dictionary))
      VEC_PUSH(arena, &types, results.items[i].type);
  return types;
}

TypeList reference_output_types(Arena *arena, MlirOperation function) {
  return result_types(arena, entry_results(arena, function), false);
}

Interpreter interpreter_of(Arena *arena, MlirOperation module) {
  MlirOperation device = device_module_of(module);
  return (Interpreter){.symbols = module_symbols(arena, module),
                       .device_symbols = device.ptr ? module_symbols(arena, device) : (Map){0}};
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
  if (interpreter->depth >= DEEPEST_RUNNING_CALL) {
    op_error(op, "is recursive, or nested more than %d deep", DEEPEST_RUNNING_CALL);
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
  return verify_hidden_results(arena, function);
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

bool status_passes(MlirOperation op, const void *status, const char *message) {
  uint64_t word;
  memcpy(&word, status, sizeof word);
  return !word ||
         ir_error(op_location(op), ARTIFACT_CHECK_FORMAT, message, artifact_value_at_fault(word));
}

bool shrink_result(MlirOperation op, InterpTensor *output, Shape shape) {
  Shape bounds = shape_of(output->type);
  for (int d = 0; d < shape.rank; d++)
    if (shape.dims[d] < 0 || shape.dims[d] > bounds.dims[d])
      return ir_error(op_location(op),
                      "dimension %d of an output has the size %" PRId64 ", and room for %" PRId64,
                      d, shape.dims[d], bounds.dims[d]);
  MlirType element = element_of(output->type);
  array_compact((void *)output->data, (size_t)element_bytes(element), bounds.dims, shape.dims,
                (size_t)shape.rank);
  output->type = tensor_type(shape, element);
  return true;
}

// Hands over the results that are outputs, and frees the others.
static bool read_hidden_results(MlirOperation function, EntryResults results, InterpTensor *all,
                                InterpTensor *outputs) {
  bool succeeded = true;
  for (int i = 0; succeeded && i < results.count; i++) {
    const char *message = result_check_message(results.items[i].dictionary);
    succeeded = !message || status_passes(function, all[i].data, message);
  }
  for (int i = 0; succeeded && i < results.count; i++) {
    Shape shape = shape_of(all[i].type);
    for (int d = 0; d < shape.rank; d++) {
      const char *size = result_bounded_by(results.items[i].dictionary, d);
      if (size)
        memcpy(&shape.dims[d], all[entry_find_size(results, size)].data, sizeof(int64_t));
    }
    succeeded = shrink_result(function, &all[i], shape);
  }
  for (int i = 0; i < results.count; i++) {
    if (succeeded && !result_is_hidden(results.items[i].dictionary))
      *outputs++ = all[i];
    else
      interp_free(all[i]);
  }
  return succeeded;
}

static bool run_entry(Arena *arena, MlirOperation function, const InterpTensor *inputs,
                      InterpTensor *outputs) {
  Interpreter interpreter = interpreter_of(arena, op_parent(function));
  EntryResults declared = entry_results(arena, function);
  TypeList types = result_types(arena, declared, true);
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
  InterpTensor *delivered = ARENA_NEW(arena, InterpTensor, types.count);
  return deliver_outputs(succeeded, results, types, function, delivered) &&
         read_hidden_results(function, declared, delivered, outputs);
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
