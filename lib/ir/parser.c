#include "ir/syntax.h"

#include "support/input_limits.h"

Parser parser_new(Arena *arena, BridgeParser *bridge) {
  return (Parser){.bridge = bridge,
                  .context = bridge_parser_context(bridge),
                  .arena = arena,
                  .indices = {.arena = arena}};
}

void parse_error(Parser *parser, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!parser->failed)
    bridge_parser_error(parser->bridge, arena_vprintf(parser->arena, format, arguments));
  va_end(arguments);
  parser->failed = true;
}

bool parse_accept(Parser *parser, const char *token) {
  return !parser->failed && bridge_parse_token(parser->bridge, token);
}

void parse_expect(Parser *parser, const char *token) {
  if (!parse_accept(parser, token))
    parse_error(parser, "expected '%s'", token);
}

bool parse_next_item(Parser *parser, const char *closing, int items_so_far) {
  if (parse_accept(parser, closing))
    return false;
  if (items_so_far && !parse_accept(parser, ","))
    parse_error(parser, "expected ',' or '%s'", closing);
  return !parser->failed;
}

static bool was_parsed(Parser *parser, BridgeParse outcome) {
  parser->failed |= outcome == BRIDGE_MALFORMED;
  return outcome == BRIDGE_PARSED;
}

bool parse_optional_int(Parser *parser, int64_t *value) {
  return !parser->failed && was_parsed(parser, bridge_parse_integer(parser->bridge, value));
}

int64_t parse_int(Parser *parser) {
  int64_t value = 0;
  if (!parse_optional_int(parser, &value))
    parse_error(parser, "expected an integer");
  return value;
}

bool parse_optional_operand(Parser *parser, BridgeOperand *operand) {
  return !parser->failed && was_parsed(parser, bridge_parse_operand(parser->bridge, operand));
}

BridgeOperand parse_operand(Parser *parser) {
  BridgeOperand operand = {.name = string_ref("%")};
  if (!parse_optional_operand(parser, &operand))
    parse_error(parser, "expected an SSA name");
  return operand;
}

OperandList parse_operands(Parser *parser) {
  OperandList operands = {0};
  BridgeOperand first;
  if (!parse_optional_operand(parser, &first))
    return operands;
  VEC_PUSH(parser->arena, &operands, first);
  while (parse_accept(parser, ","))
    VEC_PUSH(parser->arena, &operands, parse_operand(parser));
  return operands;
}

void parse_bindings(Parser *parser, OperandList *arguments, OperandList *operands) {
  parse_expect(parser, "(");
  for (int count = 0; parse_next_item(parser, ")", count); count++) {
    VEC_PUSH(parser->arena, arguments, parse_operand(parser));
    parse_expect(parser, "=");
    VEC_PUSH(parser->arena, operands, parse_operand(parser));
  }
}

const char *operand_name(Parser *parser, BridgeOperand operand) {
  return arena_string(parser->arena, operand.name.data + 1, operand.name.length - 1);
}

MlirAttribute operand_names(Parser *parser, OperandList operands) {
  const char **names = ARENA_NEW(parser->arena, const char *, operands.count);
  for (int i = 0; i < operands.count; i++)
    names[i] = operand_name(parser, operands.items[i]);
  return strings_attribute(parser->context, names, operands.count);
}

MlirType parse_type(Parser *parser) {
  MlirType type = parser->failed ? NO_TYPE : bridge_parse_type(parser->bridge);
  parser->failed |= !type.ptr;
  return type;
}

MlirAttribute parse_attribute(Parser *parser) {
  MlirAttribute attribute = parser->failed ? NO_ATTRIBUTE : bridge_parse_attribute(parser->bridge);
  parser->failed |= !attribute.ptr;
  return attribute;
}

static MlirAttribute parse_required(Parser *parser, MlirAttribute (*parse)(BridgeParser *),
                                    const char *what) {
  MlirAttribute attribute = parser->failed ? NO_ATTRIBUTE : parse(parser->bridge);
  if (!attribute.ptr)
    parse_error(parser, "expected %s", what);
  return attribute;
}

MlirAttribute parse_string(Parser *parser, const char *what) {
  return parse_required(parser, bridge_parse_string, what);
}

MlirAttribute parse_keyword(Parser *parser, const char *what) {
  return parse_required(parser, bridge_parse_keyword, what);
}

MlirAttribute parse_symbol(Parser *parser, const char *what) {
  return parse_required(parser, bridge_parse_symbol, what);
}

void parse_attribute_dictionary(Parser *parser) {
  parser->failed = parser->failed || !bridge_parse_attribute_dictionary(parser->bridge);
}

void parse_attributes_clause(Parser *parser) {
  if (parse_accept(parser, "attributes"))
    parse_attribute_dictionary(parser);
}

void parse_typed_region(Parser *parser, OperandList arguments, const MlirType *types) {
  parser->failed = parser->failed ||
                   !bridge_parse_region(parser->bridge, arguments.items, arguments.count, types);
}

void parse_region(Parser *parser, OperandList arguments) {
  MlirType *types = ARENA_NEW(parser->arena, MlirType, arguments.count);
  for (int i = 0; i < arguments.count; i++)
    types[i] = mlirIndexTypeGet(parser->context);
  parse_typed_region(parser, arguments, types);
}

TypeList parse_operand_types(Parser *parser, OperandList operands) {
  TypeList types = {0};
  for (int i = 0; i < operands.count; i++) {
    parse_expect(parser, i ? "," : ":");
    VEC_PUSH(parser->arena, &types, parse_type(parser));
    parser_add_operand(parser, operands.items[i], types.items[i]);
  }
  return types;
}

void parse_attributes_and_result(Parser *parser) {
  parse_attribute_dictionary(parser);
  parse_expect(parser, ":");
  parser_add_result(parser, parse_type(parser));
}

void parser_add_operand(Parser *parser, BridgeOperand operand, MlirType type) {
  parser->failed = parser->failed || !bridge_parser_add_operand(parser->bridge, operand, type);
}

void parser_add_attribute(Parser *parser, const char *name, MlirAttribute value) {
  if (!parser->failed && value.ptr)
    bridge_parser_add_attribute(parser->bridge, name, value);
}

void parser_add_result(Parser *parser, MlirType type) {
  if (!parser->failed)
    bridge_parser_add_result(parser->bridge, type);
}

Index scope_variable(Parser *parser, IndexScope *scope, BridgeOperand name) {
  for (int i = 0; i < scope->names.count; i++)
    if (mlirStringRefEqual(scope->names.items[i].name, name.name) &&
        scope->names.items[i].number == name.number)
      return index_of_atom(&parser->indices, scope->atoms.items[i]);
  Index variable = index_placeholder(&parser->indices, (Range){-INDEX_UNBOUNDED, INDEX_UNBOUNDED});
  VEC_PUSH(parser->arena, &scope->names, name);
  VEC_PUSH(parser->arena, &scope->atoms, variable.terms[0].atom);
  return variable;
}

static Index parse_sum(Parser *parser, IndexScope *scope, int depth);

static Index parse_primary(Parser *parser, IndexScope *scope, int depth) {
  BridgeOperand name;
  if (depth > DEEPEST_INDEX)
    parse_error(parser, "an index may nest at most %d deep", DEEPEST_INDEX);
  if (parse_optional_operand(parser, &name))
    return scope_variable(parser, scope, name);
  if (parse_accept(parser, "-"))
    return index_scale(&parser->indices, parse_primary(parser, scope, depth + 1), -1);
  if (parse_accept(parser, "(")) {
    Index inner = parse_sum(parser, scope, depth + 1);
    parse_expect(parser, ")");
    return inner;
  }
  int64_t constant = 0;
  if (!parse_optional_int(parser, &constant))
    parse_error(parser, "expected an index: an SSA name, an integer or '('");
  return index_offset(&parser->indices, index_constant(0), constant);
}

static int64_t parse_divisor(Parser *parser, IndexScope *scope, int depth) {
  Index divisor = parse_primary(parser, scope, depth);
  if (index_is_constant(divisor) && divisor.constant > 0)
    return divisor.constant;
  parse_error(parser, "an index may be divided only by a positive constant");
  return 1;
}

static Index parse_product(Parser *parser, IndexScope *scope, int depth) {
  IndexContext *indices = &parser->indices;
  Index left = parse_primary(parser, scope, depth);
  for (;; depth++) {
    if (parse_accept(parser, "*")) {
      Index right = parse_primary(parser, scope, depth);
      if (!index_is_constant(left) && !index_is_constant(right))
        parse_error(parser, "an index may be multiplied only by a constant");
      left = index_is_constant(right) ? index_scale(indices, left, right.constant)
                                      : index_scale(indices, right, left.constant);
    } else if (parse_accept(parser, "floordiv")) {
      left = index_floordiv(indices, left, parse_divisor(parser, scope, depth));
    } else if (parse_accept(parser, "mod")) {
      left = index_mod(indices, left, parse_divisor(parser, scope, depth));
    } else {
      return left;
    }
  }
}

static Index parse_sum(Parser *parser, IndexScope *scope, int depth) {
  Index sum = parse_product(parser, scope, depth);
  for (;;) {
    if (parse_accept(parser, "+"))
      sum = index_add(&parser->indices, sum, parse_product(parser, scope, depth));
    else if (parse_accept(parser, "-"))
      sum = index_sub(&parser->indices, sum, parse_product(parser, scope, depth));
    else
      return sum;
  }
}

Index parse_index(Parser *parser, IndexScope *scope) {
  Index index = parse_sum(parser, scope, 0);
  if (parser->indices.overflowed)
    parse_error(parser, "this index overflows");
  return index;
}

IndexList parse_subscripts(Parser *parser, IndexScope *scope) {
  IndexList indices = {0};
  parse_expect(parser, "[");
  while (parse_next_item(parser, "]", indices.count))
    VEC_PUSH(parser->arena, &indices, parse_index(parser, scope));
  return indices;
}

IndexList parse_conditions(Parser *parser, IndexScope *scope) {
  IndexList conditions = {0};
  do {
    Index left = parse_index(parser, scope);
    bool below = parse_accept(parser, "<");
    if (!below && !parse_accept(parser, ">"))
      parse_error(parser, "expected '<', '<=', '>' or '>='");
    bool strict = !parse_accept(parser, "=");
    Index excess = index_sub(&parser->indices, left, parse_index(parser, scope));
    Index slack = index_scale(&parser->indices, excess, below ? -1 : 1);
    VEC_PUSH(parser->arena, &conditions, index_offset(&parser->indices, slack, -strict));
  } while (parse_accept(parser, ","));
  return conditions;
}

static void add_map(Parser *parser, const char *name, const IndexScope *scope, IndexList indices) {
  if (indices.count)
    parser_add_attribute(parser, name,
                         mlirAffineMapAttrGet(indices_to_map(parser->context, parser->arena,
                                                             indices, scope->atoms)));
}

void parser_add_access(Parser *parser, const IndexScope *scope, Access access) {
  add_map(parser, "indices", scope, access.indices);
  add_map(parser, "guard", scope, access.guard);
  for (int i = 0; i < scope->names.count; i++)
    parser_add_operand(parser, scope->names.items[i], mlirIndexTypeGet(parser->context));
}
