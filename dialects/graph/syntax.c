// What all operators share: `%y = graph.op %a, %b {attributes} : types -> type`.
#include "dialects/graph/graph.h"

void parse_graph_op(Parser *parser) {
  Node node = {.arena = parser->arena, .context = parser->context, .op = parser->row};
  OperandList operands = parse_operands(parser);
  parse_attribute_dictionary(parser);
  parse_expect(parser, ":");
  for (int i = 0; i < operands.count; i++) {
    if (i && !parse_accept(parser, ","))
      parse_error(parser, "expected a type for each of the %d operands", operands.count);
    VEC_PUSH(parser->arena, &node.operands, parse_type(parser));
    parser_add_operand(parser, operands.items[i], node.operands.items[i]);
  }
  if (parse_accept(parser, "->")) {
    parser_add_result(parser, parse_type(parser));
  } else if (!parser->failed) {
    node.attributes = bridge_parser_attributes(parser->bridge);
    MlirType result = node_infer(&node);
    if (!result.ptr) {
      ir_error(bridge_parser_location(parser->bridge), "'%s' op %s", node.op->def.name,
               node.problem);
      parser->failed = true;
    }
    parser_add_result(parser, result);
  }
}

void print_graph_op(Printer *printer, MlirOperation op) {
  print_text(printer, " ");
  print_operands(printer, op, 0, op_operand_count(op));
  bridge_print_attribute_dictionary(printer->bridge, op, NULL);
  for (int i = 0; i < op_operand_count(op); i++) {
    print_text(printer, "%s", i ? ", " : " : ");
    print_type(printer, value_type(op_operand(op, i)));
  }
  print_text(printer, " -> ");
  print_type(printer, value_type(op_result(op, 0)));
}

void parse_graph_terminator(Parser *parser) {
  OperandList values = parse_operands(parser);
  parse_attribute_dictionary(parser);
  for (int i = 0; i < values.count; i++) {
    parse_expect(parser, i ? "," : ":");
    parser_add_operand(parser, values.items[i], parse_type(parser));
  }
}

void print_graph_terminator(Printer *printer, MlirOperation yield) {
  print_text(printer, " ");
  print_operands(printer, yield, 0, op_operand_count(yield));
  print_extra_attributes(printer, yield, false);
  print_operand_types(printer, yield, 0, op_operand_count(yield));
}

bool verify_graph_placement(MlirOperation op) {
  MlirOperation parent = op_parent(op);
  bool placed = op_is(parent, "func.func") || (op_is_group(parent) && graph_op(op)) ||
                (op_is_graph_scan(parent) && !op_is_group(op));
  if (placed && mlirBlockEqual(mlirOperationGetBlock(op), op_body(parent)))
    return true;
  return op_error(op, "must be directly in the first block of a function%s",
                  op_is_group(op) ? ""
                  : graph_op(op)  ? ", or in a 'graph.fused' or a 'graph.scan'"
                                  : ", or in a 'graph.scan'");
}

bool verify_graph_op(MlirOperation op, Arena *arena) {
  if (!verify_graph_placement(op))
    return false;
  Node node = node_of(arena, op);
  MlirType inferred = node_infer(&node), written = value_type(op_result(op, 0));
  if (!inferred.ptr)
    return op_error(op, "%s", node.problem);
  const char *problem = graph_type_problem(written);
  if (problem)
    return op_error(op, "its result, %s, %s", type_text(arena, written), problem);
  if (!mlirTypeEqual(type_without_layout(written), inferred))
    return op_error(op, "gives %s, but its result is written as %s", type_text(arena, inferred),
                    type_text(arena, type_without_layout(written)));
  return true;
}
