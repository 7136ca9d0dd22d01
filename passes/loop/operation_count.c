#include "passes/loop/operation_count.h"

#include "support/integer.h"

static bool compares_indices(MlirOperation op) {
  return op_is(op, "arith.cmpi") && mlirTypeIsAIndex(value_type(op_operand(op, 0)));
}

static bool counts_as_operation(MlirOperation op) {
  if (!bridge_op_is_elementwise(op) || op_is(op, "arith.select") || compares_indices(op))
    return false;
  return op_operand_count(op) != 1 ||
         mlirTypeEqual(value_type(op_operand(op, 0)), value_type(op_result(op, 0)));
}

// The ops of the stage whose results differ between the loop's iterations.
static Map varying_ops(const Builder *b, MlirOperation stage, MlirOperation loop) {
  Substitution bindings = stage_bindings(b->indices, stage);
  Map varying = {0};
  FOR_EACH_OP (op, op_body(stage)) {
    bool loads = op_is(op, "loop.load"), varies = false;
    Access access = loads ? access_of(b->indices, op) : (Access){0};
    for (int i = 0; i < op_operand_count(op); i++) {
      MlirValue x = op_operand(op, i);
      bool is_index = mlirTypeIsAIndex(value_type(x));
      if (is_index && !loads)
        VEC_PUSH(b->arena, &access.indices, index_of_value(b->indices, x));
      // An index counts by its simplified value, unless it comes from data.
      MlirOperation source = value_definition(x);
      varies |= source.ptr && !op_is(source, "affine.apply") && map_get(&varying, source.ptr);
    }
    if (varies ||
        indices_use(indices_substitute(b->indices, access.indices, &bindings),
                    loop_variable(loop)) ||
        indices_use(indices_substitute(b->indices, access.guard, &bindings), loop_variable(loop)))
      map_put(b->arena, &varying, op.ptr, op.ptr);
  }
  return varying;
}

// Unrolled copies of a stage that each select their own result, and share the work on all of them.
typedef struct {
  int64_t count;
  Map own; // the ops that they do not share
} Copies;

static Copies selecting_copies(const Builder *b, MlirOperation stage) {
  bool selects = false;
  FOR_EACH_OP (op, op_body(stage))
    selects |= compares_indices(op);
  OpList loops = selects ? loops_around(b->arena, stage) : (OpList){0};
  for (int i = loops.count - 1; i >= 0; i--) {
    if (loop_kind(loops.items[i]) != LOOP_UNROLLED || loop_extent(loops.items[i]) <= 1)
      continue;
    Map varying = varying_ops(b, stage, loops.items[i]);
    FOR_EACH_OP (op, op_body(stage))
      if (compares_indices(op) && map_get(&varying, op.ptr))
        return (Copies){loop_extent(loops.items[i]), varying};
  }
  return (Copies){.count = 1};
}

int64_t add_operations(const Builder *b, int64_t total, MlirOperation stage) {
  int64_t points = stage_points(b->arena, stage);
  // A stage that follows the step has it among its axes already.
  for (MlirOperation scan = op_enclosing(stage, "loop.scan"); scan.ptr;
       scan = op_enclosing(scan, "loop.scan"))
    if (value_position(op_operands(b->arena, stage), loop_variable(scan)) < 0 &&
        !checked_mul(points, loop_extent(scan), &points))
      return INT64_MAX;
  Copies copies = selecting_copies(b, stage);
  bool fits = !op_string(stage, "reducer") || checked_add(total, points, &total);
  FOR_EACH_OP (op, op_body(stage))
    if (fits && counts_as_operation(op))
      fits = checked_add(
          total, map_get(&copies.own, op.ptr) ? points : ceil_div(points, copies.count), &total);
  return fits ? total : INT64_MAX;
}
