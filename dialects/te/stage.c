#include "dialects/te/stage.h"

#include "ir/arith.h"

#include <inttypes.h>

MlirValue stage_output(MlirOperation stage) {
  return op_result_count(stage) ? op_result(stage, 0) : op_operand(stage, 0);
}

Domain stage_domain(Arena *arena, MlirOperation stage) {
  Domain domain = {.name = stage_name(stage),
                   .spatial_count = value_shape(stage_output(stage)).rank,
                   .reducer = reducer_find(op_string(stage, "reducer"))};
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
    op_set_attribute(stage, "reducer", string_attribute(context, domain.reducer->name));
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
  return indices_from_map(context, mlirAffineMapAttrGetValue(where),
                          stage_axes(context, stage).items);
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

typedef struct {
  AxisList axes;
  OperandList names;
  IndexScope *binding_scope;
  IndexList *bindings;
} ParsedAxes;

static void parse_axes(Parser *parser, ParsedAxes *parsed) {
  parse_expect(parser, "(");
  for (int count = 0; parse_next_item(parser, ")", count); count++) {
    BridgeOperand name = parse_operand(parser);
    parse_expect(parser, "<");
    int64_t extent = parse_int(parser);
    if (extent < 0 || extent > MAX_ELEMENTS)
      parse_error(parser, "an extent must lie between 0 and 2^40");
    VEC_PUSH(parser->arena, &parsed->names, name);
    VEC_PUSH(parser->arena, &parsed->axes, (Axis){operand_name(parser, name), extent});
    if (parsed->binding_scope) {
      parse_expect(parser, "=");
      VEC_PUSH(parser->arena, parsed->bindings, parse_index(parser, parsed->binding_scope));
    }
  }
}

static void parse_where(Parser *parser, OperandList axes) {
  IndexScope scope = {0};
  for (int i = 0; i < axes.count; i++)
    scope_variable(parser, &scope, axes.items[i]);
  IndexList conditions = parse_conditions(parser, &scope);
  if (scope.names.count != axes.count)
    parse_error(parser, "'where' may use only the stage's own axes");
  MlirAffineMap map = indices_to_map(parser->context, parser->arena, conditions, scope.atoms);
  parser_add_attribute(parser, "where", mlirAffineMapAttrGet(map));
}

OperandList parse_domain(Parser *parser, Shape *shape, IndexScope *scope, IndexList *bindings) {
  parser_add_attribute(parser, "name", parse_string(parser, "the stage's name, in quotes"));
  ParsedAxes parsed = {.binding_scope = scope, .bindings = bindings};
  parse_axes(parser, &parsed);
  *shape = (Shape){0};
  if (parsed.axes.count > MAX_RANK)
    parse_error(parser, "a stage may have at most %d spatial axes", MAX_RANK);
  for (int i = 0; !parser->failed && i < parsed.axes.count; i++)
    shape->dims[shape->rank++] = parsed.axes.items[i].extent;
  if (parse_accept(parser, "reduce")) {
    parser_add_attribute(parser, "reducer", parse_keyword(parser, "a reducer, such as 'add'"));
    parse_axes(parser, &parsed);
  }
  if (parse_accept(parser, "where"))
    parse_where(parser, parsed.names);
  parser_add_attribute(parser, "axes", axis_names(parser->context, parser->arena, parsed.axes));
  parser_add_attribute(parser, "extents",
                       axis_extents(parser->context, parser->arena, parsed.axes));
  return parsed.names;
}

static void print_axes(Printer *printer, MlirOperation stage, AxisList axes, int first, int end,
                       const Index *bindings) {
  print_text(printer, " (");
  for (int i = first; i < end; i++) {
    print_text(printer, "%s", i > first ? ", " : "");
    print_value(printer, op_argument(stage, i));
    print_text(printer, " < %" PRId64 "%s", axes.items[i].extent, bindings ? " = " : "");
    if (bindings)
      print_index(printer, bindings[i]);
  }
  print_text(printer, ")");
}

void print_domain(Printer *printer, MlirOperation stage, const Index *bindings) {
  Domain domain = stage_domain(printer->arena, stage);
  print_text(printer, " ");
  print_attribute(printer, op_attribute(stage, "name"));
  print_axes(printer, stage, domain.axes, 0, domain.spatial_count, bindings);
  if (domain.reducer) {
    print_text(printer, " reduce %s", domain.reducer->name);
    print_axes(printer, stage, domain.axes, domain.spatial_count, domain.axes.count, bindings);
  }
  ValueList axes = {0};
  for (int i = 0; i < domain.axes.count; i++)
    VEC_PUSH(printer->arena, &axes, op_argument(stage, i));
  print_conditions(printer, " where",
                   printable_indices(printer, op_attribute(stage, "where"), axes.items));
}

bool verify_axes(MlirOperation op, Arena *arena) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(op_attribute(op, "extents"));
  int count = op_argument_count(op);
  if (mlirAffineMapGetNumResults(map) != count ||
      mlirArrayAttrGetNumElements(op_attribute(op, "axes")) != count)
    return op_error(op, "needs one name and one extent for each argument of its body");
  for (int i = 0; i < count; i++) {
    if (!mlirTypeIsAIndex(value_type(op_argument(op, i))))
      return op_error(op, "the arguments of its body must be indices");
    if (!mlirAffineExprIsAConstant(mlirAffineMapGetResult(map, i)))
      return op_error(op, "extents must be constants");
  }
  IntList extents = op_extents(arena, op);
  for (int i = 0; i < count; i++)
    if (extents.items[i] < 0 || extents.items[i] > MAX_ELEMENTS)
      return op_error(op, "an extent must lie between 0 and 2^40");
  return true;
}

bool verify_domain(MlirOperation stage, Arena *arena) {
  if (!verify_axes(stage, arena))
    return false;
  Domain domain = stage_domain(arena, stage);
  Shape shape = value_shape(stage_output(stage));
  const char *reducer = op_string(stage, "reducer");
  if (reducer && !domain.reducer)
    return op_error(stage, "has the unknown reducer '%s'; there are %s", reducer,
                    reducer_names(arena));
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
  if (mlirAffineMapGetNumInputs(map) != domain.axes.count || !affine_map_is_linear(map))
    return op_error(stage, "'where' must be a linear map of its axes");
  return true;
}

static bool verify_formula_op(MlirOperation stage, MlirOperation op, Arena *arena,
                              const char *reader) {
  bool is_read = op_is(op, reader);
  if (!is_read && !op_is_scalar_arithmetic(op))
    return op_error(op, "cannot be part of a formula, which holds only '%s' and scalar arithmetic",
                    reader);
  for (int i = is_read; i < op_operand_count(op); i++) {
    MlirOperation owner = value_owner(op_operand(op, i));
    if (!op_is_within(owner, stage) && !op_is(owner, "arith.constant"))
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
  MlirValue term = stage_term(stage);
  MlirType expected = value_scalar_type(stage_output(stage));
  if (!mlirTypeEqual(value_type(term), expected))
    return op_error(yield, "gives %s, but the stage's elements take %s",
                    type_text(arena, value_type(term)), type_text(arena, expected));
  if (!op_is_within(value_owner(term), stage) && !op_is(value_owner(term), "arith.constant"))
    return op_error(yield, "gives a value from outside its stage that is not a constant");
  return true;
}

void parse_yield(Parser *parser) {
  BridgeOperand value = parse_operand(parser);
  parse_attribute_dictionary(parser);
  parse_expect(parser, ":");
  parser_add_operand(parser, value, parse_type(parser));
}

void print_operand_and_type(Printer *printer, MlirOperation op) {
  print_text(printer, " ");
  print_value(printer, op_operand(op, 0));
  print_extra_attributes(printer, op, false);
  print_text(printer, " : ");
  print_type(printer, value_type(op_operand(op, 0)));
}
