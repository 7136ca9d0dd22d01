// The text of te.intrinsic. The reset and the update share the names in its header.
#include "dialects/te/intrinsic.h"

#include <inttypes.h>

typedef VEC(MlirAttribute) AttributeList;

typedef struct {
  Parser *parser;
  OperandList parameter_names, arguments;
  TypeList types, read_types;
  AttributeList all_names, parameters, ranges, axes, sizes, memories, offsets, elements, scopes,
      strides;
  IntList alignments;
  bool is_aligned;
} Header;

static MlirAttribute name_of(Parser *parser, BridgeOperand name) {
  return string_attribute(parser->context, operand_name(parser, name));
}

static int position_of(AttributeList names, MlirAttribute name) {
  for (int i = 0; i < names.count; i++)
    if (mlirAttributeEqual(names.items[i], name))
      return i;
  return -1;
}

static BridgeOperand declare(Header *h, AttributeList *names) {
  BridgeOperand operand = parse_operand(h->parser);
  MlirAttribute name = name_of(h->parser, operand);
  if (position_of(h->all_names, name) >= 0)
    parse_error(h->parser, "%%%s is declared twice", attribute_text(name));
  VEC_PUSH(h->parser->arena, &h->all_names, name);
  VEC_PUSH(h->parser->arena, names, name);
  return operand;
}

static void parse_parameters(Header *h) {
  Parser *parser = h->parser;
  parse_expect(parser, "(");
  while (parse_next_item(parser, ")", h->parameters.count)) {
    VEC_PUSH(parser->arena, &h->parameter_names, declare(h, &h->parameters));
    Range range = {0, MAX_ELEMENTS};
    if (parse_accept(parser, "in")) {
      parse_expect(parser, "[");
      range.low = parse_int(parser);
      parse_expect(parser, ",");
      range.high = parse_int(parser);
      parse_expect(parser, "]");
    }
    VEC_PUSH(parser->arena, &h->ranges, int_attribute(parser->context, range.low));
    VEC_PUSH(parser->arena, &h->ranges, int_attribute(parser->context, range.high));
  }
}

static MlirAttribute parse_size(Header *h) {
  BridgeOperand operand;
  if (!parse_optional_operand(h->parser, &operand))
    return int_attribute(h->parser->context, parse_int(h->parser));
  MlirAttribute name = name_of(h->parser, operand);
  if (position_of(h->parameters, name) < 0)
    parse_error(h->parser, "%%%s is none of the intrinsic's parameters", attribute_text(name));
  return name;
}

static void parse_axes(Header *h) {
  parse_expect(h->parser, "(");
  for (int count = 0; parse_next_item(h->parser, ")", count); count++) {
    declare(h, &h->axes);
    parse_expect(h->parser, "<");
    VEC_PUSH(h->parser->arena, &h->sizes, parse_size(h));
  }
}

static void parse_strides(Header *h) {
  Parser *parser = h->parser;
  MlirAttribute *strides = ARENA_NEW(parser->arena, MlirAttribute, h->axes.count);
  while (parse_accept(parser, "+")) {
    int axis = position_of(h->axes, name_of(parser, parse_operand(parser)));
    if (axis < 0 || strides[axis].ptr)
      parse_error(parser, "after the offset, each term is another axis, as in '%%i' or '%%i * 4'");
    else
      strides[axis] = parse_accept(parser, "*") ? parse_size(h) : int_attribute(parser->context, 1);
  }
  for (int i = 0; i < h->axes.count; i++)
    VEC_PUSH(parser->arena, &h->strides,
             strides[i].ptr ? strides[i] : int_attribute(parser->context, 0));
}

// `%A[%a + %i * %stride + %k] : f32 in "scope" aligned 16`
static void parse_memory(Header *h) {
  Parser *parser = h->parser;
  VEC_PUSH(parser->arena, &h->arguments, declare(h, &h->memories));
  parse_expect(parser, "[");
  VEC_PUSH(parser->arena, &h->arguments, declare(h, &h->offsets));
  parse_strides(h);
  parse_expect(parser, "]");
  parse_expect(parser, ":");
  MlirType element = parse_type(parser);
  if (element.ptr && !mlirTypeIsAInteger(element) && !mlirTypeIsAFloat(element))
    parse_error(parser, "expected the type of one element, such as f32");
  VEC_PUSH(parser->arena, &h->scopes,
           parse_accept(parser, "in") ? parse_string(parser, "a scope, in quotes")
                                      : string_attribute(parser->context, ""));
  int64_t alignment = parse_accept(parser, "aligned") ? parse_int(parser) : 0;
  VEC_PUSH(parser->arena, &h->alignments, alignment);
  h->is_aligned |= alignment != 0;
  if (parser->failed)
    return;
  if (h->elements.count)
    VEC_PUSH(parser->arena, &h->read_types, scalar_type(element));
  VEC_PUSH(parser->arena, &h->elements, mlirTypeAttrGet(element));
  VEC_PUSH(parser->arena, &h->types, intrinsic_memory_type(element));
  VEC_PUSH(parser->arena, &h->types, mlirIndexTypeGet(parser->context));
}

static void add_lists(const Header *h) {
  const struct {
    const char *name;
    AttributeList list;
  } lists[] = {{"parameters", h->parameters}, {"ranges", h->ranges},     {"axis_names", h->axes},
               {"sizes", h->sizes},           {"memories", h->memories}, {"offsets", h->offsets},
               {"elements", h->elements},     {"scopes", h->scopes},     {"strides", h->strides}};
  for (int i = 0; !h->parser->failed && i < COUNT_OF(lists); i++)
    parser_add_attribute(
        h->parser, lists[i].name,
        mlirArrayAttrGet(h->parser->context, lists[i].list.count, lists[i].list.items));
  if (h->is_aligned)
    parser_add_attribute(
        h->parser, "alignments",
        ints_attribute(h->parser->context, h->alignments.items, h->alignments.count));
}

static void parse_parts(Header *h, bool reduces) {
  Parser *parser = h->parser;
  parse_expect(parser, "formula");
  parse_expect(parser, "(");
  OperandList elements = parse_operands(parser);
  parse_expect(parser, ")");
  if (elements.count != h->read_types.count)
    parse_error(parser, "the formula takes one element of each of the %d operands that are read",
                h->read_types.count);
  parse_typed_region(parser, elements, h->read_types.items);
  for (int i = 0; i < h->parameter_names.count; i++) {
    VEC_PUSH(parser->arena, &h->arguments, h->parameter_names.items[i]);
    VEC_PUSH(parser->arena, &h->types, mlirIndexTypeGet(parser->context));
  }
  if (reduces && parse_accept(parser, "reset"))
    parse_typed_region(parser, h->arguments, h->types.items);
  else
    bridge_parser_add_empty_region(parser->bridge);
  parse_expect(parser, reduces ? "update" : "body");
  parse_typed_region(parser, h->arguments, h->types.items);
}

void parse_intrinsic(Parser *parser) {
  Header h = {.parser = parser};
  MlirAttribute name = parse_symbol(parser, "the intrinsic's name, such as @dot");
  if (name.ptr)
    parser_add_attribute(parser, "sym_name",
                         string_attribute(parser->context, attribute_text(name)));
  if (parse_accept(parser, "requires"))
    parser_add_attribute(parser, "requires", parse_string(parser, "target features, in quotes"));
  if (parse_accept(parser, "parameters"))
    parse_parameters(&h);
  parse_expect(parser, "axes");
  parse_axes(&h);
  parser_add_attribute(parser, "spatial", int_attribute(parser->context, h.axes.count));
  bool reduces = parse_accept(parser, "reduce");
  if (reduces) {
    parser_add_attribute(parser, "reducer", parse_keyword(parser, "a reducer, such as 'add'"));
    parse_axes(&h);
  }
  parse_expect(parser, "writes");
  parse_expect(parser, "(");
  parse_memory(&h);
  parse_expect(parser, ")");
  if (parse_accept(parser, "reads")) {
    parse_expect(parser, "(");
    for (int count = 0; parse_next_item(parser, ")", count); count++)
      parse_memory(&h);
  }
  add_lists(&h);
  parse_attributes_clause(parser);
  parse_parts(&h, reduces);
}

static void begin_line(Printer *printer, const char *text) {
  bridge_print_newline(printer->bridge);
  print_text(printer, "%s", text);
}

static void print_argument(Printer *printer, const Intrinsic *self, int position) {
  print_value(printer, mlirBlockGetArgument(op_block(self->op, INTRINSIC_UPDATE), position));
}

static void print_size(Printer *printer, const Intrinsic *self, Size size) {
  if (size.parameter == NO_PARAMETER)
    print_text(printer, "%" PRId64, size.fixed);
  else
    print_argument(printer, self, (2 * self->operands.count) + size.parameter);
}

static void print_axes(Printer *printer, const Intrinsic *self, int first, int end) {
  print_text(printer, " (");
  for (int i = first; i < end; i++) {
    print_text(printer, "%s%%%s < ", i > first ? ", " : "", self->axes.items[i].name);
    print_size(printer, self, self->axes.items[i].extent);
  }
  print_text(printer, ")");
}

static void print_memory(Printer *printer, const Intrinsic *self, int position) {
  IntrinsicOperand operand = self->operands.items[position];
  print_argument(printer, self, 2 * position);
  print_text(printer, "[");
  print_argument(printer, self, (2 * position) + 1);
  for (int i = 0; i < self->axes.count; i++) {
    Size stride = operand.strides[i];
    bool is_fixed = stride.parameter == NO_PARAMETER;
    if (is_fixed && !stride.fixed)
      continue;
    print_text(printer, " + %%%s", self->axes.items[i].name);
    if (is_fixed && stride.fixed == 1)
      continue;
    print_text(printer, " * ");
    print_size(printer, self, stride);
  }
  print_text(printer, "] : ");
  print_type(printer, operand.element);
  if (*operand.scope) {
    print_text(printer, " in ");
    print_attribute(printer, string_attribute(op_context(self->op), operand.scope));
  }
  if (operand.alignment)
    print_text(printer, " aligned %" PRId64, operand.alignment);
}

static void print_header(Printer *printer, const Intrinsic *self) {
  for (int i = 0; i < self->parameters.count; i++) {
    if (!i)
      begin_line(printer, "    parameters (");
    print_size(printer, self, (Size){.parameter = i});
    Range range = self->parameters.items[i].range;
    if (range.low || range.high != MAX_ELEMENTS)
      print_text(printer, " in [%" PRId64 ", %" PRId64 "]", range.low, range.high);
    print_text(printer, "%s", i + 1 < self->parameters.count ? ", " : ")");
  }
  begin_line(printer, "    axes");
  print_axes(printer, self, 0, self->spatial_count);
  if (self->reducer) {
    print_text(printer, " reduce %s", self->reducer);
    print_axes(printer, self, self->spatial_count, self->axes.count);
  }
  for (int i = 0; i < self->operands.count; i++) {
    if (i < 2)
      begin_line(printer, i ? "    reads (" : "    writes (");
    print_memory(printer, self, i);
    print_text(printer, "%s", i && i + 1 < self->operands.count ? ", " : ")");
  }
}

void print_intrinsic(Printer *printer, MlirOperation op) {
  Intrinsic self = intrinsic_of(printer->arena, op);
  print_text(printer, " ");
  print_attribute(printer, symbol_attribute(op_context(op), self.name));
  if (op_string(op, "requires")) {
    print_text(printer, " requires ");
    print_attribute(printer, op_attribute(op, "requires"));
  }
  print_header(printer, &self);
  print_extra_attributes(printer, op, true);
  begin_line(printer, "formula (");
  for (int i = 0; i < op_argument_count(op); i++) {
    print_text(printer, "%s", i ? ", " : "");
    print_value(printer, op_argument(op, i));
  }
  print_text(printer, ")");
  print_region(printer, op, INTRINSIC_FORMULA);
  if (intrinsic_has_reset(op)) {
    print_text(printer, " reset");
    print_region(printer, op, INTRINSIC_RESET);
  }
  print_text(printer, " %s", self.reducer ? "update" : "body");
  print_region(printer, op, INTRINSIC_UPDATE);
}
