// --convert-loop-to-scf leaves only upstream's dialects. Each kernel gets the artifact's calling
// convention, and each outermost parallel loop becomes a task that the runtime's threads share.
//
//   func.func private @k(%A: memref<8xf32>) {      func.func @k(%host: !llvm.ptr, %args: !llvm.ptr)
//     loop.for %i < 8 parallel {...}          ->   func.func private @k.task(%closure, %begin, ...)
//   }                                                ... scf.for %i = %begin to %end ...
#include "passes/convert/loop_to_scf.h"

#include "dialects/npu/npu.h"
#include "ir/function.h"
#include "passes/convert/cuda_abi.h"
#include "passes/convert/inline_intrinsic.h"
#include "passes/convert/kernel_abi.h"
#include "passes/loop/index_code.h"
#include "passes/loop/repeatable.h"
#include "passes/module_target.h"
#include "passes/passes.h"

#include <string.h>

// One function that is being filled. A buffer is a pointer in it, and a view is a memref.
typedef struct Frame Frame;
struct Frame {
  MlirOperation function;
  Map *symbols;
  Map values;
  MlirValue host;    // of a kernel
  MlirValue scratch; // of a task
  ValueList
      captures; // of a task: the old values from outside its loop, one for each added argument
  IndexCode code;
  bool is_on_gpu; // where 64-bit arithmetic takes twice the instructions and registers
};

static bool convert_block(Frame *frame, Builder *b, MlirBlock block);
static bool convert_op(Frame *frame, Builder *b, MlirOperation op);

static MlirValue lookup(Builder *b, MlirValue old, void *data) {
  Frame *frame = data;
  if (map_get(&frame->values, old.ptr))
    return value_map_get(&frame->values, old);
  if (op_is_repeatable(value_definition(old))) {
    // The task's loop is its last op so far.
    MlirOperation loop =
        op_ancestor_in(mlirBlockGetParentOperation(b->block), op_body(frame->function));
    Builder outside = loop.ptr ? builder_before(b, loop) : *b;
    convert_op(frame, &outside, value_definition(old));
  } else {
    MlirType type = mlirTypeIsAMemRef(value_type(old)) ? pointer_type(b->context) : value_type(old);
    value_map_put(b->arena, &frame->values, old, function_add_argument(frame->function, type));
    VEC_PUSH(b->arena, &frame->captures, old);
  }
  return value_map_get(&frame->values, old);
}

static MlirType narrow_type(const Builder *b) { return mlirIntegerTypeGet(b->context, 32); }

static MlirValue lookup_narrow(Builder *b, MlirValue old, void *frame) {
  return ir_convert(b, "arith.index_cast", lookup(b, old, frame), narrow_type(b));
}

static MlirValue widen(Builder *b, MlirValue narrow, bool may_be_negative) {
  return ir_convert(b, may_be_negative ? "arith.index_cast" : "arith.index_castui", narrow,
                    mlirIndexTypeGet(b->context));
}

static MlirValue convert_index(Frame *frame, Builder *b, Index index) {
  Index terms = {index.terms, index.count, 0};
  if (!frame->is_on_gpu || !terms.count || !index_is_narrow(terms))
    return emit_index(b, &frame->code, index);
  // The constant is added afterwards, so that it can become the displacement of an address.
  MlirValue sum = emit_index(b, &(IndexCode){narrow_type(b), lookup_narrow, frame}, terms);
  sum = widen(b, sum, index_range(terms).low < 0);
  return index.constant ? ir_add(b, sum, ir_index(b, index.constant)) : sum;
}

// Lets a GPU move up to 16 bytes at once, also for neighbouring scalars.
static void state_alignment(const Frame *frame, MlirOperation access, MlirValue view,
                            Index position) {
  if (!frame->is_on_gpu)
    return;
  int64_t bytes = element_bytes(element_of(value_type(view)));
  int64_t alignment = bytes * index_alignment(position, CUDA_ALIGNMENT / bytes);
  op_set_attribute(access, "alignment", int_attribute(op_context(access), alignment));
}

static void open_frame(Frame *frame, Builder *b, const char *name, TypeList fixed) {
  const char *body = unique_name(b->arena, frame->symbols, arena_printf(b->arena, "%s.body", name));
  frame->function = abi_body_function(b, body, fixed);
  frame->code = (IndexCode){mlirIndexTypeGet(b->context), lookup, frame};
}

static bool convert_counted_loop(Frame *frame, Builder *b, MlirOperation loop, MlirValue begin,
                                 MlirValue end) {
  MlirValue step = ir_integer(b, value_type(end), 1);
  MlirOperation counted = IR_OP(b, "scf.for", OPERANDS(begin, end, step), .regions = 1);
  MlirValue counter = mlirBlockAddArgument(op_body(counted), value_type(step), b->location);
  Builder inside = builder_at_end(b, op_body(counted));
  value_map_put(b->arena, &frame->values, loop_variable(loop),
                mlirTypeIsAIndex(value_type(step)) ? counter : widen(&inside, counter, false));
  bool converted = convert_block(frame, &inside, op_body(loop));
  IR_OP(&inside, "scf.yield", .regions = 0);
  return converted;
}

static MlirValue stack_memory(const Frame *frame, const Builder *b, int64_t bytes) {
  Builder entry = builder_at_start(b, op_body(frame->function));
  return abi_stack_memory(&entry, bytes);
}

static bool convert_parallel_loop(Frame *kernel, Builder *b, MlirOperation loop) {
  Builder top = builder_before(b, kernel->function);
  const char *name = unique_name(
      b->arena, kernel->symbols,
      arena_printf(b->arena, "%s.task", function_name(op_enclosing(loop, "func.func"))));
  MlirType index = mlirIndexTypeGet(b->context);
  Frame task = {.symbols = kernel->symbols};
  open_frame(&task, &top, name,
             (TypeList){(MlirType[]){index, index, pointer_type(b->context)}, 3, 3});
  task.scratch = op_argument(task.function, 2);
  Builder inside = builder_at_end(b, op_body(task.function));
  bool converted = convert_counted_loop(&task, &inside, loop, op_argument(task.function, 0),
                                        op_argument(task.function, 1));
  ir_return(&inside, (ValueList){0});

  ValueList captures = {0};
  for (int i = 0; i < task.captures.count; i++) {
    if (mlirTypeIsAVector(value_type(task.captures.items[i])))
      return op_error(loop, "is parallel, and cannot use a vector that was loaded outside it");
    VEC_PUSH(b->arena, &captures, lookup(b, task.captures.items[i], kernel));
  }
  MlirValue closure = stack_memory(kernel, b, (int64_t)captures.count * ABI_SLOT_BYTES);
  abi_parallel_for(b, kernel->host, abi_task_function(&top, name, task.function), closure, captures,
                   loop_extent(loop));
  return converted;
}

static bool convert_loop(Frame *frame, Builder *b, MlirOperation loop) {
  if (loop_kind(loop) == LOOP_PARALLEL && frame->host.ptr)
    return convert_parallel_loop(frame, b, loop);
  MlirType type =
      frame->is_on_gpu && loop_extent(loop) <= INT32_MAX ? narrow_type(b) : frame->code.type;
  MlirValue begin = ir_integer(b, type, 0);
  return convert_counted_loop(frame, b, loop, begin, ir_integer(b, type, loop_extent(loop)));
}

static bool convert_grid(Frame *frame, Builder *b, MlirOperation grid) {
  for (int axis = 0; axis < GRID_AXES; axis++)
    value_map_put(b->arena, &frame->values, op_argument(grid, axis),
                  widen(b, cuda_grid_position(b, (GridAxis)axis), false));
  return convert_block(frame, b, op_body(grid));
}

static MlirValue convert_guard(Frame *frame, Builder *b, IndexList guard) {
  IndexCode narrow = {narrow_type(b), lookup_narrow, frame};
  MlirValue all = NO_VALUE;
  for (int i = 0; i < guard.count; i++) {
    bool is_narrow = frame->is_on_gpu && index_is_narrow(guard.items[i]);
    all = emit_conditions(b, is_narrow ? &narrow : &frame->code, (IndexList){guard.items + i, 1, 1},
                          all);
  }
  return all.ptr ? all : ir_integer(b, mlirIntegerTypeGet(b->context, 1), 1);
}

static bool convert_if(Frame *frame, Builder *b, MlirOperation old) {
  MlirValue condition = convert_guard(frame, b, access_of(b->indices, old).guard);
  MlirOperation branch = IR_OP(b, "scf.if", OPERANDS(condition), .regions = 2);
  bool converted = true;
  for (int i = 0; i < 2; i++) {
    Builder inside = builder_at_end(b, op_block(branch, i));
    converted = converted && convert_block(frame, &inside, op_block(old, i));
    IR_OP(&inside, "scf.yield", .regions = 0);
  }
  return converted;
}

static MlirValue convert_load(Frame *frame, Builder *b, MlirOperation load) {
  Access access = access_of(b->indices, load);
  MlirValue memref = lookup(b, accessed_buffer(load), frame);
  MlirValue position = convert_index(frame, b, access.indices.items[0]);
  MlirType type = value_type(op_result(load, 0));
  if (!access.guard.count) {
    MlirOperation plain = IR_OP(b, "memref.load", OPERANDS(memref, position), RESULT(type));
    state_alignment(frame, plain, memref, access.indices.items[0]);
    return op_result(plain, 0);
  }
  MlirValue fallback = lookup(b, read_fallback(load), frame);
  MlirValue condition = convert_guard(frame, b, access.guard);
  MlirOperation branch = IR_OP(b, "scf.if", OPERANDS(condition), RESULT(type), .regions = 2);
  Builder then = builder_at_end(b, op_block(branch, 0));
  MlirValue loaded = IR_VALUE(&then, "memref.load", OPERANDS(memref, position), RESULT(type));
  IR_OP(&then, "scf.yield", OPERANDS(loaded));
  Builder otherwise = builder_at_end(b, op_block(branch, 1));
  IR_OP(&otherwise, "scf.yield", OPERANDS(fallback));
  return op_result(branch, 0);
}

static void convert_store(Frame *frame, Builder *b, MlirOperation store) {
  MlirValue value = lookup(b, op_operand(store, 1), frame);
  MlirValue memref = lookup(b, accessed_buffer(store), frame);
  Index index = access_of(b->indices, store).indices.items[0];
  MlirValue position = convert_index(frame, b, index);
  state_alignment(frame, IR_OP(b, "memref.store", OPERANDS(value, memref, position)), memref,
                  index);
}

static void convert_prefetch(Frame *frame, Builder *b, MlirOperation prefetch) {
  enum { INTO_EVERY_CACHE = 3 };
  MlirValue memref = lookup(b, accessed_buffer(prefetch), frame);
  MlirValue position =
      emit_index(b, &frame->code, access_of(b->indices, prefetch).indices.items[0]);
  IR_OP(b, "memref.prefetch", OPERANDS(memref, position),
        ATTRIBUTES({"isWrite", mlirBoolAttrGet(b->context, false)},
                   {"localityHint",
                    mlirIntegerAttrGet(mlirIntegerTypeGet(b->context, 32), INTO_EVERY_CACHE)},
                   {"isDataCache", mlirBoolAttrGet(b->context, true)}));
}

// Null when the buffer has no place that this function can reach.
static MlirValue convert_alloc(Frame *frame, Builder *b, MlirOperation alloc) {
  const char *space = op_string(alloc, "space");
  int64_t bytes = shaped_type_bytes(value_type(op_result(alloc, 0)));
  if (frame->is_on_gpu && buffer_is_shared(op_result(alloc, 0))) {
    int64_t offset = op_int(alloc, "offset", -1);
    return offset >= 0 && offset % CUDA_ALIGNMENT == 0
               ? cuda_shared_memory(b, op_parent(frame->function), offset)
               : NO_VALUE;
  }
  if ((frame->is_on_gpu || (space && strcmp(space, SPACE_STACK) == 0)) && bytes <= INT32_MAX)
    return stack_memory(frame, b, bytes);
  if (space && strcmp(space, SPACE_SCRATCH) == 0 && frame->scratch.ptr)
    return abi_offset(b, frame->scratch, op_int(alloc, "offset", 0));
  return NO_VALUE;
}

static bool is_view(MlirValue buffer) { return op_is(value_owner(buffer), "loop.view"); }

static bool convert_invoke(Frame *frame, Builder *b, MlirOperation invoke) {
  ValueList pointers = {0}, values = {0};
  for (int i = 0; i < access_leading_operands(invoke); i++) {
    MlirValue buffer = op_operand(invoke, i);
    while (is_view(buffer))
      buffer = op_operand(value_owner(buffer), 0);
    VEC_PUSH(b->arena, &pointers, lookup(b, buffer, frame));
  }
  IndexList indices = access_of(b->indices, invoke).indices;
  for (int i = 0; i < indices.count; i++)
    VEC_PUSH(b->arena, &values, convert_index(frame, b, indices.items[i]));
  return inline_intrinsic(b, invoke, pointers, values, frame->is_on_gpu);
}

// A GPU has no masks: it would move each lane on its own, also where one test serves for all.
static bool has_uniform_mask(MlirOperation op) {
  if (!op_is(op, "vector.maskedload") && !op_is(op, "vector.maskedstore"))
    return false;
  MlirOperation mask = value_definition(op_operand(op, 2));
  return op_is(mask, "vector.broadcast") && !mlirTypeIsAVector(value_type(op_operand(mask, 0)));
}

static void convert_to_branch(Frame *frame, Builder *b, MlirOperation masked) {
  MlirValue memref = lookup(b, op_operand(masked, 0), frame);
  MlirValue position = lookup(b, op_operand(masked, 1), frame);
  MlirValue condition = lookup(b, op_operand(value_definition(op_operand(masked, 2)), 0), frame);
  MlirValue data = lookup(b, op_operand(masked, 3), frame); // to store, or the fallback
  MlirType type = value_type(data);
  int loads = op_result_count(masked);
  MlirOperation branch = IR_OP(b, "scf.if", OPERANDS(condition), .results = &type,
                               .result_count = loads, .regions = 2);
  Builder then = builder_at_end(b, op_block(branch, 0));
  MlirOperation access = loads
                             ? IR_OP(&then, "vector.load", OPERANDS(memref, position), RESULT(type))
                             : IR_OP(&then, "vector.store", OPERANDS(data, memref, position));
  state_alignment(frame, access, memref, index_of_value(b->indices, op_operand(masked, 1)));
  MlirValue loaded = loads ? op_result(access, 0) : NO_VALUE;
  IR_OP(&then, "scf.yield", .operands = &loaded, .operand_count = loads);
  Builder otherwise = builder_at_end(b, op_block(branch, 1));
  IR_OP(&otherwise, "scf.yield", .operands = &data, .operand_count = loads);
  if (loads)
    value_map_put(b->arena, &frame->values, op_result(masked, 0), op_result(branch, 0));
}

static bool convert_upstream_op(Frame *frame, Builder *b, MlirOperation op) {
  for (int i = 0; i < op_operand_count(op); i++) {
    if (mlirTypeIsAMemRef(value_type(op_operand(op, i))) && !is_view(op_operand(op, i)))
      return op_error(op, "may use a buffer only through 'loop.view'");
    lookup(b, op_operand(op, i), frame);
  }
  if (frame->is_on_gpu && has_uniform_mask(op)) {
    convert_to_branch(frame, b, op);
    return true;
  }
  MlirOperation copy = ir_clone(b, op, &frame->values);
  int view = op_is(op, "vector.store");
  if (view || op_is(op, "vector.load"))
    state_alignment(frame, copy, op_operand(op, view),
                    index_of_value(b->indices, op_operand(op, view + 1)));
  return true;
}

static bool convert_op(Frame *frame, Builder *b, MlirOperation op) {
  b->location = op_location(op);
  if (op_is(op, "loop.for"))
    return convert_loop(frame, b, op);
  if (op_is(op, "loop.if"))
    return convert_if(frame, b, op);
  if (op_is(op, "loop.invoke"))
    return convert_invoke(frame, b, op);
  if (op_is(op, "loop.grid") && frame->is_on_gpu)
    return convert_grid(frame, b, op);
  if (op_is(op, "loop.barrier") && frame->is_on_gpu) {
    cuda_barrier(b);
    return true;
  }
  if (op_is(op, "loop.store") && is_view(accessed_buffer(op))) {
    convert_store(frame, b, op);
    return true;
  }
  if (op_is(op, "loop.prefetch") && is_view(accessed_buffer(op))) {
    convert_prefetch(frame, b, op);
    return true;
  }
  MlirValue result = NO_VALUE;
  if (op_is(op, "loop.load") && is_view(accessed_buffer(op)))
    result = convert_load(frame, b, op);
  else if (op_is(op, "loop.shuffle") && frame->is_on_gpu)
    result = cuda_shuffle(b, lookup(b, op_operand(op, 0), frame), op_int(op, "mask", 0));
  else if (op_is(op, "loop.alloc"))
    result = convert_alloc(frame, b, op);
  else if (op_is(op, "loop.view") && is_view(op_operand(op, 0)))
    result = lookup(b, op_operand(op, 0), frame);
  else if (op_is(op, "loop.view"))
    result = abi_memref(b, lookup(b, op_operand(op, 0), frame), value_type(op_result(op, 0)));
  else if (op_is(op, "affine.apply") && op_is_scalar_arithmetic(op))
    result = convert_index(frame, b, index_of_value(b->indices, op_result(op, 0)));
  else if (op_is(op, "loop.grid") && !module_is_for_gpu(op_enclosing(op, "builtin.module")))
    return op_error(op, "runs only on a GPU; give a GPU target, such as --target opencl");
  else if (!op_def(op) && !mlirOperationGetNumRegions(op))
    return convert_upstream_op(frame, b, op);
  if (!result.ptr)
    return op_error(op, "is not ready for this conversion; --convert-loop-to-llvm runs the passes "
                        "that must come first");
  value_map_put(b->arena, &frame->values, op_result(op, 0), result);
  return true;
}

static bool convert_block(Frame *frame, Builder *b, MlirBlock block) {
  FOR_EACH_OP (op, block)
    if (!convert_op(frame, b, op))
      return false;
  return true;
}

static bool convert_kernel(Builder *builder, MlirOperation kernel, void *data) {
  (void)data;
  if (!function_is_on_buffers(kernel))
    return true;
  // The manifest has put its bytes among the weights.
  if (function_is_stream(kernel)) {
    mlirOperationDestroy(kernel);
    return true;
  }
  if (mlirBlockGetNextInRegion(op_body(kernel)).ptr)
    return op_error(kernel, "must have one block");
  Builder top = builder_before(builder, kernel);
  MlirType pointer = pointer_type(top.context);
  // The helpers' names begin with the kernel's and a dot, so they clash only with each other.
  Map names = {0};
  Frame frame = {.symbols = &names};
  open_frame(&frame, &top, function_name(kernel), (TypeList){&pointer, 1, 1});
  frame.host = op_argument(frame.function, 0);
  for (int i = 0; i < op_argument_count(kernel); i++)
    value_map_put(top.arena, &frame.values, op_argument(kernel, i),
                  function_add_argument(frame.function, pointer));
  Builder b = builder_at_end(&top, op_body(frame.function));
  if (!convert_block(&frame, &b, op_body(kernel)))
    return false;
  abi_kernel_function(&top, function_name(kernel), frame.function);
  mlirOperationDestroy(kernel);
  return true;
}

bool convert_device_function(Builder *b, MlirOperation function, void *unused) {
  (void)unused;
  Builder top = builder_before(b, function);
  Frame frame = {.function = cuda_kernel_function(&top, function), .is_on_gpu = true};
  frame.code = (IndexCode){mlirIndexTypeGet(b->context), lookup, &frame};
  for (int i = 0; i < op_argument_count(function); i++)
    value_map_put(b->arena, &frame.values, op_argument(function, i),
                  op_argument(frame.function, i));
  Builder inside = builder_at_end(b, op_body(frame.function));
  if (!convert_block(&frame, &inside, op_body(function)))
    return false;
  mlirOperationDestroy(function);
  return true;
}

static bool run(PassRun *run) {
  if (!pass_each_function(run, convert_kernel, NULL))
    return false;
  FOR_EACH_OP (op, op_body(run->module))
    if (op_is(op, "te.intrinsic"))
      mlirOperationDestroy(op);
  return true;
}

const PassDef loop_to_scf_pass = {
    .name = "convert-loop-to-scf",
    .summary = "Converts kernels to upstream's dialects, with a task for each parallel loop.",
    .run = run,
};
