#include "dialects/schedule/schedule.h"

#include "dialects/schedule/named_results.h"

#include <inttypes.h>
#include <string.h>

const char *const schedule_types[] = {"stage", "loop", NULL};

MlirType handle_type(MlirContext context, HandleKind kind) {
  return bridge_type_get(context, "schedule", schedule_types[kind == HANDLE_LOOP]);
}

static int fixed_handles(const StepDef *def) { return (int)strcspn(def->handles, "+"); }

static bool takes_handles(const StepDef *def, int count) {
  int fixed = fixed_handles(def);
  return count == fixed || (count > fixed && def->handles[fixed] == '+');
}

HandleKind step_handle_kind(const StepDef *def, int position) {
  int last = fixed_handles(def) - 1;
  return def->handles[position < last ? position : last] == 'l' ? HANDLE_LOOP : HANDLE_STAGE;
}

const char *step_handles_problem(Arena *arena, const StepDef *def, int count) {
  if (takes_handles(def, count))
    return NULL;
  return arena_printf(arena, "takes %d handle%s%s, but %d were given", fixed_handles(def),
                      fixed_handles(def) == 1 ? "" : "s",
                      strchr(def->handles, '+') ? " or more" : "", count);
}

int step_handle_count(MlirOperation step) {
  int count = 0;
  while (count < op_operand_count(step) && !mlirTypeIsAIndex(value_type(op_operand(step, count))))
    count++;
  return count;
}

MlirAttribute step_text_attribute(MlirContext context, const StepDef *def, const char *text) {
  for (const AttributeDef *known = def->op.attributes; known && known->name; known++)
    if (strcmp(known->name, "text") == 0 && known->kind == ATTRIBUTE_SYMBOL)
      return symbol_attribute(context, text);
  return string_attribute(context, text);
}

const char *step_result_name(MlirOperation step, int position) {
  MlirAttribute names = op_attribute(step, "names");
  if (!names.ptr || !mlirAttributeIsAArray(names) || position >= mlirArrayAttrGetNumElements(names))
    return NULL;
  const char *name = attribute_text(mlirArrayAttrGetElement(names, position));
  return name && *name ? name : NULL;
}

static bool verify_numbers(MlirOperation step) {
  MlirAttribute numbers = step_numbers(step);
  if (numbers.ptr && !mlirAttributeIsAArray(numbers))
    return op_error(step, "attribute 'numbers' must be a list");
  int operand = step_handle_count(step);
  for (intptr_t i = 0; numbers.ptr && i < mlirArrayAttrGetNumElements(numbers); i++) {
    MlirAttribute number = mlirArrayAttrGetElement(numbers, i);
    bool is_operand = mlirAttributeIsAUnit(number) && operand < op_operand_count(step) &&
                      mlirTypeIsAIndex(value_type(op_operand(step, operand)));
    if (!is_operand &&
        !(mlirAttributeIsAInteger(number) &&
          mlirTypeEqual(mlirAttributeGetType(number), mlirIntegerTypeGet(op_context(step), 64))))
      return op_error(step, "each of its numbers must be an integer or an index operand");
    operand += is_operand;
  }
  return operand == op_operand_count(step) ||
         op_error(step, "has an index operand that is none of its numbers");
}

bool verify_step(MlirOperation step, Arena *arena) {
  const StepDef *def = (const StepDef *)op_def(step);
  if (!verify_in_script(step))
    return false;
  const char *problem = step_handles_problem(arena, def, step_handle_count(step));
  if (problem)
    return op_error(step, "%s", problem);
  for (int i = 0; i < step_handle_count(step); i++) {
    MlirType expected = handle_type(op_context(step), step_handle_kind(def, i));
    if (!mlirTypeEqual(value_type(op_operand(step, i)), expected))
      return op_error(step, "operand %d must be a %s", i, type_text(arena, expected));
  }
  MlirType result = handle_type(op_context(step), def->result_kind);
  for (int i = 0; i < op_result_count(step); i++)
    if (!mlirTypeEqual(value_type(op_result(step, i)), result))
      return op_error(step, "each result must be a %s", type_text(arena, result));
  return verify_numbers(step);
}

static void parse_numbers(Parser *parser) {
  VEC(MlirAttribute) numbers = {0};
  while (parse_next_item(parser, "]", numbers.count)) {
    BridgeOperand operand;
    bool is_operand = parse_optional_operand(parser, &operand);
    if (is_operand)
      parser_add_operand(parser, operand, mlirIndexTypeGet(parser->context));
    VEC_PUSH(parser->arena, &numbers,
             is_operand ? mlirUnitAttrGet(parser->context)
                        : int_attribute(parser->context, parse_int(parser)));
  }
  parser_add_attribute(parser, "numbers",
                       mlirArrayAttrGet(parser->context, numbers.count, numbers.items));
}

void parse_step(Parser *parser) {
  const StepDef *def = parser->row;
  OperandList handles = fixed_handles(def) ? parse_operands(parser) : (OperandList){0};
  const char *problem = step_handles_problem(parser->arena, def, handles.count);
  if (problem)
    parse_error(parser, "%s", problem);
  for (int i = 0; i < handles.count; i++)
    parser_add_operand(parser, handles.items[i],
                       handle_type(parser->context, step_handle_kind(def, i)));
  bool has_numbers = parse_accept(parser, "[");
  if (has_numbers)
    parse_numbers(parser);
  for (const AttributeDef *attribute = def->op.attributes; attribute && attribute->name;
       attribute++)
    if (!has_numbers && !attribute->optional && strcmp(attribute->name, "numbers") == 0)
      parse_error(parser, "expected numbers in brackets, as in: %s", def->op.example);
  // A generic op on the next line also begins with a string, so only take one that is due.
  for (const AttributeDef *attribute = def->op.attributes; attribute && attribute->name;
       attribute++)
    if (strcmp(attribute->name, "text") == 0)
      parser_add_attribute(parser, "text",
                           attribute->kind == ATTRIBUTE_SYMBOL
                               ? parse_symbol(parser, "a name that begins with '@'")
                               : parse_string(parser, "a name in quotes"));
    else if (strcmp(attribute->name, "map") == 0)
      parser_add_attribute(parser, "map", parse_attribute(parser));
  parse_attribute_dictionary(parser);
  if (def->op.results)
    parser_add_named_results(parser, handle_type(parser->context, def->result_kind));
}

// Whether parsing will get the names back from the results. MLIR renames a result whose name is
// taken or is no identifier, which matters unless the step only finds things.
static bool names_are_evident(Printer *printer, MlirOperation step) {
  if (op_is(step, "schedule.stage") || op_is(step, "schedule.loops"))
    return true;
  for (int i = 0; i < op_result_count(step); i++) {
    const char *name = step_result_name(step, i);
    if (name && !bridge_prints_as(printer->bridge, op_result(step, i), name))
      return false;
  }
  return true;
}

void print_step(Printer *printer, MlirOperation step) {
  int operand = step_handle_count(step);
  print_text(printer, "%s", operand ? " " : "");
  print_operands(printer, step, 0, operand);
  MlirAttribute numbers = step_numbers(step);
  if (numbers.ptr) {
    print_text(printer, " [");
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(numbers); i++) {
      MlirAttribute number = mlirArrayAttrGetElement(numbers, i);
      print_text(printer, "%s", i ? ", " : "");
      if (mlirAttributeIsAUnit(number))
        print_value(printer, op_operand(step, operand++));
      else
        print_text(printer, "%" PRId64, mlirIntegerAttrGetValueInt(number));
    }
    print_text(printer, "]");
  }
  if (op_string(step, "text")) {
    print_text(printer, " ");
    print_attribute(printer, op_attribute(step, "text"));
  }
  if (op_attribute(step, "map").ptr) {
    // In full, since "%S #map" would be read as a result of %S.
    Text map = {.arena = printer->arena};
    mlirAttributePrint(op_attribute(step, "map"), text_append_piece, &map);
    print_text(printer, " %s", text_string(&map));
  }
  const char *omitted[] = {"numbers", "text", "map",
                           names_are_evident(printer, step) ? "names" : NULL, NULL};
  bridge_print_attribute_dictionary(printer->bridge, step, omitted);
}

MlirOperation schedule_script(Builder *b, const char *kernel) {
  return IR_OP(b, "schedule.script", ATTRIBUTES({"kernel", symbol_attribute(b->context, kernel)}),
               .regions = 1);
}

static void parse_script(Parser *parser) {
  parser_add_attribute(parser, "kernel", parse_symbol(parser, "a kernel, such as @matmul"));
  parse_attributes_clause(parser);
  parse_region(parser, (OperandList){0});
}

static void print_script(Printer *printer, MlirOperation script) {
  print_text(printer, " ");
  print_attribute(printer, op_attribute(script, "kernel"));
  print_extra_attributes(printer, script, true);
  print_region(printer, script, 0);
}

bool verify_script_body(MlirOperation script, Arena *arena) {
  (void)arena;
  if (op_argument_count(script))
    return op_error(script, "its body takes no arguments");
  FOR_EACH_OP (op, op_body(script))
    if (!op_in_dialect(op, "schedule") && !op_is(op, "arith.constant"))
      return op_error(op, "cannot be part of a script, which holds only steps and constants");
  return true;
}

static const OpDef ops[] = {
    {.name = "schedule.script",
     .summary = "The steps that schedule one kernel, in order. A kernel with a script gets no "
                "default schedule, so an empty one leaves it as it is.",
     .example = "schedule.script @matmul {\n"
                "  %C = schedule.stage \"C\"\n"
                "  %i, %j, %k = schedule.loops %C\n"
                "  schedule.parallel %i\n"
                "}",
     ATTRIBUTE_DEFS({"kernel", ATTRIBUTE_SYMBOL, false, "The function that it applies to."}),
     .regions = 1,
     .traits = BRIDGE_NO_TERMINATOR | BRIDGE_ISOLATED,
     .parent = "builtin.module",
     .verify = verify_script_body,
     .parse = parse_script,
     .print = print_script},
};

const OpTable schedule_script_ops = OP_TABLE(ops);
