// Runs a function on buffers: loops, branches, stores, buffers and launches.
#include "interp/reference/machine.h"

#include "dialects/loop/dispatch.h"
#include "dialects/te/bulk.h"
#include "interp/reference/grid.h"
#include "interp/reference/stream.h"
#include "ir/function.h"
#include "support/integer.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  Translator t;
  char *pool; // the arena of an entry point, or the scratch of a kernel
  BufferList in_arena;
  Step *grid; // the one whose body is being translated
} Kernel;

typedef struct {
  Kernel *caller;
  MlirOperation callee;
  Buffer **arguments;
} Launch;

bool launch_kernel(Interpreter *interpreter, MlirOperation kernel, Buffer *const *arguments,
                   BufferList in_arena) {
  if (!run_on_buffers(interpreter, kernel, arguments))
    return false;
  for (int i = 0; i < op_argument_count(kernel); i++) {
    bool writes_arena = false;
    for (int k = 0; k < in_arena.count; k++)
      writes_arena |= in_arena.items[k] == arguments[i] && argument_is_output(kernel, i);
    for (int k = 0; writes_arena && k < in_arena.count; k++)
      if (in_arena.items[k] != arguments[i])
        buffer_note_overwrite(in_arena.items[k], arguments[i]);
  }
  return true;
}

static bool step_launch(const Step *step) {
  const Launch *launch = step->data;
  return launch_kernel(launch->caller->t.interpreter, launch->callee, launch->arguments,
                       launch->caller->in_arena);
}

static void translate_launch(Kernel *kernel, MlirOperation op) {
  Translator *t = &kernel->t;
  Launch launch = {kernel, find_callee(t->interpreter, op, "kernel"),
                   ARENA_NEW(t->arena, Buffer *, op_operand_count(op))};
  t->failed = !launch.callee.ptr;
  for (int i = 0; i < op_operand_count(op); i++) {
    launch.arguments[i] = map_get(&t->buffers, op_operand(op, i).ptr);
    if (!launch.arguments[i])
      refuse_op(t, op);
  }
  add_step(t, step_launch, op)->data = arena_copy(t->arena, &launch, 1, sizeof launch);
}

static bool step_bulk(const Step *step) {
  return buffers_run_bulk(step->op, (Buffer *const *)step->data);
}

static void translate_bulk(Translator *t, MlirOperation op) {
  Buffer **buffers = ARENA_NEW(t->arena, Buffer *, op_operand_count(op));
  for (int i = 0; i < op_operand_count(op); i++) {
    buffers[i] = map_get(&t->buffers, op_operand(op, i).ptr);
    if (!buffers[i])
      refuse_op(t, op);
  }
  add_step(t, step_bulk, op)->data = (void *)buffers;
}

static Buffer *bind_buffer(Translator *t, MlirValue value, Buffer contents) {
  Buffer *buffer = arena_copy(t->arena, &contents, 1, sizeof contents);
  map_put(t->arena, &t->buffers, value.ptr, buffer);
  return buffer;
}

static void translate_alloc(Kernel *kernel, MlirOperation op) {
  Translator *t = &kernel->t;
  const char *name = op_string(op, "name"), *space = op_string(op, "space");
  if (!name)
    name = location_names(t->arena, op_location(op));
  name = *name ? arena_printf(t->arena, "buffer '%s'", name) : "a buffer";
  Buffer *buffer =
      bind_buffer(t, op_result(op, 0), buffer_of_type(value_type(op_result(op, 0)), name));
  if (kernel->grid) {
    grid_allocate(t, kernel->grid, op, buffer);
    return;
  }
  int64_t offset = op_int(op, "offset", -1);
  if (offset >= 0)
    buffer->data = kernel->pool + offset;
  t->failed = !buffer_allocate(buffer, true, op_location(op));
  VEC_PUSH(t->arena, &t->owned, buffer->written);
  if (offset < 0)
    VEC_PUSH(t->arena, &t->owned, buffer->data);
  else if (space && strcmp(space, SPACE_ARENA) == 0)
    VEC_PUSH(t->arena, &kernel->in_arena, buffer);
  add_step(t, step_alloc, op)->buffer = buffer;
}

static void translate_view(Translator *t, MlirOperation op) {
  const Buffer *whole = map_get(&t->buffers, op_operand(op, 0).ptr);
  if (whole)
    bind_buffer(t, op_result(op, 0), *whole)->shape = value_shape(op_result(op, 0));
  else
    refuse_op(t, op);
}

static void translate_block(Kernel *kernel, MlirBlock block, StepList *steps);

// Null when the module no longer has it.
static MlirOperation dispatched_function(const Translator *t, MlirOperation dispatch) {
  return symbols_find(&t->interpreter->device_symbols, op_string(dispatch, "function"));
}

static void translate_dispatch(Kernel *kernel, MlirOperation op) {
  Translator *t = &kernel->t;
  MlirOperation function = dispatched_function(t, op);
  bool fits = op_is(function, "func.func") && op_body(function).ptr &&
              op_argument_count(function) == op_operand_count(op) &&
              !op_collect(t->arena, function, "loop.dispatch").count;
  for (int i = 0; fits && i < op_operand_count(op); i++) {
    MlirValue given = op_operand(op, i), taken = op_argument(function, i);
    fits = mlirTypeEqual(value_type(given), value_type(taken));
    if (mlirTypeIsAMemRef(value_type(given)))
      map_put(t->arena, &t->buffers, taken.ptr, map_get(&t->buffers, given.ptr));
    else
      bind_register(t, taken, register_of(t, given));
  }
  if (fits)
    translate_block(kernel, op_body(function), t->steps);
  else
    refuse_op(t, op);
}

static void translate_op(Kernel *kernel, MlirOperation op) {
  Translator *t = &kernel->t;
  if (op_is(op, "loop.for") || op_is(op, "loop.scan")) {
    translate_reduction_starts(t, op);
    enter_loop(t, op_argument(op, 0), op_extents(t->arena, op).items[0], 1);
    translate_block(kernel, op_body(op), t->steps);
  } else if (op_is(op, "loop.if")) {
    FormList guard = forms_of_access(t, op, "guard");
    Step *step = add_step(t, step_if, op);
    step->guard = guard;
    translate_block(kernel, op_block(op, 0), &step->body);
    translate_block(kernel, op_block(op, 1), &step->otherwise);
  } else if (op_is(op, "loop.grid")) {
    kernel->grid = grid_begin(t, op);
    translate_block(kernel, op_body(op), &kernel->grid->body);
    grid_end(t, kernel->grid);
    kernel->grid = NULL;
  } else if (kernel->grid && op_is(op, "loop.barrier")) {
    translate_barrier(t, op);
  } else if (kernel->grid && op_is(op, "loop.shuffle")) {
    translate_shuffle(t, kernel->grid, op);
  } else if (op_is(op, "loop.stage")) {
    translate_stage(t, op);
  } else if (op_is_bulk(op)) {
    translate_bulk(t, op);
  } else if (op_is(op, "loop.invoke")) {
    translate_invoke(t, op);
  } else if (op_is(op, "loop.store")) {
    Register value = register_of(t, op_operand(op, 1));
    add_access(t, step_store, op, accessed_buffer(op), forms_of_access(t, op, "indices"), value);
  } else if (op_is(op, "loop.alloc")) {
    translate_alloc(kernel, op);
  } else if (op_is(op, "loop.constant")) {
    t->failed = !buffer_of_constant(t->arena, op_attribute(op, "value"), op_location(op),
                                    bind_buffer(t, op_result(op, 0), (Buffer){0}));
  } else if (op_is(op, "loop.view")) {
    translate_view(t, op);
  } else if (op_is(op, "loop.dispatch")) {
    translate_dispatch(kernel, op);
  } else if (op_is(op, "loop.launch")) {
    translate_launch(kernel, op);
  } else if (!op_is(op, "func.return") && !op_is(op, "loop.prefetch")) {
    translate_formula_op(t, op);
  }
}

static void translate_block(Kernel *kernel, MlirBlock block, StepList *steps) {
  if (!block.ptr)
    return;
  FOR_EACH_OP (op, block) {
    kernel->t.steps = steps;
    if (!kernel->t.failed)
      translate_op(kernel, op);
  }
}

static bool has_vector_code(Arena *arena, MlirOperation function) {
  OpList ops = op_collect(arena, function, NULL);
  for (int i = 0; i < ops.count; i++)
    if (op_in_dialect(ops.items[i], "vector"))
      return true;
  return false;
}

static bool prepare(Kernel *kernel, MlirOperation function) {
  OpList ops = op_collect(kernel->t.arena, function, NULL), functions = {0};
  VEC_PUSH(kernel->t.arena, &functions, function);
  int64_t pool_bytes = 0;
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (op_is(op, "loop.dispatch") && dispatched_function(&kernel->t, op).ptr)
      VEC_PUSH(kernel->t.arena, &functions, dispatched_function(&kernel->t, op));
    int64_t end = 0;
    if (op_is(op, "loop.alloc") && op_int(op, "offset", -1) >= 0 &&
        !checked_add(op_int(op, "offset", 0), shaped_type_bytes(value_type(op_result(op, 0))),
                     &end))
      return op_error(op, "lies beyond any memory");
    pool_bytes = max_i64(pool_bytes, end);
  }
  for (int i = 0; i < functions.count; i++)
    kernel->t.defers_reports |= has_vector_code(kernel->t.arena, functions.items[i]);
  kernel->pool = calloc((size_t)pool_bytes + 1, 1);
  return kernel->pool || op_error(function, "out of memory: its planned buffers take %lld bytes",
                                  (long long)pool_bytes);
}

// A stream takes whole buffers as bytes, and gives whole buffers.
static bool run_as_stream(MlirOperation stream, Buffer *const *arguments) {
  Arena arena = {0};
  int count = op_argument_count(stream);
  char **bytes = ARENA_NEW(&arena, char *, count);
  bool succeeded = true;
  for (int i = 0; succeeded && i < count; i++) {
    const Buffer *buffer = arguments[i];
    bytes[i] = buffer->is_splat ? malloc((size_t)buffer_bytes(buffer) + 1) : buffer->data;
    if (!bytes[i] && buffer->is_splat)
      succeeded = op_error(stream, "out of memory for argument %d", i);
    for (int64_t at = 0; bytes[i] && buffer->is_splat && at < buffer_bytes(buffer); at++)
      bytes[i][at] = buffer->data[at % buffer->element_bytes];
    if (buffer->written && argument_is_output(stream, i))
      memset(buffer->written, 1, (size_t)shape_elements(buffer->shape));
    else if (buffer->written)
      succeeded = succeeded && buffer_check_complete(buffer, stream);
  }
  succeeded = succeeded && run_stream(stream, bytes);
  for (int i = 0; i < count; i++)
    if (arguments[i]->is_splat)
      free(bytes[i]);
  arena_free(&arena);
  return succeeded;
}

bool run_on_buffers(Interpreter *interpreter, MlirOperation function, Buffer *const *arguments) {
  if (is_stream(function))
    return run_as_stream(function, arguments);
  Arena arena = {0};
  Kernel kernel = {.t = {.arena = &arena, .interpreter = interpreter}};
  for (int i = 0; i < op_argument_count(function); i++)
    map_put(&arena, &kernel.t.buffers, op_argument(function, i).ptr, arguments[i]);
  StepList steps = {0};
  interpreter->depth++;
  bool succeeded = prepare(&kernel, function);
  if (succeeded)
    translate_block(&kernel, op_body(function), &steps);
  succeeded = succeeded && !kernel.t.failed && run_steps(steps);
  interpreter->depth--;
  for (int i = 0; i < kernel.t.owned.count; i++)
    free(kernel.t.owned.items[i]);
  free(kernel.pool);
  arena_free(&arena);
  return succeeded;
}
