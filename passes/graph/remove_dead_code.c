// --graph-remove-dead-code removes what no result depends on.
//
//   %a = graph.exp %x
//   %b = graph.neg %x     ->     %b = graph.neg %x
//   return %b                    return %b
#include "dialects/graph/graph.h"
#include "ir/function.h"
#include "passes/passes.h"
#include "passes/te/pinned.h"

static void drop_unused_results(const Builder *builder, MlirOperation group) {
  MlirOperation yield = op_terminator(group);
  ValueList kept = {0}, yielded = {0};
  TypeList types = {0};
  for (int i = 0; i < op_result_count(group); i++) {
    if (!value_is_used(op_result(group, i)))
      continue;
    VEC_PUSH(builder->arena, &kept, op_result(group, i));
    VEC_PUSH(builder->arena, &yielded, op_operand(yield, i));
    VEC_PUSH(builder->arena, &types, value_type(op_result(group, i)));
  }
  mlirOperationSetOperands(yield, yielded.count, yielded.items);
  op_erase_dead_code(group);
  if (kept.count == op_result_count(group))
    return;
  Builder b = builder_before(builder, group);
  MlirOperation smaller = IR_OP(&b, "graph.fused", RESULT_LIST(types), .regions = 1);
  b = builder_at_end(&b, op_body(smaller));
  ir_move_all(&b, op_body(group));
  for (int i = 0; i < kept.count; i++)
    mlirValueReplaceAllUsesOfWith(kept.items[i], op_result(smaller, i));
  mlirOperationDestroy(group);
}

static bool is_of_graph_level(MlirOperation op) {
  return op_in_dialect(op, "graph") ||
         (op_is(op, "arith.constant") && mlirTypeIsATensor(value_type(op_result(op, 0))));
}

static bool clean_function(Builder *b, MlirOperation function, void *data) {
  (void)data;
  OpList ops = {0};
  FOR_EACH_OP (op, op_body(function))
    if (is_of_graph_level(op))
      VEC_PUSH(b->arena, &ops, op);
  for (int i = ops.count - 1; i >= 0; i--) {
    if (!op_is_used(ops.items[i]))
      mlirOperationDestroy(ops.items[i]);
    else if (op_is_group(ops.items[i]))
      drop_unused_results(b, ops.items[i]);
  }
  return true;
}

static void erase_unreachable_functions(Arena *arena, MlirOperation module) {
  Map symbols = module_symbols(arena, module), pinned = pinned_symbols(arena, module);
  Map reached = {0};
  OpList pending = {0};
  FOR_EACH_OP (op, op_body(module)) {
    if (op_is(op, "func.func") && !function_is_public(op) &&
        !map_get_string(&pinned, function_name(op)))
      continue;
    map_put(arena, &reached, op.ptr, op.ptr);
    VEC_PUSH(arena, &pending, op);
  }
  while (pending.count) {
    MlirOperation holder = pending.items[--pending.count];
    OpList calls = op_collect(arena, holder, "func.call");
    if (op_is(holder, "func.call"))
      VEC_PUSH(arena, &calls, holder);
    for (int i = 0; i < calls.count; i++) {
      MlirOperation callee = symbols_find(&symbols, op_string(calls.items[i], "callee"));
      if (!callee.ptr || map_get(&reached, callee.ptr))
        continue;
      map_put(arena, &reached, callee.ptr, callee.ptr);
      VEC_PUSH(arena, &pending, callee);
    }
  }
  FOR_EACH_OP (op, op_body(module))
    if (!map_get(&reached, op.ptr))
      mlirOperationDestroy(op);
}

static bool run(PassRun *run) {
  erase_unreachable_functions(run->arena, run->module);
  return pass_each_function(run, clean_function, NULL);
}

const PassDef graph_remove_dead_code_pass = {
    .name = "graph-remove-dead-code",
    .summary = "Removes unused operators, constants and results of groups, and the private "
               "functions that no entry point reaches and no schedule script names.",
    .run = run,
};
