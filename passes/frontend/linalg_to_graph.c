// --convert-linalg-to-graph makes graph operators of linalg, tensor, arith and math on tensors.
//
//   %z = linalg.fill ins(%zero) outs(%empty)
//   %p = linalg.matmul ins(%a, %b) outs(%z)          ->     %p = graph.matmul %a, %b
//   %y = linalg.generic ins(%p) {math.exp}                  %y = graph.exp %p
//
// Shapes follow from the operands, whatever the ops' own types leave open. The old ops stay until
// the end, when nothing uses them any more.
#include "ir/function.h"
#include "passes/frontend/foreign.h"
#include "passes/frontend/structured.h"
#include "passes/graph/inline_calls.h"
#include "passes/passes.h"

static void use_raised_operands(Raiser *r) {
  ValueList captured = op_captures(r->b.arena, r->op);
  Map tensors = {0};
  for (int i = 0; i < captured.count; i++) {
    MlirValue value = captured.items[i];
    // A formula goes on using scalar constants.
    if (mlirTypeIsATensor(value_type(value)) || op_is(r->op, "func.return"))
      value_map_put(r->b.arena, &tensors, value,
                    op_is(r->op, "func.return") ? raised(r, value)
                                                : value_map_get(&r->tensors, value));
  }
  op_remap_operands(r->op, &tensors);
}

static bool has_buffers(MlirOperation op) {
  for (int i = 0; i < op_operand_count(op); i++)
    if (mlirTypeIsAMemRef(value_type(op_operand(op, i))))
      return true;
  return op_in_dialect(op, "memref") ||
         (op_in_dialect(op, "bufferization") && !op_is(op, "bufferization.alloc_tensor"));
}

// Null for an op that has no single result to enter.
static MlirValue raise_op(Raiser *r) {
  MlirOperation op = r->op;
  const RaiseRow *row = raise_row_find(tensor_rows, op);
  if (has_buffers(op))
    return raise_error(r, "works on buffers; hand npuc the module before it is bufferised");
  if (row)
    return row->raise(r);
  if (scalar_op_is_raised(op)) {
    ValueList operands = {0};
    for (int i = 0; i < op_operand_count(op); i++)
      VEC_PUSH(r->b.arena, &operands, raised_operand(r, i));
    return raise_scalar_op(r, op, operands);
  }
  if (op_is(op, "arith.constant")) {
    MlirType type = value_type(op_result(op, 0));
    bool has_indices = mlirTypeIsATensor(type) && mlirTypeIsAIndex(element_of(type));
    return has_indices ? raise_constant(r, op_attribute(op, "value")) : NO_VALUE;
  }
  if (op_is_structured(op))
    raise_structured(r);
  else if (op_is(op, "cf.assert"))
    raise_check(r, raised_operand(r, 0), 1, 1, op_string(op, "msg"));
  else if (op_def(op) || op_is(op, "func.call") || op_is(op, "func.return"))
    use_raised_operands(r);
  else
    raise_error(r, "%s",
                op_in_dialect(op, "tosa")
                    ? "must first be converted with --convert-tosa-to-graph"
                    : "is not supported; docs/frontends.md lists what npuc reads");
  return NO_VALUE;
}

// An entry point takes tensors of supported elements, so a scalar becomes one of rank 0.
static bool raise_arguments(Raiser *r, MlirOperation function) {
  r->op = function;
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirValue argument = op_argument(function, i);
    MlirType type = value_type(argument);
    if (mlirTypeIsATensor(type) && !mlirShapedTypeHasStaticShape(type))
      return op_error(function, "argument %d, %s, has an open shape; " OPEN_SHAPE_REMEDY, i,
                      type_text(r->b.arena, type));
    bool is_scalar = element_code(type) || mlirTypeIsAIndex(type);
    if (!is_scalar && (!mlirTypeIsATensor(type) || !mlirTypeIsAIndex(element_of(type)) ||
                       mlirShapedTypeGetRank(type) > MAX_RANK))
      continue;
    MlirType wanted = tensor_type(is_scalar ? (Shape){0} : shape_of(type), raised_element(r, type));
    // The old ops keep the type that they know.
    Builder b = builder_at_start(&r->b, op_body(function));
    MlirOperation old = IR_OP(&b, "builtin.unrealized_conversion_cast", RESULT(type));
    mlirValueReplaceAllUsesOfWith(argument, op_result(old, 0));
    mlirValueSetType(argument, wanted);
    value_map_put(b.arena, &r->tensors, op_result(old, 0), argument);
  }
  return true;
}

static bool check_result(Raiser *r, MlirValue result, MlirValue tensor) {
  MlirType written = value_type(result);
  if (mlirTypeIsATensor(written) && !type_allows_shape(written, value_shape(tensor)))
    raise_error(r, "gives %s, but its result is written as %s",
                type_text(r->b.arena, value_type(tensor)), type_text(r->b.arena, written));
  return !r->failed;
}

typedef struct {
  Arena *arena;
  Map names;
} Symbols;

static bool raise_function(Builder *b, MlirOperation function, void *data) {
  Symbols *symbols = data;
  if (!holds_foreign_ops(function))
    return true;
  if (!op_is(op_terminator(function), "func.return") ||
      mlirBlockGetNextInRegion(op_body(function)).ptr)
    return op_error(function, "must have one block; branches are not supported");
  Raiser r = {*b, .symbols = &symbols->names, .symbol_arena = symbols->arena};
  OpList ops = {0};
  FOR_EACH_OP (op, op_body(function))
    VEC_PUSH(b->arena, &ops, op);
  if (!raise_arguments(&r, function))
    return false;
  for (int i = 0; !r.failed && i < ops.count; i++) {
    r.op = ops.items[i];
    r.b = builder_before(b, r.op);
    MlirValue result = raise_op(&r);
    if (result.ptr && !r.failed && check_result(&r, op_result(r.op, 0), result))
      value_map_put(b->arena, &r.tensors, op_result(r.op, 0), result);
  }
  if (r.failed)
    return false;
  raise_return_checks(&r, function);
  // Some have effects, such as an assertion, and so are not dead code.
  for (int i = ops.count - 1; i >= 0; i--) {
    MlirOperation op = ops.items[i];
    if (!op_def(op) && !op_in_dialect(op, "func") && !op_is_used(op))
      mlirOperationDestroy(op);
  }
  op_erase_dead_code(function);
  return true;
}

static bool convert_to_graph(PassRun *run) {
  if (!holds_foreign_ops(run->module))
    return true;
  if (!inline_graph_functions(run))
    return false;
  Symbols symbols = {run->arena, module_symbols(run->arena, run->module)};
  if (!pass_each_function(run, raise_function, &symbols))
    return false;
  FOR_EACH_OP (op, op_body(run->module)) {
    if (op_is_foreign(op))
      return op_error(op, "is not supported outside a function");
    if (op_is(op, "ml_program.global"))
      mlirOperationDestroy(op);
  }
  return true;
}

static bool convert_to_te(PassRun *run) {
  return convert_to_graph(run) && convert_graph_to_te_pass.run(run);
}

const PassDef convert_linalg_to_graph_pass = {
    .name = "convert-linalg-to-graph",
    .summary =
        "Makes graph operators of linalg, tensor, arith and math ops on tensors. A body that "
        "no operators stand for becomes a kernel of te.",
    .run = convert_to_graph,
};

const PassDef convert_linalg_to_te_pass = {
    .name = "convert-linalg-to-te",
    .summary = "`--convert-linalg-to-graph` and then `--convert-graph-to-te`, with no layouts and "
               "no fusion between them.",
    .run = convert_to_te,
};
