// --loop-outline-kernels separates host programs from kernels. Afterwards a public function holds
// only buffers and launches, and what it launches holds no launch.
//
//   func.func @main(%x, %y) {          func.func private @main_kernel(%x, %y) { loop.for ... }
//     loop.for ...                ->   func.func @main(%x, %y) {
//   }                                    loop.launch @main_kernel(%x, %y) on cpu }
#include "analysis/requests.h"
#include "dialects/loop/marks.h"
#include "dialects/npu/npu.h"
#include "dialects/te/bulk.h"
#include "ir/arith.h"
#include "ir/function.h"
#include "passes/passes.h"
#include "support/input_limits.h"

#include <string.h>

typedef struct {
  Builder b;
  Map symbols, names;
  Map flattened; // function -> itself, once it launches only kernels
  Map launchers; // function -> itself, if it holds a launch
  int64_t inlined_ops;
} Outliner;

static bool is_known_op(MlirOperation op) {
  return op_in_dialect(op, "loop") || op_in_dialect(op, "npu") || op_is(op, "func.return") ||
         op_is_scalar_arithmetic(op) || op_in_dialect(op, "vector") ||
         op_is(op, "arith.constant") || bridge_op_is_elementwise(op);
}

static bool check_function(Arena *arena, MlirOperation function) {
  if (mlirBlockGetNextInRegion(op_body(function)).ptr)
    return op_error(function, "must have one block");
  for (int i = 0; i < op_argument_count(function); i++)
    if (!verify_shaped_type(function, arena, "argument", value_type(op_argument(function, i)),
                            true))
      return false;
  OpList ops = op_collect(arena, function, NULL);
  for (int i = 0; i < ops.count; i++)
    if (!is_known_op(ops.items[i]) || (op_result_count(ops.items[i]) && !op_def(ops.items[i]) &&
                                       mlirTypeIsAMemRef(value_type(op_result(ops.items[i], 0)))))
      return op_error(ops.items[i], "cannot be compiled; a function on buffers may hold loop ops "
                                    "and arithmetic");
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    const char *problem = op_is(op, "loop.alloc") && alloc_has_requests(op)
                              ? aligned_buffer_problem(arena, op, alloc_alignments(arena, op))
                              : NULL;
    if (problem)
      return op_error(op, "cannot change its shape: %s", problem);
  }
  for (int i = 0; i < ops.count; i++)
    if (op_is(ops.items[i], "loop.for") && !verify_marked_loop(ops.items[i]))
      return false;
  return true;
}

static bool check_launch(Arena *arena, MlirOperation launch, MlirOperation kernel) {
  const char *name = op_string(launch, "kernel");
  if (!op_is(kernel, "func.func") || !op_body(kernel).ptr || !function_is_on_buffers(kernel))
    return op_error(launch, "names @%s, which is no function on buffers", name);
  if (op_operand_count(launch) != op_argument_count(kernel))
    return op_error(launch, "has %d arguments, but @%s takes %d", op_operand_count(launch), name,
                    op_argument_count(kernel));
  if (function_is_stream(kernel) && strcmp(op_string(launch, "device"), "npu") != 0)
    return op_error(launch, "must be on npu, since @%s is a stream", name);
  ValueList buffers = op_operands(arena, launch);
  for (int i = 0; i < buffers.count; i++) {
    MlirType expected = value_type(op_argument(kernel, i));
    if (!mlirTypeEqual(value_type(buffers.items[i]), expected))
      return op_error(launch, "argument %d must be %s", i, type_text(arena, expected));
    if (op_is(value_owner(buffers.items[i]), "loop.view"))
      return op_error(launch, "argument %d must be a whole buffer, not a view", i);
    if (!argument_is_output(kernel, i))
      continue;
    if (!buffer_is_writable(buffers.items[i]))
      return op_error(launch, "@%s writes argument %d, which is read-only here", name, i);
    for (int k = 0; k < buffers.count; k++)
      if (k != i && value_same(buffers.items[k], buffers.items[i]))
        return op_error(launch, "@%s writes argument %d, which is also its argument %d", name, i,
                        k);
  }
  return true;
}

static bool inline_launch(Outliner *o, MlirOperation launch, MlirOperation callee) {
  Builder b = builder_before(&o->b, launch);
  Map values = {0};
  for (int i = 0; i < op_operand_count(launch); i++)
    value_map_put(b.arena, &values, op_argument(callee, i), op_operand(launch, i));
  FOR_EACH_OP (op, op_body(callee)) {
    if (++o->inlined_ops > MOST_INLINED_OPS)
      return op_error(launch, "expands to more than %d ops", MOST_INLINED_OPS);
    if (!op_is(op, "func.return"))
      ir_clone(&b, op, &values);
  }
  mlirOperationDestroy(launch);
  return true;
}

static bool flatten_launches(Outliner *o, MlirOperation function, int depth) {
  if (map_get(&o->flattened, function.ptr))
    return true;
  FOR_EACH_OP (op, op_body(function)) {
    if (!op_is(op, "loop.launch"))
      continue;
    map_put(o->b.arena, &o->launchers, function.ptr, function.ptr);
    MlirOperation callee = symbols_find(&o->symbols, op_string(op, "kernel"));
    if (depth == DEEPEST_CALL)
      return op_error(op, "is recursive, or nested more than %d deep", DEEPEST_CALL);
    if (!check_launch(o->b.arena, op, callee) || !flatten_launches(o, callee, depth + 1))
      return false;
    if ((map_get(&o->launchers, callee.ptr) || function_is_public(callee)) &&
        !inline_launch(o, op, callee))
      return false;
  }
  map_put(o->b.arena, &o->flattened, function.ptr, function.ptr);
  return true;
}

static bool only_reads(MlirOperation user, MlirValue buffer) {
  return op_is(user, "loop.load") || (op_is_bulk(user) && !value_same(bulk_output(user), buffer));
}

static bool is_written_in(Arena *arena, MlirValue buffer, MlirOperation kernel) {
  OpList users = value_users(arena, buffer);
  for (int i = 0; i < users.count; i++)
    if (!only_reads(users.items[i], buffer) && op_is_within(users.items[i], kernel))
      return buffer_is_writable(buffer);
  return false;
}

// Moves the ops into a new kernel, and launches that before `next`.
static bool outline(Outliner *o, MlirOperation entry, OpList ops, MlirOperation next) {
  Builder b = builder_before(&o->b, entry);
  const char *name =
      unique_name(b.arena, &o->names, arena_printf(b.arena, "%s_kernel", function_name(entry)));
  MlirOperation kernel = ir_function(&b, name, (TypeList){0}, false);
  op_set_attribute(kernel, SCHEDULED_ATTRIBUTE, op_attribute(entry, SCHEDULED_ATTRIBUTE));
  op_set_attribute(kernel, DEVICE_ATTRIBUTE, op_attribute(entry, DEVICE_ATTRIBUTE));
  Builder body = builder_at_end(&b, op_body(kernel));
  Builder host = builder_before(&b, next);
  host.location = op_location(ops.items[0]);
  for (int i = 0; i < ops.count; i++) {
    ir_move(&body, ops.items[i]);
    host.location = location_fuse(host.location, op_location(ops.items[i]));
  }
  ir_return(&body, (ValueList){0});

  ValueList captures = op_captures(b.arena, kernel), arguments = {0};
  Builder start = builder_at_start(&b, op_body(kernel));
  Map values = {0};
  for (int i = 0; i < captures.count; i++) {
    MlirValue value = captures.items[i];
    MlirOperation owner = value_owner(value);
    if (op_is(owner, "arith.constant")) {
      ir_clone(&start, owner, &values);
    } else if (op_is(owner, "loop.alloc") && alloc_has_requests(owner)) {
      // Its type will change, so it must be no argument.
      ir_move(&start, owner);
    } else if (mlirTypeIsAMemRef(value_type(value)) && !op_is(owner, "loop.view")) {
      bool is_output = is_written_in(b.arena, value, kernel);
      value_map_put(b.arena, &values, value,
                    kernel_add_argument(b.arena, kernel, value_type(value), is_output));
      VEC_PUSH(b.arena, &arguments, value);
    } else {
      return op_error(owner, "gives a value that is used after a launch; only buffers can be");
    }
  }
  op_remap_operands(kernel, &values);
  MlirOperation launch = loop_launch(&host, name, arguments);
  if (op_collect(b.arena, kernel, "loop.grid").count)
    op_set_attribute(kernel, DEVICE_ATTRIBUTE, string_attribute(b.context, "gpu"));
  if (op_string(kernel, DEVICE_ATTRIBUTE))
    op_set_attribute(launch, "device", op_attribute(kernel, DEVICE_ATTRIBUTE));
  return true;
}

static bool outline_entry(Outliner *o, MlirOperation entry) {
  OpList pending = {0};
  FOR_EACH_OP (op, op_body(entry)) {
    if (op_is(op, "loop.launch") || op_is(op, "func.return")) {
      if (pending.count && !outline(o, entry, pending, op))
        return false;
      pending.count = 0;
    } else if (!op_is(op, "loop.alloc") && !op_is(op, "loop.constant") &&
               !op_is(op, "arith.constant")) {
      VEC_PUSH(o->b.arena, &pending, op);
    }
  }
  op_erase_dead_code(entry);
  op_set_attribute(entry, SCHEDULED_ATTRIBUTE, NO_ATTRIBUTE);
  op_set_attribute(entry, DEVICE_ATTRIBUTE, NO_ATTRIBUTE);
  return true;
}

// A stream that is an entry point becomes one that launches it.
static void outline_stream(Outliner *o, MlirOperation entry) {
  Builder b = builder_before(&o->b, entry);
  const char *name =
      unique_name(b.arena, &o->names, arena_printf(b.arena, "%s_stream", function_name(entry)));
  MlirOperation stream = ir_clone(&b, entry, NULL);
  op_set_attribute(stream, "sym_name", string_attribute(b.context, name));
  op_set_attribute(stream, "sym_visibility", string_attribute(b.context, "private"));
  map_put_string(b.arena, &o->symbols, name, stream.ptr);
  OpList ops = op_collect(b.arena, entry, NULL);
  for (int i = ops.count - 2; i >= 0; i--)
    mlirOperationDestroy(ops.items[i]);
  op_set_attribute(entry, STREAM_ATTRIBUTE, NO_ATTRIBUTE);
  ValueList arguments = {0};
  for (int i = 0; i < op_argument_count(entry); i++)
    VEC_PUSH(b.arena, &arguments, op_argument(entry, i));
  b = builder_at_start(&b, op_body(entry));
  op_set_attribute(loop_launch(&b, name, arguments), "device", string_attribute(b.context, "npu"));
}

static bool run(PassRun *run) {
  Outliner o = {.b = run->builder,
                .symbols = module_symbols(run->arena, run->module),
                .names = module_symbols(run->arena, run->module)};
  OpList all = module_functions(run->arena, run->module), functions = {0};
  for (int i = 0; i < all.count; i++)
    if (function_is_on_buffers(all.items[i]))
      VEC_PUSH(run->arena, &functions, all.items[i]);
  for (int i = 0; i < functions.count; i++)
    if (!check_function(run->arena, functions.items[i]))
      return false;
  for (int i = 0; i < functions.count; i++)
    if (function_is_stream(functions.items[i]) && function_is_public(functions.items[i]))
      outline_stream(&o, functions.items[i]);
  for (int i = 0; i < functions.count; i++)
    if (!flatten_launches(&o, functions.items[i], 0))
      return false;
  for (int i = 0; i < functions.count; i++) {
    MlirOperation function = functions.items[i];
    if (function_is_public(function)) {
      if (!outline_entry(&o, function))
        return false;
    } else if (map_get(&o.launchers, function.ptr)) {
      mlirOperationDestroy(function);
    }
  }
  return true;
}

const PassDef outline_kernels_pass = {
    .name = "loop-outline-kernels",
    .summary = "Checks launches, inlines nested ones, and moves an entry point's own loops into "
               "kernels.",
    .run = run,
};
