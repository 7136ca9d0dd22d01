// --convert-tosa-to-graph makes graph operators of the TOSA ops that have some, and has MLIR's own
// conversion make linalg of the rest.
//
//   %s = tosa.conv2d %x, %w, %bias, ...          %s = graph.conv_integer (transposes of %x, %w)
//   %q = tosa.rescale %s, ...              ->    %y = graph.requantize (transpose of %s), %bias,
//   ... %y = tosa.clamp %q
#include "bridge/tosa.h"
#include "ir/function.h"
#include "passes/frontend/foreign.h"
#include "passes/frontend/raiser.h"
#include "passes/graph/inline_calls.h"
#include "passes/passes.h"

#include <mlir-c/Conversion.h>
#include <mlir-c/Dialect/Quant.h>
#include <string.h>

// The ops that are one operator on the same operands.
static const struct {
  const char *op, *operator;
} operators[] = {
    {"abs", "abs"},         {"add", "add"},
    {"ceil", "ceil"},       {"cos", "cos"},
    {"equal", "equal"},     {"erf", "erf"},
    {"exp", "exp"},         {"floor", "floor"},
    {"greater", "greater"}, {"greater_equal", "greater_or_equal"},
    {"intdiv", "div"},      {"log", "log"},
    {"logical_and", "and"}, {"logical_not", "not"},
    {"logical_or", "or"},   {"logical_xor", "xor"},
    {"pow", "pow"},         {"select", "where"},
    {"sigmoid", "sigmoid"}, {"sin", "sin"},
    {"sub", "sub"},         {"tanh", "tanh"},
};

// Those that go through linalg, if only with some types or attributes.
static const char *const through_linalg[] = {
    "argmax",
    "arithmetic_right_shift",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "clz",
    "fft2d",
    "logical_left_shift",
    "maximum",
    "logical_right_shift",
    "minimum",
    "mul",
    "negate",
    "reciprocal",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_min",
    "reduce_sum",
    "reduce_product",
    "resize",
    "rfft2d",
    "rsqrt",
    "table",
    "tile",
};

static const char *kind_of(MlirOperation op) { return op_name(op) + strlen("tosa."); }

// The ops that have no tensors of their own.
static bool is_auxiliary(MlirOperation op) {
  return op_is(op, "tosa.const_shape") || op_is(op, "tosa.apply_scale");
}

static bool goes_through_linalg(MlirOperation op) {
  for (int i = 0; i < COUNT_OF(through_linalg); i++)
    if (strcmp(kind_of(op), through_linalg[i]) == 0)
      return true;
  return false;
}

static const char *operator_for(Arena *arena, MlirOperation op) {
  for (int i = 0; i < COUNT_OF(operators); i++)
    if (strcmp(kind_of(op), operators[i].op) == 0)
      return arena_printf(arena, "graph.%s", operators[i].operator);
  return NULL;
}

// Null for an op that is left to linalg.
static MlirValue raise_op(Raiser *r) {
  MlirOperation op = r->op;
  const RaiseRow *row = raise_row_find(tosa_layer_rows, op);
  const char *name = operator_for(r->b.arena, op);
  if (!row && !name && !goes_through_linalg(op))
    return raise_error(r, "is not supported; docs/frontends.md lists what npuc reads");
  for (int i = 0; i < op_operand_count(op); i++)
    if (mlirTypeIsAShaped(value_type(op_operand(op, i))))
      raised_operand(r, i);
  for (int i = 0; i < op_result_count(op); i++) {
    MlirType type = value_type(op_result(op, i));
    if (graph_type_problem(type))
      raise_error(r, "gives %s, which %s", type_text(r->b.arena, type), graph_type_problem(type));
  }
  if (r->failed || !name)
    return row && !r->failed ? row->raise(r) : NO_VALUE;
  ValueList operands = op_operands(r->b.arena, op);
  return RAISE(r, name, OPERAND_LIST(operands));
}

static bool raise_function(Builder *b, MlirOperation function, void *is_anything_left) {
  Raiser r = {.b = *b};
  bool has_tosa = false;
  FOR_EACH_OP (op, op_body(function)) {
    if (!op_in_dialect(op, "tosa") || is_auxiliary(op))
      continue;
    has_tosa = true;
    r.op = op;
    r.b = builder_before(b, op);
    MlirValue result = raise_op(&r);
    if (result.ptr && !r.failed && !mlirTypeEqual(value_type(result), value_type(op_result(op, 0))))
      raise_error(&r, "gives %s, but its result is written as %s",
                  type_text(b->arena, value_type(result)),
                  type_text(b->arena, value_type(op_result(op, 0))));
    if (r.failed)
      return false;
    if (result.ptr)
      op_replace(op, result);
    else
      *(bool *)is_anything_left = true;
  }
  if (r.checks.count)
    raise_return_checks(&r, function);
  if (has_tosa)
    op_erase_dead_code(function);
  return true;
}

// Runs upstream's passes, which it then owns, on each function.
static bool run_upstream(PassRun *run, const MlirPass *passes, int count) {
  MlirPassManager manager =
      mlirPassManagerCreateOnOperation(run->context, string_ref("builtin.module"));
  MlirOpPassManager nested = mlirPassManagerGetNestedUnder(manager, string_ref("func.func"));
  for (int i = 0; i < count; i++)
    mlirOpPassManagerAddOwnedPass(nested, passes[i]);
  bool succeeded = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, run->module));
  mlirPassManagerDestroy(manager);
  return succeeded;
}

// Scales and zero points are operands in TOSA, so a quantised type says nothing that the ops need.
static void use_storage_type(MlirValue value) {
  MlirType type = value_type(value);
  if (!mlirTypeIsARankedTensor(type) || !mlirTypeIsAQuantizedType(element_of(type)) ||
      mlirShapedTypeGetRank(type) > MAX_RANK)
    return;
  MlirType quantized = element_of(type);
  unsigned bits = mlirQuantizedTypeGetStorageTypeIntegralWidth(quantized);
  MlirContext context = mlirTypeGetContext(type);
  mlirValueSetType(value,
                   tensor_type(shape_of(type), mlirQuantizedTypeIsSigned(quantized)
                                                   ? mlirIntegerTypeGet(context, bits)
                                                   : mlirIntegerTypeUnsignedGet(context, bits)));
}

// Returns whether a shape is left open.
static bool prepare_function(MlirOperation function) {
  bool is_open = false;
  for (int i = 0; i < op_argument_count(function); i++)
    use_storage_type(op_argument(function, i));
  FOR_EACH_OP (op, op_body(function)) {
    if (op_is(op, "tensor.cast"))
      use_storage_type(op_result(op, 0));
    if (!op_in_dialect(op, "tosa"))
      continue;
    for (int i = 0; i < op_operand_count(op); i++) {
      MlirOperation cast = value_definition(op_operand(op, i));
      if (op_is(cast, "tensor.cast") &&
          mlirShapedTypeHasStaticShape(value_type(op_operand(cast, 0))))
        mlirOperationSetOperand(op, i, op_operand(cast, 0));
    }
    for (int i = 0; i < op_result_count(op); i++) {
      use_storage_type(op_result(op, i));
      MlirType type = value_type(op_result(op, i));
      is_open |= mlirTypeIsATensor(type) && !mlirShapedTypeHasStaticShape(type);
    }
  }
  if (op_is(op_terminator(function), "func.return"))
    function_update_type(function);
  return is_open;
}

static bool run(PassRun *run) {
  OpList ops =
      holds_foreign_ops(run->module) ? op_collect(run->arena, run->module, NULL) : (OpList){0};
  bool has_tosa = false, is_open = false, is_anything_left = false;
  for (int i = 0; i < ops.count; i++)
    has_tosa |= op_in_dialect(ops.items[i], "tosa");
  if (!has_tosa)
    return true;
  if (!inline_graph_functions(run))
    return false;
  OpList functions = module_functions(run->arena, run->module);
  for (int i = 0; i < functions.count; i++)
    is_open |= holds_foreign_ops(functions.items[i]) && prepare_function(functions.items[i]);
  if (is_open && !run_upstream(run, (MlirPass[]){bridge_tosa_shape_inference()}, 1))
    return false;
  if (!pass_each_function(run, raise_function, &is_anything_left))
    return false;
  if (!is_anything_left)
    return true;
  MlirPass passes[] = {mlirCreateConversionTosaToLinalg(), mlirCreateConversionTosaToTensorPass(),
                       mlirCreateConversionTosaToArithPass()};
  if (!run_upstream(run, passes, COUNT_OF(passes)))
    return false;
  for (int i = 0; i < functions.count; i++)
    if (holds_foreign_ops(functions.items[i]))
      op_erase_dead_code(functions.items[i]);
  return true;
}

const PassDef convert_tosa_to_graph_pass = {
    .name = "convert-tosa-to-graph",
    .summary = "Makes graph operators of the TOSA ops that have some, and linalg of the rest.",
    .run = run,
};
