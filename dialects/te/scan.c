// te.scan: formulas whose state passes from one step to the next.
#include "dialects/te/te.h"

static bool can_be_stacked(MlirType state) {
  return mlirTypeIsARankedTensor(state) && mlirShapedTypeGetRank(state) < MAX_RANK;
}

static void parse_scan(Parser *parser) {
  IndexScope sizes = {0};
  OperandList arguments = {0}, initial = {0};
  VEC_PUSH(parser->arena, &arguments, parse_operand(parser));
  Index steps = parse_extent(parser, &sizes);
  parse_expect(parser, "state");
  parse_bindings(parser, &arguments, &initial);
  TypeList states = parse_operand_types(parser, initial), types = {0};
  VEC_PUSH(parser->arena, &types, mlirIndexTypeGet(parser->context));
  for (int i = 0; !parser->failed && i < states.count; i++) {
    if (!can_be_stacked(states.items[i])) {
      parse_error(parser, "a state must be a tensor of fewer than %d dimensions", MAX_RANK);
      return;
    }
    parser_add_result(parser, stacked_type(index_is_constant(steps) ? steps.constant : OPEN_EXTENT,
                                           states.items[i]));
    VEC_PUSH(parser->arena, &types, states.items[i]);
  }
  parser_add_access(parser, &sizes, (Access){0});
  MlirAffineMap extents =
      indices_to_map(parser->context, parser->arena, (IndexList){&steps, 1, 1}, sizes.atoms);
  parser_add_attribute(parser, "extents", mlirAffineMapAttrGet(extents));
  parser_add_attribute(parser, "axes", operand_names(parser, arguments));
  parse_attributes_clause(parser);
  parse_typed_region(parser, arguments, types.items);
}

static void print_scan(Printer *printer, MlirOperation scan) {
  print_text(printer, " ");
  print_value(printer, op_argument(scan, 0));
  print_text(printer, " < ");
  print_index(printer, printable_extents(printer, scan).items[0]);
  print_bindings(printer, scan, "state", 0, scan_state_count(scan), 1);
  print_operand_types(printer, scan, 0, scan_state_count(scan));
  print_extra_attributes(printer, scan, true);
  print_region(printer, scan, 0);
}

static bool verify_scan(MlirOperation scan, Arena *arena) {
  int states = scan_state_count(scan);
  if (op_operand_count(scan) != states + symbolic_size_count(scan) ||
      op_argument_count(scan) != states + 1 ||
      mlirArrayAttrGetNumElements(op_attribute(scan, "axes")) != states + 1 ||
      op_extents(arena, scan).count != 1 || !mlirTypeIsAIndex(value_type(op_argument(scan, 0))))
    return op_error(scan, "needs one extent, and a named argument for the step and for each state");
  if (!verify_te_scope(scan) || !verify_extents(scan, arena))
    return false;
  for (int i = 0; i < states; i++) {
    MlirType state = value_type(op_operand(scan, i)), result = value_type(op_result(scan, i));
    if (!verify_te_tensor(scan, arena, "state", state) ||
        !verify_te_tensor(scan, arena, "result", result))
      return false;
    if (!can_be_stacked(state) || !mlirTypeEqual(value_type(op_argument(scan, i + 1)), state) ||
        !mlirTypeEqual(result, stacked_type(op_extents(arena, scan).items[0], state)))
      return op_error(scan, "state %d must keep its type, and its result stack it along the steps",
                      i);
  }
  return true;
}

static bool verify_scan_body(MlirOperation scan, Arena *arena) {
  MlirOperation next = op_terminator(scan);
  if (!op_is(next, "te.next"))
    return op_error(scan, "its body must end with 'te.next'");
  FOR_EACH_OP (op, op_body(scan))
    if (!op_in_dialect(op, "te") && !op_is(op, "arith.constant"))
      return op_error(op, "cannot be part of a scan, which holds only stages, scans and constants");
  if (op_operand_count(next) != scan_state_count(scan))
    return op_error(next, "gives %d states, but its scan has %d", op_operand_count(next),
                    scan_state_count(scan));
  for (int i = 0; i < op_operand_count(next); i++) {
    MlirType state = value_type(op_operand(scan, i));
    if (!mlirTypeEqual(value_type(op_operand(next, i)), state))
      return op_error(next, "state %d must stay %s", i, type_text(arena, state));
  }
  return true;
}

static const OpDef ops[] = {
    {.name = "te.scan",
     .summary = "Runs its stages once for each step, on the states that the step before left. Each "
                "result stacks one state as it is after every step.",
     .example = "%sums = te.scan %t < 10 state (%total = %zeros) : tensor<4xf32> {\n"
                "  %sum = te.compute \"sum\" (%i < 4) -> f32 {\n"
                "    %a = te.read %total[%i] : tensor<4xf32>\n"
                "    %x = te.read %X[%t, %i] : tensor<10x4xf32>\n"
                "    %s = arith.addf %a, %x : f32\n"
                "    te.yield %s : f32\n"
                "  }\n"
                "  te.next %sum : tensor<4xf32>\n"
                "}",
     .operands = "initial others...",
     .results = "stacked others...",
     ATTRIBUTE_DEFS({"axes", ATTRIBUTE_STRINGS, false, "The names of the step and of the states."},
                    {"extents", ATTRIBUTE_MAP, false, "The number of steps."}),
     .regions = 1,
     .traits = BRIDGE_PURE,
     .verify = verify_scan,
     .verify_regions = verify_scan_body,
     .parse = parse_scan,
     .print = print_scan},
    {.name = "te.next",
     .summary = "Gives the states for a scan's next step.",
     .example = "te.next %h, %c : tensor<8xf32>, tensor<8xf32>",
     .operands = "state others...",
     .traits = BRIDGE_PURE | BRIDGE_TERMINATOR,
     .parent = "te.scan",
     .parse = parse_yield,
     .print = print_operand_and_type},
};

const OpTable te_scan_ops = OP_TABLE(ops);
