// graph.scan as a te.scan. That stacks its states and nothing else, so a value to stack becomes a
// state unless it is one, and a last state is a row of its stack.
#include "dialects/te/te.h"
#include "ir/arith.h"
#include "ir/function.h"
#include "ops/ops.h"

// Row `row` of `sequence`, or zeros when that is null.
static MlirValue row_stage(Lowering *lowering, const char *name, MlirType type, MlirValue sequence,
                           Index row) {
  Builder *b = lowering->b;
  name = unique_name(b->arena, &lowering->stage_names, name);
  MlirOperation stage =
      te_compute(b, domain_over(b->arena, name, shape_of(type)), element_of(type));
  Builder body = builder_at_end(b, op_body(stage));
  IndexList axes = stage_axes(b->indices, stage);
  Access access = {0};
  VEC_PUSH(b->arena, &access.indices, row);
  for (int i = 0; i < axes.count; i++)
    VEC_PUSH(b->arena, &access.indices, axes.items[i]);
  te_yield(&body, sequence.ptr && shape_elements(shape_of(type))
                      ? te_read(&body, sequence, access, NO_VALUE)
                      : ir_constant(&body, scalar_type(element_of(type)), 0));
  return op_result(stage, 0);
}

static MlirOperation begin_te_scan(Builder *b, int64_t steps, ValueList initial) {
  TypeList stacked = {0};
  VEC(const char *) names = {0};
  VEC_PUSH(b->arena, &names, "t");
  for (int i = 0; i < initial.count; i++) {
    VEC_PUSH(b->arena, &stacked, stacked_type(steps, value_type(initial.items[i])));
    VEC_PUSH(b->arena, &names, arena_printf(b->arena, "state%d", i));
  }
  MlirOperation scan = IR_OP(
      b, "te.scan", OPERAND_LIST(initial), RESULT_LIST(stacked), .regions = 1,
      ATTRIBUTES({IN_PLACE_ATTRIBUTE, mlirUnitAttrGet(b->context)},
                 {"axes", strings_attribute(b->context, names.items, names.count)},
                 {"extents", mlirAffineMapAttrGet(mlirAffineMapConstantGet(b->context, steps))}));
  mlirBlockAddArgument(op_body(scan), mlirIndexTypeGet(b->context), b->location);
  for (int i = 0; i < initial.count; i++)
    mlirBlockAddArgument(op_body(scan), value_type(initial.items[i]), b->location);
  return scan;
}

static bool lower_scan_body(Lowering *lowering, MlirOperation scan, MlirOperation lowered,
                            ValueList kept) {
  Builder *b = lowering->b;
  Index step = index_of_value(b->indices, op_argument(lowered, 0));
  for (int i = 0; i < op_operand_count(scan); i++) {
    MlirValue argument = op_argument(scan, i);
    value_map_put(b->arena, &lowering->storage, argument,
                  i < graph_scan_states(scan)
                      ? op_argument(lowered, 1 + i)
                      : row_stage(lowering, "scan_slice", value_type(argument),
                                  value_map_get(&lowering->storage, op_operand(scan, i)), step));
  }
  FOR_EACH_OP (op, op_body(scan))
    if (!op_same(op, op_terminator(scan)) && !lower_operator_or_scan(lowering, op))
      return false;
  ValueList next = {0};
  for (int i = 0; i < kept.count; i++)
    VEC_PUSH(b->arena, &next, value_map_get(&lowering->storage, kept.items[i]));
  IR_OP(b, "te.next", OPERAND_LIST(next));
  return true;
}

static bool lower_scan(Lowering *lowering, MlirOperation scan) {
  Builder *b = lowering->b, outside = *b;
  b->location = op_location(scan);
  int states = graph_scan_states(scan);
  int64_t steps = op_int(scan, "steps", 0);
  ValueList given = op_operands(b->arena, op_terminator(scan)), kept = {0}, initial = {0};
  for (int i = 0; i < given.count; i++) {
    if (i >= states && value_position(kept, given.items[i]) >= 0)
      continue;
    VEC_PUSH(b->arena, &kept, given.items[i]);
    VEC_PUSH(b->arena, &initial,
             i < states ? value_map_get(&lowering->storage, op_operand(scan, i))
                        : row_stage(lowering, "scan_start", value_type(given.items[i]), NO_VALUE,
                                    index_constant(0)));
  }
  MlirOperation lowered = begin_te_scan(b, steps, initial);
  *b = builder_at_end(b, op_body(lowered));
  bool succeeded = lower_scan_body(lowering, scan, lowered, kept);
  *b = outside;
  b->location = op_location(scan);
  for (int i = 0; i < given.count; i++) {
    MlirValue stack = op_result(lowered, value_position(kept, given.items[i]));
    value_map_put(b->arena, &lowering->storage, op_result(scan, i),
                  i < states ? row_stage(lowering, "scan_last", value_type(given.items[i]), stack,
                                         index_constant(steps - 1))
                             : stack);
  }
  *b = outside;
  return succeeded;
}

bool lower_operator_or_scan(Lowering *lowering, MlirOperation op) {
  return op_is_graph_scan(op) ? lower_scan(lowering, op) : lower_graph_op(lowering, op).ptr != NULL;
}
