// The formulas of a plugin's operators. Unlike ops/formula.h, this checks all that it is given.
#include "plugin/operator.h"

#include "dialects/te/reducer.h"
#include "ir/capture.h"

#include <inttypes.h>

struct NpucFormula {
  Formula *f;
  Arena *arena;
  VEC(Tensor) tensors;
  const char *problem; // the first
  // Of the open stage.
  Stage *stage;
  MlirType scalar;
  IndexList axes;
  bool reduces;
};

static void fail(NpucFormula *formula, const char *format, ...) PRINTF_LIKE(2);

static void fail(NpucFormula *formula, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!formula->problem)
    formula->problem = arena_vprintf(formula->arena, format, arguments);
  va_end(arguments);
}

// NULL after a problem.
static Stage *open_stage(NpucFormula *formula) {
  if (!formula->stage)
    fail(formula, "no stage is open; call npuc_formula_begin first");
  return formula->problem ? NULL : formula->stage;
}

static void check_stage_type(NpucFormula *formula, MlirType type) {
  const char *problem = graph_type_problem(type);
  if (!problem && type_has_layout(type))
    problem = "has a layout";
  if (problem)
    fail(formula, "a stage's type, %s, %s", type_text(formula->arena, type), problem);
}

static Reduction read_reduction(NpucFormula *formula, const NpucStageDefinition *definition) {
  Reduction reduction = {.reducer = definition->reducer};
  int count = definition->reduced_count;
  if (definition->reducer && !reducer_find(definition->reducer))
    fail(formula, "'%s' is none of the reducers %s", definition->reducer,
         reducer_names(formula->arena));
  if (definition->reducer ? count < 1 || count > MAX_RANK || !definition->reduced_extents : count) {
    fail(formula, "a stage has a reducer and 1 to %d reduced axes, or neither", MAX_RANK);
    return reduction;
  }
  for (int i = 0; !formula->problem && i < count; i++) {
    int64_t extent = definition->reduced_extents[i];
    if (extent < 0 || extent > MAX_ELEMENTS)
      fail(formula, "a reduced axis cannot have the extent %" PRId64, extent);
    reduction_add_axis(&reduction, count == 1 ? "k" : arena_printf(formula->arena, "k%d", i),
                       extent);
  }
  return reduction;
}

void npuc_formula_begin(NpucFormula *formula, const NpucStageDefinition *definition) {
  NpucStageDefinition given = definition ? *definition : (NpucStageDefinition){0};
  Formula *f = formula->f;
  if (formula->stage || f->result.ptr)
    fail(formula, "a stage begins %s", formula->stage ? "while one is open" : "after the result");
  if (given.type.ptr)
    check_stage_type(formula, given.type);
  Reduction reduction = read_reduction(formula, &given);
  if (formula->problem)
    return;
  Reduction *reduced = given.reducer ? &reduction : NULL;
  Stage *s = given.type.ptr ? stage_for_step(f, "step", given.type, NULL, reduced)
                            : stage_for_result(f, NULL, reduced);
  formula->stage = s;
  formula->scalar = scalar_type(element_of(given.type.ptr ? given.type : f->result_type));
  formula->reduces = reduced != NULL;
  formula->axes = (IndexList){0};
  for (int i = 0; i < s->shape.rank + reduction.count; i++)
    VEC_PUSH(formula->arena, &formula->axes,
             i < s->shape.rank ? s->at[i] : reduction.at[i - s->shape.rank]);
}

static bool uses_only_axes(MlirAffineExpr expression, int count) {
  if (mlirAffineExprIsABinary(expression))
    return uses_only_axes(mlirAffineBinaryOpExprGetLHS(expression), count) &&
           uses_only_axes(mlirAffineBinaryOpExprGetRHS(expression), count);
  return mlirAffineExprIsAConstant(expression) ||
         (mlirAffineExprIsADim(expression) && mlirAffineDimExprGetPosition(expression) < count);
}

static Index to_index(NpucFormula *formula, MlirAffineExpr expression) {
  Stage *s = formula->stage;
  int count = formula->axes.count;
  if (expression.ptr && uses_only_axes(expression, count)) {
    MlirAffineMap map = mlirAffineMapGet(s->b->context, count, 0, 1, &expression);
    if (affine_map_is_linear(map))
      return indices_from_map(s->indices, map, formula->axes.items).items[0];
  }
  fail(formula, "an index must be a linear expression of the stage's %d axes", count);
  return index_constant(0);
}

static IndexList own_position(NpucFormula *formula, int tensor, Shape shape) {
  Shape own = formula->stage->shape;
  bool broadcasts = shape.rank <= own.rank;
  for (int d = 0; broadcasts && d < shape.rank; d++)
    broadcasts = shape.dims[d] == 1 || shape.dims[d] == own.dims[own.rank - shape.rank + d];
  if (broadcasts)
    return broadcast_indices(formula->arena, shape, own, formula->stage->at);
  fail(formula, "tensor %d, of %s, does not broadcast to the stage's %s", tensor,
       shape_text(formula->arena, shape), shape_text(formula->arena, own));
  return (IndexList){0};
}

static void require_type(NpucFormula *formula, const char *what, MlirValue value, MlirType type) {
  if (!value.ptr || !mlirTypeEqual(value_type(value), type))
    fail(formula, "%s must be %s, but is %s", what, type_text(formula->arena, type),
         value.ptr ? type_text(formula->arena, value_type(value)) : "null");
}

MlirValue npuc_formula_read(NpucFormula *formula, int tensor, const MlirAffineExpr *indices,
                            MlirValue fallback) {
  if (tensor < 0 || tensor >= formula->tensors.count)
    fail(formula, "there is no tensor %d among its %d", tensor, formula->tensors.count);
  Stage *s = open_stage(formula);
  if (!s)
    return NO_VALUE;
  Tensor source = formula->tensors.items[tensor];
  Shape shape = shape_of(source.type);
  if (fallback.ptr)
    require_type(formula, "a read's fallback", fallback, scalar_type(element_of(source.type)));
  IndexList at = indices ? (IndexList){0} : own_position(formula, tensor, shape), inside = {0};
  for (int d = 0; indices && d < shape.rank; d++) {
    Index index = to_index(formula, indices[d]);
    VEC_PUSH(formula->arena, &at, index);
    conditions_add_range(s->indices, &inside, index, shape.dims[d]);
  }
  return formula->problem ? NO_VALUE : stage_read_if(s, source, at.items, inside, fallback);
}

void npuc_formula_where(NpucFormula *formula, MlirAffineExpr condition) {
  Stage *s = open_stage(formula);
  if (s && !formula->reduces)
    fail(formula, "only a reduction has terms to leave out");
  else if (s)
    stage_skip_unless(s, to_index(formula, condition));
}

MlirValue npuc_formula_index(NpucFormula *formula, MlirAffineExpr expression) {
  Stage *s = open_stage(formula);
  return s ? ir_index_value(s->b, to_index(formula, expression)) : NO_VALUE;
}

MlirValue npuc_formula_constant(NpucFormula *formula, MlirType type, double value) {
  bool is_integer = type.ptr && mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type);
  if (!is_integer && !(type.ptr && mlirTypeIsAFloat(type)))
    fail(formula, "a constant must have a float or a signless integer type");
  if (is_integer && !(value >= -0x1p63 && value < 0x1p63 && (double)(int64_t)value == value))
    fail(formula, "the constant %g is no integer of 64 bits or fewer", value);
  Stage *s = open_stage(formula);
  return s ? ir_constant(s->b, type, value) : NO_VALUE;
}

MlirValue npuc_formula_op(NpucFormula *formula, const char *name, int count,
                          const MlirValue *operands) {
  if (count < 1)
    fail(formula, "'%s' is given no operands", name);
  for (int i = 0; i < count; i++)
    if (!operands[i].ptr)
      fail(formula, "operand %d of '%s' is null", i, name);
  Stage *s = open_stage(formula);
  if (s && !mlirContextIsRegisteredOperation(s->b->context, string_ref(name)))
    fail(formula, "there is no op '%s'", name);
  if (!s || formula->problem)
    return NO_VALUE;
  return IR_VALUE(s->b, name, .operands = operands, .operand_count = count,
                  RESULT(value_type(operands[count - 1])));
}

MlirBlock npuc_formula_block(NpucFormula *formula) {
  // Even after a problem, so that appending to it stays harmless.
  open_stage(formula);
  return formula->stage ? formula->stage->b->block : formula->f->lowering->b->block;
}

// Constant folding evaluates a stage that stands in no function, and that no verifier sees.
static void check_body(NpucFormula *formula, MlirOperation compute) {
  Capture capture;
  capture_begin(&capture, formula->arena, op_context(compute));
  bool valid = true;
  FOR_EACH_OP (op, op_body(compute))
    valid = valid && mlirOperationVerify(op);
  valid = valid && op_def(compute)->verify_regions(compute, formula->arena);
  const char *problem = capture_end(&capture);
  if (!valid)
    fail(formula, "%s", problem);
}

int npuc_formula_end(NpucFormula *formula, MlirValue value) {
  Stage *s = open_stage(formula);
  if (s)
    require_type(formula, "a stage's value", value, formula->scalar);
  if (!s || formula->problem)
    return -1;
  MlirOperation compute = mlirBlockGetParentOperation(s->b->block);
  VEC_PUSH(formula->arena, &formula->tensors, stage_finish(s, value));
  formula->stage = NULL;
  check_body(formula, compute);
  return formula->tensors.count - 1;
}

void lower_plugin_operator(Formula *f) {
  const PluginOperator *op = (const PluginOperator *)f->node->op;
  NpucFormula formula = {.f = f, .arena = f->node->arena};
  for (int i = 0; i < f->node->operands.count; i++)
    VEC_PUSH(formula.arena, &formula.tensors, f->operands[i]);
  NpucError *error = op->define(&(NpucNode){f->node}, &formula, op->data);
  if (error)
    fail(&formula, "%s", take_message(formula.arena, error));
  if (!f->result.ptr)
    fail(&formula, "it does not end the stage of the result");
  if (!formula.problem)
    return;
  ir_error(f->lowering->b->location, "'%s' op has a wrong formula in its plugin: %s",
           op->row.def.name, formula.problem);
  f->result = NO_VALUE;
}
