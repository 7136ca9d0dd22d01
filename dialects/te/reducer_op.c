// te.reducer: a reducer that the program defines.
#include "dialects/te/reducer.h"

#include "ir/arith.h"

ValueList definition_identity(Builder *b, MlirOperation definition) {
  MlirAttribute identity = op_attribute(definition, "identity");
  ValueList values = {0};
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(identity); i++) {
    MlirAttribute value = mlirArrayAttrGetElement(identity, i);
    VEC_PUSH(b->arena, &values,
             IR_VALUE(b, "arith.constant", RESULT(mlirAttributeGetType(value)),
                      ATTRIBUTES({"value", value})));
  }
  return values;
}

ValueList definition_combine(Builder *b, MlirOperation definition, ValueList totals,
                             ValueList terms) {
  Map values = {0};
  for (int i = 0; i < totals.count; i++) {
    value_map_put(b->arena, &values, op_argument(definition, i), totals.items[i]);
    value_map_put(b->arena, &values, op_argument(definition, totals.count + i), terms.items[i]);
  }
  FOR_EACH_OP (op, op_body(definition))
    if (op_next(op).ptr)
      ir_clone(b, op, &values);
  ValueList results = op_operands(b->arena, op_terminator(definition));
  for (int i = 0; i < results.count; i++)
    results.items[i] = value_map_get(&values, results.items[i]);
  return results;
}

// The types of the totals and then of the terms; none when the identity is not a list of numbers.
static TypeList argument_types(Arena *arena, MlirAttribute identity) {
  TypeList types = {0};
  intptr_t count =
      identity.ptr && mlirAttributeIsAArray(identity) ? mlirArrayAttrGetNumElements(identity) : 0;
  for (intptr_t i = 0; i < 2 * count; i++) {
    MlirAttribute value = mlirArrayAttrGetElement(identity, i % count);
    if (!mlirAttributeIsAInteger(value) && !mlirAttributeIsAFloat(value))
      return (TypeList){0};
    MlirType type = mlirAttributeGetType(value);
    if (!element_code(type) || !mlirTypeEqual(type, scalar_type(type)))
      return (TypeList){0};
    VEC_PUSH(arena, &types, type);
  }
  return types;
}

static const char identity_rule[] =
    "needs an identity that lists one signless number for each component, and a total and then a "
    "term of each of their types";

static void parse_reducer(Parser *parser) {
  MlirAttribute name = parse_symbol(parser, "the reducer's name, such as @argmax");
  if (name.ptr)
    parser_add_attribute(parser, "sym_name",
                         string_attribute(parser->context, attribute_text(name)));
  if (parse_accept(parser, "ordered"))
    parser_add_attribute(parser, "ordered", mlirUnitAttrGet(parser->context));
  if (parse_accept(parser, "trusted"))
    parser_add_attribute(parser, "trusted", mlirUnitAttrGet(parser->context));
  parse_expect(parser, "(");
  OperandList arguments = parse_operands(parser);
  parse_expect(parser, ")");
  parse_expect(parser, "identity");
  MlirAttribute identity = parse_attribute(parser);
  TypeList types = argument_types(parser->arena, identity);
  if (!types.count || types.count != arguments.count)
    parse_error(parser, "%s", identity_rule);
  parser_add_attribute(parser, "identity", identity);
  parse_attributes_clause(parser);
  parse_typed_region(parser, arguments, types.items);
}

static void print_reducer(Printer *printer, MlirOperation reducer) {
  print_text(printer, " ");
  print_attribute(printer, symbol_attribute(op_context(reducer), op_string(reducer, "sym_name")));
  print_text(printer, "%s%s (", op_attribute(reducer, "ordered").ptr ? " ordered" : "",
             op_attribute(reducer, "trusted").ptr ? " trusted" : "");
  for (int i = 0; i < op_argument_count(reducer); i++) {
    print_text(printer, "%s", i ? ", " : "");
    print_value(printer, op_argument(reducer, i));
  }
  print_text(printer, ") identity ");
  print_attribute(printer, op_attribute(reducer, "identity"));
  print_extra_attributes(printer, reducer, true);
  print_region(printer, reducer, 0);
}

static bool verify_word(MlirOperation reducer, const char *name) {
  MlirAttribute word = op_attribute(reducer, name);
  return !word.ptr || mlirAttributeIsAUnit(word) ||
         op_error(reducer, "'%s' takes no value; write it after the name, or leave it out", name);
}

static bool verify_reducer(MlirOperation reducer, Arena *arena) {
  if (!verify_word(reducer, "ordered") || !verify_word(reducer, "trusted"))
    return false;
  TypeList types = argument_types(arena, op_attribute(reducer, "identity"));
  bool fits = types.count && types.count == op_argument_count(reducer);
  for (int i = 0; fits && i < types.count; i++)
    fits = mlirTypeEqual(types.items[i], value_type(op_argument(reducer, i)));
  return fits || op_error(reducer, "%s", identity_rule);
}

static bool verify_reducer_body(MlirOperation reducer, Arena *arena) {
  (void)arena;
  MlirOperation yield = op_terminator(reducer);
  if (!op_is(yield, "te.yield"))
    return op_error(reducer, "its body must end with 'te.yield'");
  FOR_EACH_OP (op, op_body(reducer))
    if (!op_same(op, yield) && !op_is_scalar_arithmetic(op))
      return op_error(op, "cannot be part of a reducer, which holds only scalar arithmetic");
  bool fits = 2 * op_operand_count(yield) == op_argument_count(reducer);
  for (int i = 0; fits && i < op_operand_count(yield); i++)
    fits = mlirTypeEqual(value_type(op_operand(yield, i)), value_type(op_argument(reducer, i)));
  return fits || op_error(yield, "must give a new total of each component's type");
}

static const OpDef ops[] = {
    {.name = "te.reducer",
     .summary = "Defines how a total and a term combine, for tuples too. It must be commutative "
                "and associative unless it is `ordered`.",
     .example = "te.reducer @sum_and_count (%sum, %count, %x, %n) identity [0.0 : f32, 0 : i32] {\n"
                "  %0 = arith.addf %sum, %x : f32\n"
                "  %1 = arith.addi %count, %n : i32\n"
                "  te.yield %0, %1 : f32, i32\n"
                "}",
     ATTRIBUTE_DEFS(
         {"sym_name", ATTRIBUTE_STRING, false, "Its name."},
         {"identity", ATTRIBUTE_ANY, false, "The total of no terms."},
         {"ordered", ATTRIBUTE_ANY, true,
          "After the name: terms are combined in row-major order, which no schedule may change."},
         {"trusted", ATTRIBUTE_ANY, true,
          "After the name: its laws are tested only on the numbers 1 to 3."}),
     .regions = 1,
     .traits = BRIDGE_ISOLATED,
     .parent = "builtin.module",
     .verify = verify_reducer,
     .verify_regions = verify_reducer_body,
     .parse = parse_reducer,
     .print = print_reducer},
};

const OpTable te_reducer_ops = OP_TABLE(ops);
