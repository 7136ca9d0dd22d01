// The ops that leave parts of a script open, and so make it a template for the tuner.
#include "dialects/schedule/schedule.h"

#include "dialects/schedule/named_results.h"

#include <inttypes.h>

bool verify_in_script(MlirOperation op) {
  return op_is(op_parent(op), "schedule.script") || op_is(op_parent(op), "schedule.case") ||
         op_error(op, "must be directly inside 'schedule.script'");
}

static bool verify_point(MlirOperation op) {
  return verify_in_script(op) && (*op_string(op, "text") || op_error(op, "needs a name"));
}

static const char *result_name(MlirOperation op, int position) {
  const char *name = step_result_name(op, position);
  return name ? name : op_string(op, "text");
}

//===--- Numbers ---===//

static void parse_sample(Parser *parser) {
  parser_add_attribute(parser, "text", parse_string(parser, "the point's name in quotes"));
  IntList numbers = {0};
  parse_expect(parser, "[");
  while (parse_next_item(parser, "]", numbers.count))
    VEC_PUSH(parser->arena, &numbers, parse_int(parser));
  parser_add_attribute(parser, "numbers",
                       ints_attribute(parser->context, numbers.items, numbers.count));
  parse_attribute_dictionary(parser);
  parser_add_named_results(parser, mlirIndexTypeGet(parser->context));
}

static void parse_sample_tile(Parser *parser) {
  parser_add_operand(parser, parse_operand(parser), handle_type(parser->context, HANDLE_LOOP));
  parse_sample(parser);
}

static void print_sample(Printer *printer, MlirOperation op) {
  print_text(printer, "%s", op_operand_count(op) ? " " : "");
  print_operands(printer, op, 0, op_operand_count(op));
  print_text(printer, " ");
  print_attribute(printer, op_attribute(op, "text"));
  IntList numbers = attribute_ints(printer->arena, step_numbers(op));
  print_text(printer, " [");
  for (int i = 0; i < numbers.count; i++)
    print_text(printer, "%s%" PRId64, i ? ", " : "", numbers.items[i]);
  print_text(printer, "]");
  bridge_print_attribute_dictionary(printer->bridge, op,
                                    (const char *[]){"text", "numbers", "names", NULL});
}

static bool verify_index_results(MlirOperation op) {
  for (int i = 0; i < op_result_count(op); i++)
    if (!mlirTypeIsAIndex(value_type(op_result(op, i))))
      return op_error(op, "each result must be an index");
  return true;
}

static bool verify_sample(MlirOperation op, Arena *arena) {
  return verify_point(op) && verify_index_results(op) &&
         (attribute_ints(arena, step_numbers(op)).count ||
          op_error(op, "needs at least one value, which is its default"));
}

static bool verify_loops(MlirOperation op, ValueList values, const char *what) {
  for (int i = 0; i < values.count; i++)
    if (!mlirTypeEqual(value_type(values.items[i]), handle_type(op_context(op), HANDLE_LOOP)))
      return op_error(op, "each %s must be a loop", what);
  return true;
}

static bool verify_sample_tile(MlirOperation op, Arena *arena) {
  if (!verify_point(op) || !verify_index_results(op) ||
      !verify_loops(op, op_operands(arena, op), "operand"))
    return false;
  IntList sizes = attribute_ints(arena, step_numbers(op));
  IntList most = attribute_ints(arena, op_attribute(op, "most"));
  if (!sizes.count || sizes.count != op_result_count(op))
    return op_error(op, "needs one default for each result, but has %d for %d", sizes.count,
                    op_result_count(op));
  if (op_attribute(op, "most").ptr && most.count != sizes.count)
    return op_error(op, "needs one limit in 'most' for each result, but has %d for %d", most.count,
                    sizes.count);
  for (int i = 0; i < sizes.count; i++)
    if (sizes.items[i] < 1 || (most.count && sizes.items[i] > most.items[i]))
      return op_error(op, "each default must be positive, and within its limit");
  return true;
}

//===--- Alternatives ---===//

static void parse_choose(Parser *parser) {
  parser_add_attribute(parser, "text", parse_string(parser, "the point's name in quotes"));
  parse_attributes_clause(parser);
  parser_add_named_results(parser, handle_type(parser->context, HANDLE_LOOP));
  parse_region(parser, (OperandList){0});
}

static void parse_case(Parser *parser) {
  parse_attributes_clause(parser);
  parse_region(parser, (OperandList){0});
}

static void print_with_body(Printer *printer, MlirOperation op) {
  if (op_is(op, "schedule.choose")) {
    print_text(printer, " ");
    print_attribute(printer, op_attribute(op, "text"));
  }
  print_extra_attributes(printer, op, true);
  print_region(printer, op, 0);
}

MlirOperation case_yield(MlirOperation alternative) {
  FOR_EACH_OP (op, op_body(alternative))
    if (op_is(op, "schedule.yield"))
      return op;
  return NO_OP;
}

static bool verify_choose(MlirOperation op, Arena *arena) {
  ValueList results = {0};
  for (int i = 0; i < op_result_count(op); i++)
    VEC_PUSH(arena, &results, op_result(op, i));
  if (!verify_point(op) || !verify_loops(op, results, "result"))
    return false;
  if (op_argument_count(op) || block_is_empty(op_body(op)))
    return op_error(op, "needs at least one 'schedule.case', and its body takes no arguments");
  FOR_EACH_OP (alternative, op_body(op))
    if (!op_is(alternative, "schedule.case"))
      return op_error(alternative, "must be inside a 'schedule.case'");
  return true;
}

static bool verify_case(MlirOperation op, Arena *arena) {
  MlirOperation yield = case_yield(op);
  int given = yield.ptr ? op_operand_count(yield) : 0, wanted = op_result_count(op_parent(op));
  if (given != wanted)
    return op_error(op, "yields %d loops, but its 'schedule.choose' has %d results", given, wanted);
  return verify_script_body(op, arena);
}

static void parse_yield(Parser *parser) {
  OperandList loops = parse_operands(parser);
  for (int i = 0; i < loops.count; i++)
    parser_add_operand(parser, loops.items[i], handle_type(parser->context, HANDLE_LOOP));
  parse_attribute_dictionary(parser);
}

static void print_yield(Printer *printer, MlirOperation op) {
  print_text(printer, " ");
  print_operands(printer, op, 0, op_operand_count(op));
  print_extra_attributes(printer, op, false);
}

static bool verify_yield(MlirOperation op, Arena *arena) {
  if (op_next(op).ptr || !op_operand_count(op))
    return op_error(op, "must end its case, and give at least one loop");
  return verify_loops(op, op_operands(arena, op), "operand");
}

#define POINT_NAME STEP_TEXT("The point's name, under which a database keeps its decision.")
#define RESULT_NAMES {"names", ATTRIBUTE_STRINGS, true, "The results' names."}

static const OpDef ops[] = {
    {.name = "schedule.sample",
     .summary = "A number that the tuner may choose, for use in any step's brackets. Without a "
                "tuner it is the first. One without a result only notes a point of a rule.",
     .example = "%rows = schedule.sample \"rows\" [6, 4, 8]",
     .results = "number?",
     ATTRIBUTE_DEFS(POINT_NAME, {"numbers", ATTRIBUTE_INTS, false, "Its values."}, RESULT_NAMES),
     .verify = verify_sample,
     .parse = parse_sample,
     .print = print_sample,
     .name_result = result_name},
    {.name = "schedule.sample_tile",
     .summary = "Factors for splitting a loop, which the tuner chooses from the loop's extent, "
                "innermost first. Their points are called `NAME.0`, `NAME.1` and so on.",
     .example = "%block, %rows = schedule.sample_tile %i \"i\" [8, 4] {most = [64, 12]}",
     .operands = "loop",
     .results = "factors...",
     ATTRIBUTE_DEFS(POINT_NAME, {"numbers", ATTRIBUTE_INTS, false, "The factors without a tuner."},
                    {"most", ATTRIBUTE_INTS, true, "A limit for each factor."}, RESULT_NAMES),
     .verify = verify_sample_tile,
     .parse = parse_sample_tile,
     .print = print_sample,
     .name_result = result_name},
    {.name = "schedule.choose",
     .summary = "Applies the steps of one of its cases, which the tuner may choose. Without a "
                "tuner it is the first. Its results are the loops that the case yields.",
     .example = "schedule.choose \"unroll\" {\n"
                "  schedule.case {\n"
                "    schedule.unroll %k\n"
                "  }\n"
                "  schedule.case {\n"
                "  }\n"
                "}",
     .results = "loops...",
     ATTRIBUTE_DEFS(POINT_NAME, RESULT_NAMES),
     .regions = 1,
     .traits = BRIDGE_NO_TERMINATOR,
     .verify = verify_choose,
     .parse = parse_choose,
     .print = print_with_body,
     .name_result = result_name},
    {.name = "schedule.case",
     .summary = "One alternative of a `schedule.choose`: any steps, further points, or nothing.",
     .example = "schedule.case {\n"
                "  schedule.reorder %j, %i\n"
                "  schedule.yield %j\n"
                "}",
     .regions = 1,
     .traits = BRIDGE_NO_TERMINATOR,
     .parent = "schedule.choose",
     .verify = verify_case,
     .parse = parse_case,
     .print = print_with_body},
    {.name = "schedule.yield",
     .summary = "Ends a case, and gives the results of its `schedule.choose`.",
     .example = "schedule.yield %outer, %inner",
     .operands = "loops...",
     .parent = "schedule.case",
     .verify = verify_yield,
     .parse = parse_yield,
     .print = print_yield},
};

const OpTable schedule_sampling_ops = OP_TABLE(ops);
