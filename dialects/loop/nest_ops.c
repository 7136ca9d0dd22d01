// The ops that give a kernel its structure.
#include "dialects/loop/bounds.h"
#include "dialects/loop/loop.h"
#include "dialects/loop/requests.h"

#include <inttypes.h>

static LoopKind parse_kind(Parser *parser) {
  for (LoopKind kind = LOOP_PARALLEL; kind <= LOOP_UNROLLED; kind++)
    if (parse_accept(parser, loop_kind_name(kind)))
      return kind;
  if (!parse_accept(parser, "bound"))
    return LOOP_SERIAL;
  parse_expect(parser, "to");
  MlirAttribute axis = parse_keyword(parser, "a thread axis, such as block.x");
  LoopKind kind = axis.ptr ? loop_kind_bound_to(attribute_text(axis)) : LOOP_SERIAL;
  if (axis.ptr && kind == LOOP_SERIAL)
    parse_error(parser, "there is no thread axis '%s'; there are " THREAD_AXES,
                attribute_text(axis));
  return kind;
}

static void parse_for(Parser *parser) {
  BridgeOperand variable = parse_operand(parser);
  parse_expect(parser, "<");
  int64_t extent = parse_int(parser);
  const char *name = operand_name(parser, variable);
  parser_add_attribute(parser, "axes", strings_attribute(parser->context, &name, 1));
  parser_add_attribute(parser, "extents", extents_attribute(parser->context, &extent, 1));
  LoopKind kind = parse_kind(parser);
  if (kind != LOOP_SERIAL)
    parser_add_attribute(parser, "kind", string_attribute(parser->context, loop_kind_name(kind)));
  parse_loop_requests(parser);
  if (parse_accept(parser, "tensorized"))
    parser_add_attribute(parser, "intrinsic", parse_symbol(parser, "an intrinsic, such as @dot"));
  parse_attributes_clause(parser);
  parse_region(parser, (OperandList){.items = &variable, .count = 1});
}

static void print_for(Printer *printer, MlirOperation loop) {
  print_text(printer, " ");
  print_value(printer, loop_variable(loop));
  print_text(printer, " < %" PRId64, loop_extent(loop));
  if (loop_kind(loop) != LOOP_SERIAL)
    print_text(printer, " %s", loop_kind_name(loop_kind(loop)));
  print_loop_requests(printer, loop);
  if (loop_intrinsic(loop)) {
    print_text(printer, " tensorized ");
    print_attribute(printer, op_attribute(loop, "intrinsic"));
  }
  print_extra_attributes(printer, loop, true);
  print_region(printer, loop, 0);
}

static bool verify_for(MlirOperation loop, Arena *arena) {
  if (op_argument_count(loop) != 1)
    return op_error(loop, "its body must have one argument");
  const char *kind = op_string(loop, "kind");
  if (kind && loop_kind(loop) == LOOP_SERIAL)
    return op_error(loop,
                    "has the unknown kind '%s'; there are parallel, vectorized and unrolled, "
                    "and 'bound to' a thread axis",
                    kind);
  for (MlirOperation outer = op_enclosing(loop, "loop.for");
       outer.ptr && loop_kind_is_block(loop_kind(loop)); outer = op_enclosing(outer, "loop.for"))
    if (loop_kind(outer) == loop_kind(loop))
      return op_error(loop, "is %s, and so is a loop around it", kind);
  return verify_axes(loop, arena) && verify_loop_requests(loop);
}

static bool verify_scan(MlirOperation scan, Arena *arena) {
  if (!op_is(op_parent(scan), "func.func") && !op_is(op_parent(scan), "loop.scan"))
    return op_error(scan, "must be directly inside 'func.func' or 'loop.scan'");
  return verify_for(scan, arena);
}

static void parse_if(Parser *parser) {
  IndexScope scope = {0};
  Access access = {0};
  if (!parse_accept(parser, "true"))
    access.guard = parse_conditions(parser, &scope);
  parser_add_access(parser, &scope, access);
  parse_attributes_clause(parser);
  parse_region(parser, (OperandList){0});
  if (parse_accept(parser, "else"))
    parse_region(parser, (OperandList){0});
  else
    bridge_parser_add_empty_region(parser->bridge);
}

static void print_if(Printer *printer, MlirOperation branch) {
  IndexList conditions = printable_access(printer, branch).guard;
  print_conditions(printer, "", conditions);
  print_text(printer, "%s", conditions.count ? "" : " true");
  print_extra_attributes(printer, branch, true);
  print_region(printer, branch, 0);
  if (!block_is_empty(op_block(branch, 1))) {
    print_text(printer, " else");
    print_region(printer, branch, 1);
  }
}

static bool verify_if(MlirOperation branch, Arena *arena) {
  (void)arena;
  if (!access_verify(branch))
    return false;
  if (access_leading_operands(branch) || mlirBlockGetNumArguments(op_block(branch, 0)) ||
      mlirBlockGetNumArguments(op_block(branch, 1)))
    return op_error(branch, "takes only the indices of its conditions, and its regions take none");
  return true;
}

static void parse_stage(Parser *parser) {
  IndexScope scope = {0};
  Access placement = {0};
  Shape shape;
  OperandList axes = parse_domain(parser, &shape, &scope, &placement.indices);
  if (parse_accept(parser, "if"))
    placement.guard = parse_conditions(parser, &scope);
  if (parse_accept(parser, "continuing"))
    parser_add_attribute(parser, "continuing", mlirBoolAttrGet(parser->context, true));
  parse_expect(parser, "into");
  parse_operand_types(parser, parse_operands(parser));
  parser_add_access(parser, &scope, placement);
  parse_attributes_clause(parser);
  parse_region(parser, axes);
}

static void print_stage(Printer *printer, MlirOperation stage) {
  Access placement = printable_access(printer, stage);
  print_domain(printer, stage, placement.indices.items);
  print_conditions(printer, " if", placement.guard);
  print_text(printer, "%s into ", stage_continues(stage) ? " continuing" : "");
  print_operands(printer, stage, 0, access_leading_operands(stage));
  print_operand_types(printer, stage, 0, access_leading_operands(stage));
  print_extra_attributes(printer, stage, true);
  print_region(printer, stage, 0);
}

static bool verify_loop_roles(MlirOperation stage, Arena *arena) {
  IndexContext context = {.arena = arena};
  IndexList spatial = access_of(&context, stage).indices, reduced = spatial;
  spatial.count = value_shape(stage_output(stage)).rank;
  reduced.count -= spatial.count;
  for (int i = access_leading_operands(stage); i < op_operand_count(stage); i++) {
    MlirValue variable = op_operand(stage, i);
    if (!op_is(value_owner(variable), "loop.for") && !op_is(value_owner(variable), "loop.scan"))
      return op_error(stage, "its axes and conditions may use only loop variables");
    if (!reduced.count)
      continue;
    reduced.items = spatial.items + spatial.count;
    if (op_is(value_owner(variable), "loop.scan") && indices_use(reduced, variable))
      return op_error(stage, "cannot reduce over the steps of a scan");
    if (indices_use(spatial, variable) && indices_use(reduced, variable))
      return op_error(stage, "loop '%s' feeds both a spatial and a reduced axis",
                      loop_name(value_owner(variable)));
  }
  return true;
}

static bool verify_stage(MlirOperation stage, Arena *arena) {
  if (!access_verify(stage))
    return false;
  ValueList outputs = stage_outputs(arena, stage);
  if (!outputs.count)
    return op_error(stage, "takes its buffers before its indices");
  for (int i = 0; i < outputs.count; i++)
    if (!verify_shaped_type(stage, arena, "output", value_type(outputs.items[i]), true) ||
        !verify_writable(stage, outputs.items[i]))
      return false;
  if (!verify_domain(stage, arena))
    return false;
  if (stage_continues(stage) && !stage_reduces(stage))
    return op_error(stage, "is 'continuing', but reduces nothing");
  if (access_index_count(stage) != op_argument_count(stage))
    return op_error(stage, "needs a value for each of its axes");
  return verify_loop_roles(stage, arena) &&
         verify_no_certain_overrun(stage, arena, op_extents(arena, stage).items);
}

static bool verify_stage_body(MlirOperation stage, Arena *arena) {
  if (!verify_formula(stage, arena, "loop.load", "loop.yield"))
    return false;
  ValueList outputs = stage_outputs(arena, stage);
  FOR_EACH_OP (op, op_body(stage))
    if (op_is(op, "loop.load") && value_position(outputs, accessed_buffer(op)) >= 0)
      return op_error(op, "reads the buffer that its own stage writes, so the result would depend "
                          "on the order of the loops; use a reducer");
  return true;
}

static const OpDef ops[] = {
    {.name = "loop.for",
     .summary = "Runs its body for each value from 0 up to its extent. The kind only marks the "
                "loop. No iteration of a parallel, vectorized or bound one may touch what another "
                "writes. A CPU runs a bound loop in order.",
     .example = "loop.for %i < 64 parallel {\n  ...\n}",
     ATTRIBUTE_DEFS(
         {"axes", ATTRIBUTE_STRINGS, false, "The loop's name."},
         {"extents", ATTRIBUTE_MAP, false, "The number of iterations."},
         {"intrinsic", ATTRIBUTE_SYMBOL, true,
          "After `tensorized`: what computes the nest from this loop inward."},
         {"kind", ATTRIBUTE_STRING, true,
          "`parallel`, `vectorized`, `unrolled`, or `bound to` a thread axis: " THREAD_AXES "."},
         LOOP_REQUEST_DEFS),
     .regions = 1,
     .traits = BRIDGE_NO_TERMINATOR,
     .verify = verify_for,
     .parse = parse_for,
     .print = print_for},
    {.name = "loop.scan",
     .summary = "Runs its body once for each step, in order. A schedule arranges the loops inside "
                "it, but cannot change it or move a stage across it. Formulas may use its step.",
     .example = "loop.scan %t < 35 {\n  ...\n}",
     ATTRIBUTE_DEFS({"axes", ATTRIBUTE_STRINGS, false, "The step's name."},
                    {"extents", ATTRIBUTE_MAP, false, "The number of steps."}),
     .regions = 1,
     .traits = BRIDGE_NO_TERMINATOR,
     .verify = verify_scan,
     .parse = parse_for,
     .print = print_for},
    {.name = "loop.if",
     .summary = "Runs its first region when all of its conditions hold, and its second otherwise.",
     .example = "loop.if %io * 8 + %ii < 100 {\n  ...\n} else {\n  ...\n}",
     .operands = "indices...",
     ATTRIBUTE_DEFS({"guard", ATTRIBUTE_MAP, true, "The conditions."}),
     .regions = 2,
     .traits = BRIDGE_NO_TERMINATOR,
     .verify = verify_if,
     .parse = parse_if,
     .print = print_if},
    {.name = "loop.stage",
     .summary = "One point of a formula, placed in loops. It writes its buffer at its spatial "
                "axes. A reduction starts from the reducer's identity before the outermost loop "
                "that feeds a reduced axis. One that is `continuing` has no start: it combines its "
                "terms with what its buffers hold, which an earlier stage must have written.",
     .example = "loop.stage \"sum\" (%vi < 100 = %io * 8 + %ii) reduce add (%vk < 32 = %k)\n"
                "    if %io * 8 + %ii < 100 into %S : memref<100xf32> {\n"
                "  %a = loop.load %A[%vi, %vk] : memref<100x32xf32>\n"
                "  loop.yield %a : f32\n"
                "}",
     .operands = "buffer others... indices...",
     ATTRIBUTE_DEFS(
         DOMAIN_ATTRIBUTE_DEFS, {"indices", ATTRIBUTE_MAP, true, "The value of each axis."},
         {"guard", ATTRIBUTE_MAP, true,
          "The conditions without which this iteration does not exist."},
         {"continuing", ATTRIBUTE_BOOL, true, "The reduction goes on from what its buffers hold."}),
     .regions = 1,
     .verify = verify_stage,
     .verify_regions = verify_stage_body,
     .parse = parse_stage,
     .print = print_stage},
    {.name = "loop.yield",
     .summary = "Gives the element, or one term of its reduction.",
     .example = "loop.yield %a : f32",
     .operands = "term others...",
     .traits = BRIDGE_PURE | BRIDGE_TERMINATOR,
     .parent = "loop.stage",
     .parse = parse_yield,
     .print = print_operand_and_type},
};

const OpTable loop_nest_ops = OP_TABLE(ops);
