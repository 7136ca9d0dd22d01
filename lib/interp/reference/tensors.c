// Runs a function on tensors: graph operators, groups, stages, scans and calls.
#include "interp/reference/machine.h"

#include "dialects/te/bulk.h"
#include "ops/ops.h"

#include <stdlib.h>
#include <string.h>

// The values of one run of a block. A tensor is held as its storage.
typedef struct Frame Frame;
struct Frame {
  Arena arena;
  Interpreter *interpreter;
  const Frame *outer;
  Map tensors;          // Buffer, by value
  Map owned;            // the same, for those whose data is to be freed
  BufferList all_owned; // those that have been freed have no data
  MlirValue counter;    // in the body of a scan
  int64_t step;
};

static Frame frame_within(const Frame *outer) {
  return (Frame){.interpreter = outer->interpreter, .outer = outer};
}

static void frame_free(Frame *frame) {
  for (int i = 0; i < frame->all_owned.count; i++)
    free(frame->all_owned.items[i]->data);
  arena_free(&frame->arena);
}

static Buffer *bind_tensor(Frame *frame, MlirValue value, Buffer contents, bool is_owned) {
  Buffer *buffer = arena_copy(&frame->arena, &contents, 1, sizeof contents);
  map_put(&frame->arena, &frame->tensors, value.ptr, buffer);
  if (is_owned) {
    map_put(&frame->arena, &frame->owned, value.ptr, buffer);
    VEC_PUSH(&frame->arena, &frame->all_owned, buffer);
  }
  return buffer;
}

// Null after an error.
static Buffer *tensor_of(const Frame *frame, MlirValue value) {
  for (; frame; frame = frame->outer) {
    Buffer *buffer = map_get(&frame->tensors, value.ptr);
    if (buffer)
      return buffer;
  }
  op_error(value_owner(value), "gives a value that the reference interpreter cannot hold");
  return NULL;
}

static Buffer *create_tensor(Frame *frame, MlirValue value) {
  Buffer *buffer = bind_tensor(frame, value, buffer_of_type(value_type(value), "a tensor"), true);
  return buffer_allocate(buffer, false, mlirValueGetLocation(value)) ? buffer : NULL;
}

static void copy_elements(const Buffer *source, char *destination) {
  int64_t bytes = buffer_bytes(source), piece = source->is_splat ? source->element_bytes : bytes;
  for (int64_t at = 0; at < bytes; at += piece)
    memcpy(destination + at, source->data + (source->is_splat ? 0 : at), (size_t)piece);
}

// Gives copies that outlive the frame, or none.
static bool export_tensors(const Frame *frame, const MlirValue *values, int count, Buffer *copies) {
  for (int i = 0; i < count; i++) {
    const Buffer *source = tensor_of(frame, values[i]);
    if (source)
      copies[i] = (Buffer){
          .name = "a tensor", .shape = source->shape, .element_bytes = source->element_bytes};
    if (!source || !buffer_allocate(&copies[i], false, mlirValueGetLocation(values[i]))) {
      while (i-- > 0)
        free(copies[i].data);
      return false;
    }
    copy_elements(source, copies[i].data);
  }
  return true;
}

static bool run_op(Frame *frame, MlirOperation op);

// Runs all but a terminator, and frees each tensor after its last use.
static bool run_block(Frame *frame, MlirBlock block) {
  Map last_users = {0};
  FOR_EACH_OP (op, block) {
    ValueList used = op_captures(&frame->arena, op);
    for (int i = 0; i < used.count; i++)

      map_put(&frame->arena, &last_users, used.items[i].ptr, op.ptr);
  }
  FOR_EACH_OP (op, block) {
    if (op_same(op, mlirBlockGetTerminator(block)))
      break;
    if (!run_op(frame, op))
      return false;
    ValueList used = op_captures(&frame->arena, op);
    for (int i = 0; i < used.count; i++) {
      Buffer *buffer = map_get(&frame->owned, used.items[i].ptr);
      if (buffer && map_get(&last_users, used.items[i].ptr) == op.ptr) {
        free(buffer->data);
        buffer->data = NULL;
      }
    }
  }
  return true;
}

// Consumes the frame, and gives what the body of `op` ends with.
static bool run_body(Frame *frame, MlirOperation op, Buffer *results) {
  ValueList given = op_operands(&frame->arena, op_terminator(op));
  bool succeeded =
      run_block(frame, op_body(op)) && export_tensors(frame, given.items, given.count, results);
  frame_free(frame);
  return succeeded;
}

static bool run_compute(Frame *frame, MlirOperation compute) {
  Arena arena = {0};
  StepList steps = {0};
  Translator t = {.arena = &arena, .interpreter = frame->interpreter, .steps = &steps};
  for (const Frame *at = frame; at; at = at->outer)
    if (at->counter.ptr)
      bind_register(&t, at->counter, constant_register(&t, (Lane)at->step));
  ValueList inputs = interp_inputs(&arena, compute);
  for (int i = 0; !t.failed && i < inputs.count + op_result_count(compute); i++) {
    MlirValue value = i < inputs.count ? inputs.items[i] : op_result(compute, i - inputs.count);
    Buffer *buffer = i < inputs.count ? tensor_of(frame, value) : create_tensor(frame, value);
    map_put(&arena, &t.buffers, value.ptr, buffer);
    t.failed = !buffer;
  }
  if (!t.failed)
    translate_compute(&t, compute);
  bool succeeded = !t.failed && run_steps(steps);
  arena_free(&arena);
  return succeeded;
}

static bool run_operator(Frame *frame, MlirOperation op, Buffer *results) {
  Frame inner = frame_within(frame);
  MlirBlock stages = mlirBlockCreate(0, NULL, NULL);
  Builder b = builder_new(&inner.arena, op_context(op));
  b = builder_at_end(&b, stages);
  Lowering lowering = {.b = &b};
  ValueList inputs = op_captures(&inner.arena, op), values = {0};
  bool succeeded = true;
  for (int i = 0; succeeded && i < inputs.count; i++) {
    MlirValue operand = inputs.items[i];
    MlirValue stored =
        mlirBlockAddArgument(stages, storage_type(value_type(operand)), op_location(op));
    value_map_put(&inner.arena, &lowering.storage, operand, stored);
    const Buffer *buffer = tensor_of(frame, operand);
    if (buffer)
      bind_tensor(&inner, stored, *buffer, false);
    succeeded = buffer != NULL;
  }
  succeeded = succeeded && lower_operator_or_scan(&lowering, op);
  for (int i = 0; succeeded && i < op_result_count(op); i++)
    VEC_PUSH(&inner.arena, &values, value_map_get(&lowering.storage, op_result(op, i)));
  // This last use keeps the results.
  IR_OP(&b, "te.next", OPERAND_LIST(values));
  succeeded = succeeded && run_block(&inner, stages) &&
              export_tensors(&inner, values.items, values.count, results);
  mlirBlockDestroy(stages);
  frame_free(&inner);
  return succeeded;
}

// Each step reads the states from the rows that the step before it wrote.
static bool run_scan(Frame *frame, MlirOperation scan) {
  int count = op_result_count(scan);
  Buffer *states = ARENA_NEW(&frame->arena, Buffer, count);
  Buffer *next = ARENA_NEW(&frame->arena, Buffer, count);
  for (int i = 0; i < count; i++) {
    const Buffer *initial = tensor_of(frame, op_operand(scan, i));
    if (!initial || !create_tensor(frame, op_result(scan, i)))
      return false;
    states[i] = *initial;
  }
  int64_t steps = op_extents(&frame->arena, scan).items[0];
  for (int64_t step = 0; step < steps; step++) {
    Frame inner = frame_within(frame);
    inner.counter = op_argument(scan, 0);
    inner.step = step;
    for (int i = 0; i < count; i++)
      bind_tensor(&inner, op_argument(scan, 1 + i), states[i], false);
    if (!run_body(&inner, scan, next))
      return false;
    for (int i = 0; i < count; i++) {
      states[i].data = tensor_of(frame, op_result(scan, i))->data + (step * buffer_bytes(&next[i]));
      states[i].is_splat = false;
      copy_elements(&next[i], states[i].data);
      free(next[i].data);
    }
  }
  return true;
}

static bool run_bulk(Frame *frame, MlirOperation op) {
  int count = bulk_input_count(op);
  Buffer **buffers = ARENA_NEW(&frame->arena, Buffer *, count + 1);
  for (int i = 0; i <= count; i++) {
    buffers[i] =
        i < count ? tensor_of(frame, op_operand(op, i)) : create_tensor(frame, bulk_output(op));
    if (!buffers[i])
      return false;
  }
  return buffers_run_bulk(op, buffers);
}

static bool run_call(Frame *frame, MlirOperation call, Buffer *results) {
  MlirOperation callee = find_callee(frame->interpreter, call, "callee");
  if (!callee.ptr)
    return false;
  Buffer *arguments = ARENA_NEW(&frame->arena, Buffer, op_operand_count(call));
  for (int i = 0; i < op_operand_count(call); i++) {
    const Buffer *argument = tensor_of(frame, op_operand(call, i));
    if (!argument)
      return false;
    arguments[i] = *argument;
  }
  return run_on_tensors(frame->interpreter, callee, arguments, results);
}

static bool run_op(Frame *frame, MlirOperation op) {
  if (op_is(op, "te.compute"))
    return run_compute(frame, op);
  if (op_is(op, "te.scan"))
    return run_scan(frame, op);
  if (op_is_bulk(op))
    return run_bulk(frame, op);
  if (op_is(op, "arith.constant") || op_is(op, "affine.apply"))
    return !mlirTypeIsAShaped(value_type(op_result(op, 0))) ||
           buffer_of_constant(&frame->arena, op_attribute(op, "value"), op_location(op),
                              bind_tensor(frame, op_result(op, 0), (Buffer){0}, false));
  Buffer *results = ARENA_NEW(&frame->arena, Buffer, op_result_count(op));
  Frame inner = frame_within(frame);
  bool succeeded = op_is(op, "func.call")                 ? run_call(frame, op, results)
                   : op_is_group(op)                      ? run_body(&inner, op, results)
                   : graph_op(op) || op_is_graph_scan(op) ? run_operator(frame, op, results)
                                                          : op_error(op, REFERENCE_CANNOT_RUN);
  for (int i = 0; succeeded && i < op_result_count(op); i++)
    bind_tensor(frame, op_result(op, i), results[i], true);
  return succeeded;
}

bool run_on_tensors(Interpreter *interpreter, MlirOperation function, const Buffer *arguments,
                    Buffer *results) {
  Frame frame = {.interpreter = interpreter};
  for (int i = 0; i < op_argument_count(function); i++)
    bind_tensor(&frame, op_argument(function, i), arguments[i], false);
  interpreter->depth++;
  bool succeeded = run_body(&frame, function, results);
  interpreter->depth--;
  return succeeded;
}
