#include "passes/partition/npu_layouts.h"

#include "ops/ops.h"
#include "passes/graph/layout_rows.h"
#include "passes/partition/operators.h"
#include "passes/partition/placement.h"

typedef struct {
  Layout activation, weight;
  int64_t block;
} NpuLayouts;

typedef struct {
  Builder *b;
  const NpuLayouts *layouts;
  Map as_activation, as_weight, as_plain; // conversions, by what they convert
  Map retyped;
} Assignment;

static bool has_digits(const Layout *layout, const Digit *digits, int count) {
  bool same = layout->rank == 4 && layout->storage_rank == count;
  for (int i = 0; same && i < count; i++) {
    Digit own = layout->digits[i];
    same = own.dimension == digits[i].dimension && own.stride == digits[i].stride &&
           own.radix == digits[i].radix;
  }
  return same;
}

// The matrix unit reads a block of channels and a tile of weights as contiguous bytes.
static bool read_row(const LayoutRow *row, NpuLayouts *layouts) {
  int64_t block = layouts->block;
  Digit activation[] = {{0, 1, 0}, {1, block, 0}, {2, 1, 0}, {3, 1, 0}, {1, 1, block}};
  Digit weight[] = {{0, block, 0}, {1, block, 0}, {2, 1, 0},
                    {3, 1, 0},     {0, 1, block}, {1, 1, block}};
  return row->op == graph_op_named("graph.conv_integer") && row->source->operand_count == 2 &&
         row->operands[1].ptr && row->result.ptr && row->operands[0].ptr == row->result.ptr &&
         !layout_from_map(row->result, block, &layouts->activation) &&
         !layout_from_map(row->operands[1], block, &layouts->weight) &&
         has_digits(&layouts->activation, activation, COUNT_OF(activation)) &&
         has_digits(&layouts->weight, weight, COUNT_OF(weight));
}

// Scalars, tables and what all channels share are not.
static bool is_blocked(const Assignment *a, MlirValue value) {
  Shape shape = value_shape(value);
  return shape.rank == 4 && shape.dims[1] % a->layouts->block == 0;
}

// The host converts a value once, before its first user.
static void convert(Assignment *a, Map *conversions, MlirOperation user, int operand,
                    MlirType type) {
  MlirValue value = op_operand(user, operand);
  if (!map_get(conversions, value.ptr)) {
    MlirOperation function = op_enclosing(user, "func.func");
    Builder b = builder_before(a->b, op_ancestor_in(user, op_body(function)));
    b.location = op_location(graph_op(user) ? user : value_owner(value));
    value_map_put(b.arena, conversions, value,
                  IR_VALUE(&b, "graph.relayout", OPERANDS(value), RESULT(type)));
  }
  mlirOperationSetOperand(user, operand, value_map_get(conversions, value));
}

static void assign(Assignment *a, MlirOperation op) {
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    MlirType type = value_type(operand);
    if (op_role(op) == ROLE_CONVOLUTION && i == 1)
      convert(a, &a->as_weight, op, i, type_with_layout(type, &a->layouts->weight));
    else if (is_blocked(a, operand) && !type_has_layout(type))
      convert(a, &a->as_activation, op, i, type_with_layout(type, &a->layouts->activation));
  }
  MlirValue result = op_result(op, 0);
  mlirValueSetType(result, type_with_layout(value_type(result), &a->layouts->activation));
  value_map_put(a->b->arena, &a->retyped, result, result);
}

static bool awaits_layout(MlirOperation op) {
  return op_is_on_npu(op) && !op_is_in_npu_form(op) && op_is(op_parent(op), "func.func");
}

static bool assign_function(Builder *b, MlirOperation function, void *layouts) {
  Assignment a = {.b = b, .layouts = layouts};
  OpList ops = op_collect(b->arena, function, NULL);
  for (int k = 0; k < ops.count; k++) {
    MlirOperation op = ops.items[k];
    if (awaits_layout(op)) {
      if (!is_blocked(&a, op_result(op, 0)))
        return op_error(op, "is not in the NPU's form; run --graph-legalize-npu first");
      assign(&a, op);
      continue;
    }
    for (int i = 0; i < op_operand_count(op); i++)
      if (map_get(&a.retyped, op_operand(op, i).ptr))
        convert(&a, &a.as_plain, op, i, type_without_layout(value_type(op_operand(op, i))));
  }
  return true;
}

bool give_npu_layouts(PassRun *run, const Target *target) {
  LayoutRows rows;
  if (!layout_rows_load_npu(run->arena, run->module, target, &rows))
    return false;
  NpuLayouts layouts = {.block = target->npu->matrix.size};
  if (rows.count != 1 || !read_row(&rows.rows[0], &layouts))
    return ir_error(op_location(run->module),
                    "target '%s': layouts: an NPU needs one row, for graph.conv_integer, with the "
                    "blocked layouts that the built-in target 'npu' has",
                    target->name);
  return pass_each_function(run, assign_function, &layouts);
}
