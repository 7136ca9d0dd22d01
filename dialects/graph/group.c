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

MlirLocation group_location(Arena *arena, OpList members) {
  MlirLocation *locations = ARENA_NEW(arena, MlirLocation, members.count);
  for (int i = 0; i < members.count; i++)
    locations[i] = op_location(members.items[i]);
  return mlirLocationFusedGet(op_context(members.items[0]), members.count, locations, NO_ATTRIBUTE);
}

typedef VEC(MlirOpOperand) UseList;

static UseList uses_outside(Arena *arena, MlirValue value, const Map *members) {
  UseList uses = {0};
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
    if (!map_get(members, mlirOpOperandGetOwner(use).ptr))
      VEC_PUSH(arena, &uses, use);
  return uses;
}

MlirOperation group_build(Builder *b, OpList members) {
  Map inside = {0};
  for (int i = 0; i < members.count; i++)
    map_put(b->arena, &inside, members.items[i].ptr, members.items[i].ptr);
  ValueList results = {0};
  TypeList types = {0};
  VEC(UseList) uses = {0};
  for (int i = 0; i < members.count; i++) {
    MlirValue value = op_result(members.items[i], 0);
    UseList outside = uses_outside(b->arena, value, &inside);
    if (!outside.count && value_is_used(value))
      continue;
    VEC_PUSH(b->arena, &results, value);
    VEC_PUSH(b->arena, &types, value_type(value));
    VEC_PUSH(b->arena, &uses, outside);
  }
  Builder located = *b;
  located.location = group_location(b->arena, members);
  MlirOperation group = IR_OP(&located, "graph.fused", RESULT_LIST(types), .regions = 1);
  Builder body = builder_at_end(&located, op_body(group));
  for (int i = 0; i < members.count; i++)
    ir_move(&body, members.items[i]);
  IR_OP(&body, "graph.yield", OPERAND_LIST(results));
  for (int i = 0; i < results.count; i++)
    for (int k = 0; k < uses.items[i].count; k++) {
      MlirOpOperand use = uses.items[i].items[k];
      mlirOperationSetOperand(mlirOpOperandGetOwner(use), mlirOpOperandGetOperandNumber(use),
                              op_result(group, i));
    }
  return group;
}

void group_dissolve(const Builder *builder, MlirOperation group) {
  Builder b = builder_before(builder, group);
  for (int i = 0; i < op_result_count(group); i++)
    mlirValueReplaceAllUsesOfWith(op_result(group, i), op_operand(op_terminator(group), i));
  mlirOperationDestroy(op_terminator(group));
  ir_move_all(&b, op_body(group));
  mlirOperationDestroy(group);
}

void erase_with_constants(Arena *arena, MlirOperation op) {
  ValueList inputs = op_captures(arena, op);
  mlirOperationDestroy(op);
  for (int i = 0; i < inputs.count; i++)
    if (op_is(value_definition(inputs.items[i]), "arith.constant") &&
        !value_is_used(inputs.items[i]))
      mlirOperationDestroy(value_definition(inputs.items[i]));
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
     .parse = parse_graph_terminator,
     .print = print_graph_terminator},
};

const OpTable graph_group_ops = OP_TABLE(ops);
