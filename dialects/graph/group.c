// graph.fused and graph.yield.
#include "dialects/graph/graph.h"

OpList group_members(Arena *arena, MlirOperation op) {
  OpList members = {0};
  if (graph_op(op))
    VEC_PUSH(arena, &members, op);
  if (op_is_group(op))
    FOR_EACH_OP (member, op_body(op))
      if (graph_op(member))
        VEC_PUSH(arena, &members, member);
  return members;
}

static void parse_group(Parser *parser) {
  parse_expect(parser, "->");
  do
    parser_add_result(parser, parse_type(parser));
  while (parse_accept(parser, ","));
  parse_attributes_clause(parser);
  parse_region(parser, (OperandList){0});
}

static void print_group(Printer *printer, MlirOperation group) {
  for (int i = 0; i < op_result_count(group); i++) {
    print_text(printer, "%s", i ? ", " : " -> ");
    print_type(printer, value_type(op_result(group, i)));
  }
  print_extra_attributes(printer, group, true);
  print_region(printer, group, 0);
}

static bool verify_group(MlirOperation group, Arena *arena) {
  (void)arena;
  if (!verify_graph_placement(group))
    return false;
  if (op_argument_count(group))
    return op_error(group, "its body takes no arguments; it uses the values around it");
  MlirOperation yield = op_terminator(group);
  if (!op_is(yield, "graph.yield"))
    return op_error(group, "its body must end with 'graph.yield'");
  FOR_EACH_OP (op, op_body(group))
    if (!graph_op(op) && !op_same(op, yield))
      return op_error(op, "cannot be part of a group, which holds only graph operators");
  return true;
}

static bool verify_group_yield(MlirOperation yield, Arena *arena) {
  MlirOperation group = op_parent(yield);
  if (op_operand_count(yield) != op_result_count(group))
    return op_error(yield, "gives %d values, but its group has %d results", op_operand_count(yield),
                    op_result_count(group));
  for (int i = 0; i < op_result_count(group); i++) {
    MlirType given = value_type(op_operand(yield, i)), wanted = value_type(op_result(group, i));
    if (!mlirTypeEqual(given, wanted))
      return op_error(yield, "gives %s, but result %d of its group is %s", type_text(arena, given),
                      i, type_text(arena, wanted));
    const char *problem = graph_type_problem(wanted);
    if (problem)
      return op_error(group, "its result, %s, %s", type_text(arena, wanted), problem);
  }
  return true;
}

static void parse_group_yield(Parser *parser) {
  OperandList values = parse_operands(parser);
  parse_attribute_dictionary(parser);
  for (int i = 0; i < values.count; i++) {
    parse_expect(parser, i ? "," : ":");
    parser_add_operand(parser, values.items[i], parse_type(parser));
  }
}

static void print_group_yield(Printer *printer, MlirOperation yield) {
  print_text(printer, " ");
  print_operands(printer, yield, 0, op_operand_count(yield));
  print_extra_attributes(printer, yield, false);
  for (int i = 0; i < op_operand_count(yield); i++) {
    print_text(printer, "%s", i ? ", " : " : ");
    print_type(printer, value_type(op_operand(yield, i)));
  }
}

static const OpDef ops[] = {
    {.name = "graph.fused",
     .summary = "A group of operators that becomes one kernel. They use the values around it.",
     .example = "%y = graph.fused -> tensor<8xf32> {\n"
                "  %sum = graph.add %a, %b : tensor<8xf32>, tensor<8xf32>\n"
                "  %positive = graph.relu %sum : tensor<8xf32>\n"
                "  graph.yield %positive : tensor<8xf32>\n"
                "}",
     .results = "first others...",
     .regions = 1,
     .traits = BRIDGE_PURE,
     .verify = verify_group,
     .parse = parse_group,
     .print = print_group},
    {.name = "graph.yield",
     .summary = "Gives the results of a group.",
     .example = "graph.yield %positive : tensor<8xf32>",
     .operands = "first others...",
     .traits = BRIDGE_PURE | BRIDGE_TERMINATOR,
     .parent = "graph.fused",
     .verify = verify_group_yield,
     .parse = parse_group_yield,
     .print = print_group_yield},
};

const OpTable graph_group_ops = OP_TABLE(ops);
