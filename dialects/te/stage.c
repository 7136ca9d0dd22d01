#include "dialects/te/stage.h"

#include "ir/arith.h"

MlirValue stage_output(MlirOperation stage) {
  return op_result_count(stage) ? op_result(stage, 0) : op_operand(stage, 0);
}

ValueList stage_outputs(Arena *arena, MlirOperation stage) {
  ValueList outputs = {0};
  int results = op_result_count(stage), count = results ? results : access_leading_operands(stage);
  for (int i = 0; i < count; i++)
    VEC_PUSH(arena, &outputs, results ? op_result(stage, i) : op_operand(stage, i));
  return outputs;
}

Domain stage_domain(Arena *arena, MlirOperation stage) {
  Domain domain = {.name = stage_name(stage),
                   .spatial_count = value_shape(stage_output(stage)).rank,
                   .reducer = stage_reducer(arena, stage)};
  IntList extents = op_extents(arena, stage);
  for (int i = 0; i < extents.count; i++) {
    const char *name = attribute_text(mlirArrayAttrGetElement(op_attribute(stage, "axes"), i));
    VEC_PUSH(arena, &domain.axes, (Axis){name, extents.items[i]});
  }
  return domain;
}

static MlirAttribute axis_names(MlirContext context, Arena *arena, AxisList axes) {
  const char **names = ARENA_NEW(arena, const char *, axes.count);
  for (int i = 0; i < axes.count; i++)
    names[i] = axes.items[i].name;
  return strings_attribute(context, names, axes.count);
}

static MlirAttribute axis_extents(MlirContext context, Arena *arena, AxisList axes) {
  int64_t *extents = ARENA_NEW(arena, int64_t, axes.count);
  for (int i = 0; i < axes.count; i++)
    extents[i] = axes.items[i].extent;
  return extents_attribute(context, extents, axes.count);
}

void stage_set_domain(Arena *arena, MlirOperation stage, Domain domain) {
  MlirContext context = op_context(stage);
  op_set_attribute(stage, "name", string_attribute(context, domain.name));
  op_set_attribute(stage, "axes", axis_names(context, arena, domain.axes));
  op_set_attribute(stage, "extents", axis_extents(context, arena, domain.axes));
  if (domain.reducer)
    op_set_attribute(stage, "reducer",
                     reducer_is_defined(domain.reducer)
                         ? symbol_attribute(context, domain.reducer->name)
                         : string_attribute(context, domain.reducer->name));
  for (int i = 0; i < domain.axes.count; i++)
    mlirBlockAddArgument(op_body(stage), mlirIndexTypeGet(context), op_location(stage));
}

IndexList stage_axes(IndexContext *context, MlirOperation stage) {
  IndexList axes = {0};
  for (int i = 0; i < op_argument_count(stage); i++)
    VEC_PUSH(context->arena, &axes, index_of_value(context, op_argument(stage, i)));
  return axes;
}

IndexList stage_where(IndexContext *context, MlirOperation stage) {
  MlirAttribute where = op_attribute(stage, "where");
  if (!where.ptr)
    return (IndexList){0};
  IndexList inputs = stage_axes(context, stage);
  for (int i = 0; i < symbolic_size_count(stage); i++)
    VEC_PUSH(context->arena, &inputs, index_of_value(context, op_operand(stage, i)));
  return indices_from_map(context, mlirAffineMapAttrGetValue(where), inputs.items);
}

void stage_set_where(IndexContext *context, MlirOperation stage, IndexList conditions) {
  IndexList needed = {0}, axes = stage_axes(context, stage);
  for (int i = 0; i < conditions.count; i++)
    conditions_add(context, &needed, conditions.items[i]);
  AtomList dimensions = {0};
  for (int i = 0; i < axes.count; i++)
    VEC_PUSH(context->arena, &dimensions, axes.items[i].terms[0].atom);
  MlirAffineMap map = indices_to_map(op_context(stage), context->arena, needed, dimensions);
  op_set_attribute(stage, "where", needed.count ? mlirAffineMapAttrGet(map) : NO_ATTRIBUTE);
}

Domain domain_over(Arena *arena, const char *name, Shape shape) {
  Domain domain = {.name = name, .spatial_count = shape.rank};
  for (int i = 0; i < shape.rank; i++)
    VEC_PUSH(arena, &domain.axes, (Axis){arena_printf(arena, "i%d", i), shape.dims[i]});
  return domain;
}

int symbolic_size_count(MlirOperation op) {
  return (int)mlirAffineMapGetNumInputs(mlirAffineMapAttrGetValue(op_attribute(op, "extents")));
}

bool verify_extents(MlirOperation op, Arena *arena) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(op_attribute(op, "extents"));
  int sizes = symbolic_size_count(op);
  if (sizes && !op_in_dialect(op, "te"))
    return op_error(op, "extents must be constants");
  bool is_sound = affine_map_is_linear(map) && sizes <= op_operand_count(op);
  for (int i = op_operand_count(op) - sizes; is_sound && i < op_operand_count(op); i++)
    is_sound = op_is(value_definition(op_operand(op, i)), "te.dim");
  if (!is_sound)
    return op_error(op, "its extents and its 'where' may use only its own axes and 'te.dim'");
  IntList extents = op_extents(arena, op);
  for (int i = 0; i < extents.count; i++)
    if (mlirAffineExprIsAConstant(mlirAffineMapGetResult(map, i)) &&
        (extents.items[i] < 0 || extents.items[i] > MAX_ELEMENTS))
      return op_error(op, "an extent must lie between 0 and 2^40");
  return true;
}

bool verify_axes(MlirOperation op, Arena *arena) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(op_attribute(op, "extents"));
  int count = op_argument_count(op);
  if (mlirAffineMapGetNumResults(map) != count ||
      mlirArrayAttrGetNumElements(op_attribute(op, "axes")) != count)
    return op_error(op, "needs one name and one extent for each argument of its body");
  for (int i = 0; i < count; i++)
    if (!mlirTypeIsAIndex(value_type(op_argument(op, i))))
      return op_error(op, "the arguments of its body must be indices");
  return verify_extents(op, arena);
}

bool verify_domain(MlirOperation stage, Arena *arena) {
  if (!verify_axes(stage, arena))
    return false;
  Domain domain = stage_domain(arena, stage);
  Shape shape = value_shape(stage_output(stage));
  bool reducer = stage_reduces(stage);
  if (reducer && !verify_stage_reducer(stage, arena))
    return false;
  ValueList outputs = stage_outputs(arena, stage);
  for (int i = 1; i < outputs.count; i++)
    if (!shape_equal(value_shape(outputs.items[i]), shape) ||
        value_position(outputs, outputs.items[i]) != i)
      return op_error(stage, "its outputs must be distinct and have one shape");
  bool matches = reducer ? domain.axes.count >= shape.rank : domain.axes.count == shape.rank;
  for (int i = 0; matches && i < shape.rank; i++)
    matches = domain.axes.items[i].extent == shape.dims[i];
  if (!matches)
    return op_error(stage, "its spatial axes must have the extents of its output, %s",
                    shape_text(arena, shape));
  MlirAttribute where = op_attribute(stage, "where");
  if (!where.ptr)
    return true;
  if (!reducer)
    return op_error(stage, "'where' picks the terms of a reduction, but nothing is reduced; "
                           "guard a read with 'if ... else' instead");
  MlirAffineMap map = mlirAffineMapAttrGetValue(where);
  if (mlirAffineMapGetNumInputs(map) != domain.axes.count + symbolic_size_count(stage) ||
      !affine_map_is_linear(map))
    return op_error(stage, "'where' must be a linear map of its axes");
  return true;
}

static bool is_visible_in_formula(MlirValue value, MlirOperation stage) {
  MlirOperation owner = value_owner(value);
  bool is_step =
      mlirTypeIsAIndex(value_type(value)) && (op_is(owner, "te.scan") || op_is(owner, "loop.scan"));
  return op_is_within(owner, stage) || is_step || op_is(owner, "arith.constant") ||
         op_is(owner, "te.dim");
}

static bool verify_formula_op(MlirOperation stage, MlirOperation op, Arena *arena,
                              const char *reader) {
  bool is_read = op_is(op, reader);
  if (!is_read && !op_is_scalar_arithmetic(op))
    return op_error(op, "cannot be part of a formula, which holds only '%s' and scalar arithmetic",
                    reader);
  for (int i = is_read; i < op_operand_count(op); i++) {
    if (!is_visible_in_formula(op_operand(op, i), stage))
      return op_error(op,
                      "uses a value of type %s from outside its stage; a formula may use only "
                      "its axes, constants and what it reads",
                      type_text(arena, value_type(op_operand(op, i))));
  }
  return true;
}

bool verify_formula(MlirOperation stage, Arena *arena, const char *reader, const char *terminator) {
  MlirOperation yield = op_terminator(stage);
  if (!op_is(yield, terminator))
    return op_error(stage, "its body must end with '%s'", terminator);
  FOR_EACH_OP (op, op_body(stage))
    if (!op_same(op, yield) && !verify_formula_op(stage, op, arena, reader))
      return false;
  ValueList terms = stage_terms(arena, stage), outputs = stage_outputs(arena, stage);
  if (terms.count != outputs.count)
    return op_error(yield, "gives %d values for %d outputs", terms.count, outputs.count);
  for (int i = 0; i < terms.count; i++) {
    MlirType given = value_type(terms.items[i]), expected = value_scalar_type(outputs.items[i]);
    if (!mlirTypeEqual(given, expected))
      return op_error(yield, "gives %s, but the stage's elements take %s", type_text(arena, given),
                      type_text(arena, expected));
    if (!is_visible_in_formula(terms.items[i], stage))
      return op_error(yield, "gives a value from outside its stage that is not a constant");
  }
  return true;
}
