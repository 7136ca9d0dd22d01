// Building a graph.scan.
//
// Its results' types are known only once the body is, so that is built in a draft: a scan with one
// result and no use, which goes with the rest of the dead code.
#include "dialects/graph/graph.h"
#include "onnx/compose.h"
#include "onnx/tensor_data.h"

static void build_in(OnnxNode *node, Builder b) {
  node->b = b;
  node->importer->builder = builder_at_end(&node->importer->builder, b.block);
}

static MlirValue add_body_argument(OnnxNode *node, const OpenScan *scan, MlirValue operand,
                                   bool is_sequence) {
  if (node->failed)
    return NO_VALUE;
  MlirType type = value_type(operand);
  return mlirBlockAddArgument(scan->body, is_sequence ? scan_slice_type(type) : type,
                              node->b.location);
}

void scan_begin(OnnxNode *node, OpenScan *scan) {
  scan->outside = node->b;
  scan->first_check = node->importer->checks.count;
  scan->body = op_body(
      IR_OP(&node->b, "graph.scan", RESULT(mlirNoneTypeGet(node->b.context)), .regions = 1));
  for (int i = 0; i < scan->initial.count; i++)
    VEC_PUSH(node->arena, &scan->states,
             add_body_argument(node, scan, scan->initial.items[i], false));
  for (int i = 0; i < scan->sequences.count; i++)
    VEC_PUSH(node->arena, &scan->slices,
             add_body_argument(node, scan, scan->sequences.items[i], true));
  build_in(node, builder_at_end(&node->b, scan->body));
}

static void hoist_invariants(OnnxNode *node, const OpenScan *scan) {
  MlirOperation draft = mlirBlockGetParentOperation(scan->body);
  Builder before = builder_before(&node->b, draft);
  // So that arithmetic on shapes which has been evaluated does not stay behind.
  op_remap_operands(draft, &node->importer->evaluated);
  FOR_EACH_OP (op, scan->body) {
    ValueList used = op_captures(node->arena, op);
    bool varies = false;
    for (int i = 0; i < used.count; i++)
      varies |= op_is_within(value_owner(used.items[i]), draft);
    if (!varies)
      ir_move(&before, op);
  }
}

static TypeList result_types(OnnxNode *node, const OpenScan *scan, ValueList next) {
  TypeList types = {0};
  for (int i = 0; i < next.count && !node->failed; i++) {
    MlirType type = value_type(next.items[i]), stacked = scan_stacked_type(scan->steps, type);
    bool is_state = i < scan->initial.count;
    if (is_state && !mlirTypeEqual(type, value_type(scan->initial.items[i])))
      onnx_fail(node, "its state %d changes from %s to %s in a step", i,
                onnx_type_text(node->arena, value_type(scan->initial.items[i])),
                onnx_type_text(node->arena, type));
    if (!stacked.ptr)
      onnx_fail(node, "it would need too large a tensor to hold %s for every step",
                onnx_type_text(node->arena, type));
    VEC_PUSH(node->arena, &types, is_state ? type : stacked);
  }
  return types;
}

static MlirOperation build_scan(OnnxNode *node, const OpenScan *scan, ValueList next,
                                TypeList types) {
  ValueList operands = {0};
  int states = scan->initial.count;
  for (int i = 0; i < states + scan->sequences.count; i++)
    VEC_PUSH(node->arena, &operands,
             i < states ? scan->initial.items[i] : scan->sequences.items[i - states]);
  MlirOperation op =
      IR_OP(&node->b, "graph.scan", OPERAND_LIST(operands), RESULT_LIST(types), .regions = 1,
            ATTRIBUTES({"steps", int_attribute(node->b.context, scan->steps)},
                       {"states", int_attribute(node->b.context, states)}));
  Builder body = builder_at_end(&node->b, op_body(op));
  ir_move_all(&body, scan->body);
  IR_OP(&body, "graph.next", OPERAND_LIST(next));
  for (int i = 0; i < operands.count; i++) {
    MlirValue drafted = mlirBlockGetArgument(scan->body, i);
    mlirValueReplaceAllUsesOfWith(
        drafted, mlirBlockAddArgument(op_body(op), value_type(drafted), node->b.location));
  }
  return op;
}

static ValueList close_scan(OnnxNode *node, OpenScan *scan, ValueList next) {
  build_in(node, scan->outside);
  hoist_invariants(node, scan);
  TypeList types = result_types(node, scan, next);
  MlirOperation op =
      !node->failed && scan->steps && next.count ? build_scan(node, scan, next, types) : NO_OP;
  ValueList results = {0};
  for (int i = 0; i < next.count; i++) {
    MlirValue result = op.ptr ? op_result(op, i) : NO_VALUE;
    if (!op.ptr && !node->failed)
      result = i < scan->initial.count
                   ? scan->initial.items[i]
                   : emit_filled(node, next.items[i], shape_of(types.items[i]), 0);
    VEC_PUSH(node->arena, &results, result);
  }
  return results;
}

// The checks in the body leave it as further stacks.
ValueList scan_finish(OnnxNode *node, OpenScan *scan, ValueList next) {
  Importer *importer = node->importer;

  ValueList given = {0};
  for (int i = 0; i < next.count; i++)
    VEC_PUSH(node->arena, &given, next.items[i]);
  for (int i = scan->first_check; i < importer->checks.count; i++)
    VEC_PUSH(node->arena, &given, importer->checks.items[i].status);
  ValueList results = close_scan(node, scan, given);
  for (int i = next.count; results.items && i < results.count; i++)
    importer->checks.items[scan->first_check + i - next.count].status = emit_reduce(
        node, "graph.reduce_max", results.items[i], int_range(node->arena, 0, 1), false);
  if (node->failed)
    importer->checks.count = scan->first_check;
  results.count = next.count;
  return results;
}
