// The syntax that te.compute and loop.stage share.
#include "dialects/te/stage.h"

Index parse_extent(Parser *parser, IndexScope *sizes) {
  parse_expect(parser, "<");
  Index extent = sizes ? parse_index(parser, sizes) : index_constant(parse_int(parser));
  if (index_is_constant(extent) && (extent.constant < 0 || extent.constant > MAX_ELEMENTS))
    parse_error(parser, "an extent must lie between 0 and 2^40");
  return extent;
}

typedef struct {
  OperandList names;
  IndexList extents;
  IndexScope *scope;
  IndexList *bindings;
} ParsedAxes;

static void parse_axes(Parser *parser, ParsedAxes *parsed) {
  parse_expect(parser, "(");
  for (int count = 0; parse_next_item(parser, ")", count); count++) {
    VEC_PUSH(parser->arena, &parsed->names, parse_operand(parser));
    VEC_PUSH(parser->arena, &parsed->extents,
             parse_extent(parser, parsed->bindings ? NULL : parsed->scope));
    if (parsed->bindings) {
      parse_expect(parser, "=");
      VEC_PUSH(parser->arena, parsed->bindings, parse_index(parser, parsed->scope));
    }
  }
}

// Its inputs are the axes and then the symbolic sizes, to which it may add.
static void parse_where(Parser *parser, const ParsedAxes *parsed) {
  IndexScope scope = {0};
  for (int i = 0; i < parsed->names.count; i++)
    scope_variable(parser, &scope, parsed->names.items[i]);
  for (int i = 0; !parsed->bindings && i < parsed->scope->names.count; i++)
    scope_variable(parser, &scope, parsed->scope->names.items[i]);
  IndexList conditions = parse_conditions(parser, &scope);
  if (parsed->bindings && scope.names.count != parsed->names.count)
    parse_error(parser, "'where' may use only the stage's own axes");
  for (int i = parsed->names.count; i < scope.names.count; i++)
    scope_variable(parser, parsed->scope, scope.names.items[i]);
  MlirAffineMap map = indices_to_map(parser->context, parser->arena, conditions, scope.atoms);
  parser_add_attribute(parser, "where", mlirAffineMapAttrGet(map));
}

static void check_sizes(Parser *parser, OperandList axes, OperandList sizes) {
  for (int i = 0; i < axes.count; i++)
    for (int k = 0; k < sizes.count; k++)
      if (mlirStringRefEqual(axes.items[i].name, sizes.items[k].name))
        parse_error(parser,
                    "an extent cannot use the axis %%%s; give the largest extent, and skip terms "
                    "with 'where'",
                    operand_name(parser, axes.items[i]));
}

static MlirAttribute parse_reducer_name(Parser *parser) {
  MlirAttribute symbol = bridge_parse_symbol(parser->bridge);
  return symbol.ptr ? symbol : parse_keyword(parser, "a reducer, such as 'add'");
}

OperandList parse_domain(Parser *parser, Shape *shape, IndexScope *scope, IndexList *bindings) {
  parser_add_attribute(parser, "name", parse_string(parser, "the stage's name, in quotes"));
  ParsedAxes parsed = {.scope = scope, .bindings = bindings};
  parse_axes(parser, &parsed);
  *shape = (Shape){0};
  if (parsed.names.count > MAX_RANK)
    parse_error(parser, "a stage may have at most %d spatial axes", MAX_RANK);
  for (int i = 0; !parser->failed && i < parsed.extents.count; i++) {
    Index extent = parsed.extents.items[i];
    shape->dims[shape->rank++] = index_is_constant(extent) ? extent.constant : OPEN_EXTENT;
  }
  if (parse_accept(parser, "reduce")) {
    parser_add_attribute(parser, "reducer", parse_reducer_name(parser));
    parse_axes(parser, &parsed);
  }
  if (!bindings)
    check_sizes(parser, parsed.names, scope->names);
  if (parse_accept(parser, "where"))
    parse_where(parser, &parsed);
  parser_add_attribute(parser, "axes", operand_names(parser, parsed.names));
  MlirAffineMap extents = indices_to_map(parser->context, parser->arena, parsed.extents,
                                         bindings ? (AtomList){0} : scope->atoms);
  parser_add_attribute(parser, "extents", mlirAffineMapAttrGet(extents));
  return parsed.names;
}

IndexList printable_extents(Printer *printer, MlirOperation op) {
  ValueList sizes = {0};
  for (int i = op_operand_count(op) - symbolic_size_count(op); i < op_operand_count(op); i++)
    VEC_PUSH(printer->arena, &sizes, op_operand(op, i));
  return printable_indices(printer, op_attribute(op, "extents"), sizes.items);
}

static void print_axes(Printer *printer, MlirOperation stage, int first, int end,
                       const Index *bindings) {
  IndexList extents = printable_extents(printer, stage);
  print_text(printer, " (");
  for (int i = first; i < end; i++) {
    print_text(printer, "%s", i > first ? ", " : "");
    print_value(printer, op_argument(stage, i));
    print_text(printer, " < ");
    print_index(printer, extents.items[i]);
    if (bindings) {
      print_text(printer, " = ");
      print_index(printer, bindings[i]);
    }
  }
  print_text(printer, ")");
}

void print_domain(Printer *printer, MlirOperation stage, const Index *bindings) {
  Domain domain = stage_domain(printer->arena, stage);
  print_text(printer, " ");
  print_attribute(printer, op_attribute(stage, "name"));
  print_axes(printer, stage, 0, domain.spatial_count, bindings);
  if (domain.reducer) {
    bool is_defined = reducer_is_defined(domain.reducer);
    print_text(printer, " reduce %s", is_defined ? "" : domain.reducer->name);
    if (is_defined)
      print_attribute(printer, op_attribute(stage, "reducer"));
    print_axes(printer, stage, domain.spatial_count, domain.axes.count, bindings);
  }
  ValueList inputs = {0};
  for (int i = 0; i < domain.axes.count; i++)
    VEC_PUSH(printer->arena, &inputs, op_argument(stage, i));
  for (int i = 0; i < symbolic_size_count(stage); i++)
    VEC_PUSH(printer->arena, &inputs, op_operand(stage, i));
  print_conditions(printer, " where",
                   printable_indices(printer, op_attribute(stage, "where"), inputs.items));
}

void parse_yield(Parser *parser) {
  OperandList values = parse_operands(parser);
  if (!values.count)
    parse_error(parser, "expected an SSA name");
  parse_attribute_dictionary(parser);
  parse_operand_types(parser, values);
}

void print_operand_and_type(Printer *printer, MlirOperation op) {
  print_text(printer, " ");
  print_operands(printer, op, 0, op_operand_count(op));
  print_extra_attributes(printer, op, false);
  print_operand_types(printer, op, 0, op_operand_count(op));
}
