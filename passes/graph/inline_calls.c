#include "passes/graph/inline_calls.h"

#include "dialects/graph/graph.h"
#include "ir/function.h"
#include "passes/frontend/foreign.h"
#include "passes/te/pinned.h"
#include "support/input_limits.h"

typedef struct Function Function;

struct Function {
  MlirOperation op;
  VEC(Function *) callers;
  bool is_graph;  // it has graph ops, foreign ops or layouts, or calls such a function
  bool is_pinned; // it has to stay a function
  bool is_open;   // its body is being inlined
};

typedef VEC(Function *) FunctionList;

// NULL for another op, and for the call of a function without a body.
static Function *callee_of(const Map *functions, MlirOperation op) {
  return op_is(op, "func.call") ? map_get_string(functions, op_string(op, "callee")) : NULL;
}

static bool is_inlined(const Function *function) {
  return function && function->is_graph && !function->is_pinned;
}

static bool is_erased(const Function *function) {
  return is_inlined(function) && function->callers.count && !function_is_public(function->op);
}

static void survey(Arena *arena, MlirOperation module, FunctionList all, const Map *functions) {
  OpList calls = op_collect(arena, module, "func.call");
  for (int i = 0; i < calls.count; i++) {
    MlirOperation call = calls.items[i], parent = op_parent(call);
    Function *callee = callee_of(functions, call);
    Function *caller =
        op_is(parent, "func.func") ? map_get_string(functions, function_name(parent)) : NULL;
    // Graph ops can stand only in a function's first block.
    if (callee && caller && mlirBlockEqual(mlirOperationGetBlock(call), op_body(caller->op)))
      VEC_PUSH(arena, &callee->callers, caller);
    else if (callee)
      callee->is_pinned = true;
  }
  FunctionList pending = {0};
  for (int i = 0; i < all.count; i++) {
    MlirOperation op = all.items[i]->op;
    bool is_graph = false;
    for (int k = 0; k < op_argument_count(op); k++)
      is_graph |= type_has_layout(value_type(op_argument(op, k)));
    FOR_EACH_OP (inner, op_body(op))
      is_graph |= op_in_dialect(inner, "graph") || op_is_foreign(inner);
    if (is_graph)
      VEC_PUSH(arena, &pending, all.items[i]);
  }
  while (pending.count) {
    Function *function = pending.items[--pending.count];
    for (int i = 0; !function->is_graph && i < function->callers.count; i++)
      VEC_PUSH(arena, &pending, function->callers.items[i]);
    function->is_graph = true;
  }
}

// A call to inline or, without one, the end of a function's inlined body.
typedef struct {
  MlirOperation call;
  Function *function;
} Step;

typedef VEC(Step) StepList;

static void push_if_inlined(Arena *arena, StepList *steps, const Map *functions, MlirOperation op) {
  if (is_inlined(callee_of(functions, op)))
    VEC_PUSH(arena, steps, (Step){op, callee_of(functions, op)});
}

static bool inline_into(PassRun *run, Function *root, const Map *functions, int *inlined_ops) {
  StepList steps = {0};
  VEC_PUSH(run->arena, &steps, (Step){.function = root});
  root->is_open = true;
  FOR_EACH_OP (op, op_body(root->op))
    push_if_inlined(run->arena, &steps, functions, op);
  while (steps.count) {
    Step step = steps.items[--steps.count];
    MlirOperation callee = step.function->op;
    if (step.call.ptr && step.function->is_open)
      return op_error(step.call, "calls '@%s' from within itself; a graph cannot be recursive",
                      function_name(callee));
    step.function->is_open = step.call.ptr != NULL;
    if (!step.call.ptr)
      continue;
    VEC_PUSH(run->arena, &steps, (Step){.function = step.function});
    Arena scratch = {0};
    *inlined_ops += op_collect(&scratch, callee, NULL).count;
    arena_free(&scratch);
    if (*inlined_ops > MOST_INLINED_OPS)
      return op_error(root->op, "has calls that expand to more than %d ops, which is the limit",
                      MOST_INLINED_OPS);
    Builder b = builder_before(&run->builder, step.call);
    b.arena = &scratch;
    Map values = {0};
    for (int i = 0; i < op_operand_count(step.call); i++)
      value_map_put(&scratch, &values, op_argument(callee, i), op_operand(step.call, i));
    MlirOperation end = op_terminator(callee);
    FOR_EACH_OP (op, op_body(callee))
      if (!op_same(op, end))
        push_if_inlined(run->arena, &steps, functions, ir_clone(&b, op, &values));
    for (int i = 0; i < op_result_count(step.call); i++)
      mlirValueReplaceAllUsesOfWith(op_result(step.call, i),
                                    value_map_get(&values, op_operand(end, i)));
    mlirOperationDestroy(step.call);
    arena_free(&scratch);
  }
  return true;
}

bool inline_graph_functions(PassRun *run) {
  Arena *arena = run->arena;
  OpList ops = module_functions(arena, run->module);
  Map functions = {0}, pinned = pinned_symbols(arena, run->module);
  FunctionList all = {0};
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    Function *function = ARENA_NEW(arena, Function, 1);
    *function = (Function){.op = op,
                           .is_pinned = map_get_string(&pinned, function_name(op)) ||
                                        !op_is(op_terminator(op), "func.return")};
    map_put_string(arena, &functions, function_name(op), function);
    VEC_PUSH(arena, &all, function);
  }
  survey(arena, run->module, all, &functions);
  int inlined_ops = 0;
  for (int i = 0; i < all.count; i++)
    if (!is_erased(all.items[i]) && !inline_into(run, all.items[i], &functions, &inlined_ops))
      return false;
  for (int i = 0; i < all.count; i++)
    if (is_erased(all.items[i]))
      mlirOperationDestroy(all.items[i]->op);
  return true;
}
