// graph.scan and graph.next.
#include "dialects/graph/graph.h"

#include <inttypes.h>

MlirType scan_stacked_type(int64_t steps, MlirType slice) {
  if (shape_of(slice).rank == MAX_RANK)
    return NO_TYPE;
  MlirType type = stacked_type(steps, slice);
  return graph_type_problem(type) ? NO_TYPE : type;
}

MlirType scan_slice_type(MlirType sequence) {
  Shape shape = shape_of(sequence), slice = {0};
  for (int i = 1; i < shape.rank; i++)
    slice.dims[slice.rank++] = shape.dims[i];
  return tensor_type(slice, element_of(sequence));
}

static void parse_scan(Parser *parser) {
  OperandList arguments = {0}, operands = {0};
  parser_add_attribute(parser, "steps", int_attribute(parser->context, parse_int(parser)));
  if (parse_accept(parser, "state"))
    parse_bindings(parser, &arguments, &operands);
  int states = operands.count;
  parser_add_attribute(parser, "states", int_attribute(parser->context, states));
  if (parse_accept(parser, "over"))
    parse_bindings(parser, &arguments, &operands);
  TypeList types = parse_operand_types(parser, operands);
  for (int i = states; !parser->failed && i < types.count; i++) {
    if (graph_type_problem(types.items[i]))
      parse_error(parser, "a sequence must be a tensor with a static shape");
    else
      types.items[i] = scan_slice_type(types.items[i]);
  }
  parse_expect(parser, "->");
  do
    parser_add_result(parser, parse_type(parser));
  while (parse_accept(parser, ","));
  parse_attributes_clause(parser);
  parse_typed_region(parser, arguments, types.items);
}

static void print_scan(Printer *printer, MlirOperation scan) {
  print_text(printer, " %" PRId64, op_int(scan, "steps", 0));
  print_bindings(printer, scan, "state", 0, graph_scan_states(scan), 0);
  print_bindings(printer, scan, "over", graph_scan_states(scan), op_operand_count(scan), 0);
  print_operand_types(printer, scan, 0, op_operand_count(scan));
  for (int i = 0; i < op_result_count(scan); i++) {
    print_text(printer, "%s", i ? ", " : " -> ");
    print_type(printer, value_type(op_result(scan, i)));
  }
  print_extra_attributes(printer, scan, true);
  print_region(printer, scan, 0);
}

static bool verify_plain_tensor(MlirOperation op, Arena *arena, MlirValue value) {
  MlirType type = value_type(value);
  const char *problem = type_has_layout(type) ? "must have no layout" : graph_type_problem(type);
  return !problem || op_error(op, "%s %s", type_text(arena, type), problem);
}

static bool verify_scan(MlirOperation scan, Arena *arena) {
  if (!verify_graph_placement(scan))
    return false;
  int64_t steps = op_int(scan, "steps", 0), states = op_int(scan, "states", 0);
  if (steps < 1 || steps > MAX_ELEMENTS)
    return op_error(scan, "must have 1 to 2^40 steps");
  if (states < 0 || states > op_operand_count(scan) || states > op_result_count(scan) ||
      op_argument_count(scan) != op_operand_count(scan))
    return op_error(scan, "needs an argument for each operand, and a result for each state");
  for (int i = 0; i < op_operand_count(scan); i++) {
    MlirType type = value_type(op_operand(scan, i));
    if (!verify_plain_tensor(scan, arena, op_operand(scan, i)))
      return false;
    if (i >= states && (!shape_of(type).rank || shape_of(type).dims[0] != steps))
      return op_error(scan, "has %" PRId64 " steps, but runs over %s", steps,
                      type_text(arena, type));
    if (!mlirTypeEqual(value_type(op_argument(scan, i)), i < states ? type : scan_slice_type(type)))
      return op_error(scan, "argument %d does not have the type that its operand gives it", i);
  }
  return true;
}

static bool verify_next(MlirOperation next, Arena *arena) {
  for (int i = 0; i < op_operand_count(next); i++)
    if (!verify_plain_tensor(next, arena, op_operand(next, i)))
      return false;
  return true;
}

static bool verify_scan_body(MlirOperation scan, Arena *arena) {
  MlirOperation next = op_terminator(scan);
  if (!op_is(next, "graph.next"))
    return op_error(scan, "its body must end with 'graph.next'");
  FOR_EACH_OP (op, op_body(scan))
    if (!op_in_dialect(op, "graph"))
      return op_error(op, "cannot be part of a scan, which holds only graph operators and scans");
  if (op_operand_count(next) != op_result_count(scan))
    return op_error(next, "gives %d values, but its scan has %d results", op_operand_count(next),
                    op_result_count(scan));
  for (int i = 0; i < op_result_count(scan); i++) {
    MlirType given = value_type(op_operand(next, i));
    MlirType stacked = scan_stacked_type(op_int(scan, "steps", 0), given);
    bool is_state = i < graph_scan_states(scan);
    if (!stacked.ptr)
      return op_error(next, "gives %s, which is too large to stack", type_text(arena, given));
    if (is_state && !mlirTypeEqual(given, value_type(op_operand(scan, i))))
      return op_error(next, "state %d must stay %s", i,
                      type_text(arena, value_type(op_operand(scan, i))));
    if (!mlirTypeEqual(value_type(op_result(scan, i)), is_state ? given : stacked))
      return op_error(scan, "result %d must be %s", i,
                      type_text(arena, is_state ? given : stacked));
  }
  return true;
}

static const OpDef ops[] = {
    {.name = "graph.scan",
     .summary = "Runs its operators once for each step, on the states that the step before left "
                "and on one slice of each sequence. Its results are the last states, and then the "
                "further values of `graph.next`, stacked.",
     .example = "%total, %sums = graph.scan 10 state (%sum = %zeros) over (%x = %xs)\n"
                "    : tensor<4xf32>, tensor<10x4xf32> -> tensor<4xf32>, tensor<10x4xf32> {\n"
                "  %more = graph.add %sum, %x : tensor<4xf32>, tensor<4xf32>\n"
                "  graph.next %more, %more : tensor<4xf32>, tensor<4xf32>\n"
                "}",
     .operands = "operands...",
     .results = "first others...",
     ATTRIBUTE_DEFS({"steps", ATTRIBUTE_INT, false, "The length of each sequence."},
                    {"states", ATTRIBUTE_INT, false, "How many operands are initial states."}),
     .regions = 1,
     .traits = BRIDGE_PURE,
     .verify = verify_scan,
     .verify_regions = verify_scan_body,
     .parse = parse_scan,
     .print = print_scan},
    {.name = "graph.next",
     .summary = "Gives the states for a scan's next step, and then the values to stack.",
     .example = "graph.next %h, %c : tensor<8xf32>, tensor<8xf32>",
     .operands = "first others...",
     .traits = BRIDGE_PURE | BRIDGE_TERMINATOR,
     .parent = "graph.scan",
     .verify = verify_next,
     .parse = parse_graph_terminator,
     .print = print_graph_terminator},
};

const OpTable graph_scan_ops = OP_TABLE(ops);
