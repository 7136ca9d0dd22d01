// --graph-transform-layout gives operators the layouts that the target prefers.
//
//                                  %0 = graph.relayout %x -> channels last
//                                  %1 = graph.relayout %w -> packed
//   %y = graph.conv %x, %w   ->    %y = graph.conv %0, %1 -> channels last
//   %z = graph.relu %y             %z = graph.relu %y     -> channels last
//   return %z                      %2 = graph.relayout %z -> row-major
//                                  return %2
//
// Any operator can read and write any layout, so the choices here decide only the speed. A sweep
// backwards finds what the users of each value want, and one forwards chooses and converts.
#include "ops/ops.h"
#include "passes/graph/layout_rows.h"
#include "passes/module_target.h"
#include "passes/partition/npu_layouts.h"
#include "passes/passes.h"

enum { FEW_PLANES = 4, FEW_ROWS = 16 };

// What is known about one value.
typedef struct {
  MlirType original; // null while the value has its type as written
  MlirType wanted;   // by all of the users that care; null while none does
  bool contested;    // they do not agree
  ValueList conversions;
} Facts;

typedef struct {
  Builder *b;
  const LayoutRows *rows;
  ConstantSet constants;
  Map facts;
} Transform;

static Facts *facts_of(Transform *t, MlirValue value) {
  Facts *facts = map_get(&t->facts, value.ptr);
  if (!facts) {
    facts = ARENA_NEW(t->b->arena, Facts, 1);
    map_put(t->b->arena, &t->facts, value.ptr, facts);
  }
  return facts;
}

// Row-major stands in for a layout that the tensor cannot have, or that fills memory alike.
static MlirType type_in(MlirType tensor, const Layout *layout) {
  MlirType plain = type_without_layout(tensor), type = type_with_layout(tensor, layout);
  return graph_type_problem(type) || types_store_alike(type, plain) ? plain : type;
}

// Null when the row has no preference.
static MlirType preferred_type(const Transform *t, MlirAffineMap map, MlirValue value) {
  Layout layout;
  return layout_rows_apply(t->rows, map, value_type(value), &layout)
             ? type_in(value_type(value), &layout)
             : NO_TYPE;
}

// A convolution takes its input an element at a time, and a few planes are as easy to follow as
// one. So an image that comes from outside is not worth converting.
static bool is_image_of_few_planes(MlirOperation op, int i) {
  MlirValue x = op_operand(op, i);
  return i == 0 && op_is(op, "graph.conv") && op_int(op, "group", 1) == 1 &&
         mlirValueIsABlockArgument(x) && !mlirOpOperandGetNextUse(mlirValueGetFirstUse(x)).ptr &&
         value_shape(x).dims[1] <= FEW_PLANES;
}

// Packing costs a pass over the columns, which only many rows pay back.
static bool is_for_few_rows(const Transform *t, MlirOperation op, int i) {
  if (i != 1 || !op_is(op, "graph.matmul") || constant_set_has(&t->constants, op_operand(op, 1)))
    return false;
  Shape left = value_shape(op_operand(op, 0));
  return left.rank < 2 || shape_elements(left) / FEW_ROWS < left.dims[left.rank - 1] ||
         (value_shape(op_operand(op, 1)).rank > 2 && left.dims[left.rank - 2] < FEW_ROWS);
}

// A single column is summed along memory, which a block of padding around each element would
// hinder.
static MlirType without_blocks_of_one(MlirType type) {
  Layout layout = layout_of(type);
  int count = 0;
  for (int i = 0; i < layout.storage_rank; i++) {
    Digit digit = layout.digits[i];
    if (shape_of(type).dims[digit.dimension] != 1)
      layout.digits[count++] = digit;
    else if (!digit.radix)
      layout.digits[count++] = (Digit){digit.dimension, 1, 0};
  }
  layout.storage_rank = count;
  return type_in(type, &layout);
}

static MlirType preferred_operand(const Transform *t, const LayoutRow *row, MlirOperation op,
                                  int i) {
  if (!row || i >= row->source->operand_count || is_image_of_few_planes(op, i) ||
      is_for_few_rows(t, op, i))
    return NO_TYPE;
  MlirType type = preferred_type(t, row->operands[i], op_operand(op, i));
  bool is_columns = i == 1 && (op_is(op, "graph.matmul") || op_is(op, "graph.conv"));
  return type.ptr && is_columns ? without_blocks_of_one(type) : type;
}

// `tensor` in the layout of `model`. Blocks along a dimension of size 1 would be all padding.
static MlirType type_like(MlirType tensor, MlirType model) {
  Layout layout = layout_of(model);
  Shape shape = shape_of(tensor), model_shape = shape_of(model);
  for (int i = 0; i < layout.storage_rank; i++) {
    int d = layout.digits[i].dimension;
    if (layout.digits[i].radix && shape.dims[d] == 1 && model_shape.dims[d] != 1)
      return type_without_layout(tensor);
  }
  return type_in(tensor, &layout);
}

static bool shares_dimensions(MlirOperation op, int operand) {
  return graph_op(op)->keeps_dimensions &&
         value_shape(op_operand(op, operand)).rank == value_shape(op_result(op, 0)).rank;
}

// Such an operator moves each element once, so it can change the layout on the way.
static bool converts_freely(MlirOperation op) {
  return graph_op(op)->fusion == FUSION_ELEMENTWISE || graph_op(op)->fusion == FUSION_INJECTIVE;
}

static bool is_left_as_written(MlirOperation op) {
  return op_is(op, "graph.relayout") || type_has_layout(value_type(op_result(op, 0)));
}

//===--- Backwards ---===//

static void want(Transform *t, MlirValue value, MlirType type) {
  Facts *facts = facts_of(t, value);
  facts->contested |= facts->wanted.ptr && !mlirTypeEqual(facts->wanted, type);
  facts->wanted = type;
}

// Null unless the users agree.
static MlirType wanted_type(Transform *t, MlirValue value) {
  const Facts *facts = facts_of(t, value);
  return facts->contested ? NO_TYPE : facts->wanted;
}

static void state_wants(Transform *t, MlirOperation op) {
  bool is_operator = graph_op(op) != NULL;
  if (is_operator && is_left_as_written(op))
    return;
  const LayoutRow *row = is_operator ? layout_rows_find(t->rows, op, &t->constants) : NULL;
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    MlirType type = value_type(operand);
    if (op_is(op, "graph.yield")) {
      type = wanted_type(t, op_result(op_parent(op), i));
    } else if (is_operator) {
      type = preferred_operand(t, row, op, i);
      MlirType ours = wanted_type(t, op_result(op, 0));
      if (!type.ptr && ours.ptr && type_has_layout(ours) && converts_freely(op) &&
          shares_dimensions(op, i))
        type = type_like(value_type(operand), ours);
    }
    if (type.ptr)
      want(t, operand, type);
  }
}

//===--- Forwards ---===//

static void retype(Transform *t, MlirValue value, MlirType type) {
  if (mlirTypeEqual(value_type(value), type))
    return;
  facts_of(t, value)->original = value_type(value);
  mlirValueSetType(value, type);
}

// Makes the operand a value of `type`. All users share one conversion, before the first of them.
static void convert_operand(Transform *t, MlirOperation user, int position, MlirType type) {
  MlirValue value = op_operand(user, position);
  ValueList *conversions = &facts_of(t, value)->conversions;
  int known = 0;
  while (known < conversions->count && !mlirTypeEqual(value_type(conversions->items[known]), type))
    known++;
  if (known == conversions->count) {
    MlirBlock block = mlirValueIsABlockArgument(value)
                          ? mlirBlockArgumentGetOwner(value)
                          : mlirOperationGetBlock(value_definition(value));
    MlirOperation place = op_ancestor_in(user, block);
    Builder b = builder_before(t->b, place.ptr ? place : mlirBlockGetTerminator(block));
    b.location = op_location(graph_op(user) ? user : value_owner(value));
    MlirOperation conversion = IR_OP(&b, "graph.relayout", OPERANDS(value), RESULT(type));
    constant_set_note(&t->constants, conversion);
    VEC_PUSH(b.arena, conversions, op_result(conversion, 0));
  }
  mlirOperationSetOperand(user, position, conversions->items[known]);
}

// The layout of the largest operand that has one, unless that one is merely broadcast.
static MlirType inherited_type(MlirOperation op) {
  MlirType result = value_type(op_result(op, 0)), model = NO_TYPE;
  int64_t model_size = -1, largest = 0;
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirType type = value_type(op_operand(op, i));
    int64_t size = shape_elements(shape_of(type));
    if (size > largest)
      largest = size;
    if (shares_dimensions(op, i) && type_has_layout(type) && size > model_size) {
      model = type;
      model_size = size;
    }
  }
  if (!model.ptr || (graph_op(op)->fusion == FUSION_ELEMENTWISE && model_size < largest))
    return NO_TYPE;
  return type_like(result, model);
}

static MlirType choose_result(Transform *t, MlirOperation op, const LayoutRow *row) {
  MlirValue result = op_result(op, 0);
  MlirType type = row ? preferred_type(t, row->result, result) : NO_TYPE;
  if (!type.ptr)
    type = inherited_type(op);
  // A weight stays row-major up to one conversion, so that each earlier step is a plain loop.
  if (!type.ptr && converts_freely(op) && !constant_set_has(&t->constants, result))
    type = wanted_type(t, result);
  return type.ptr ? type : value_type(result);
}

static void transform_operator(Transform *t, MlirOperation op) {
  if (is_left_as_written(op))
    return;
  const LayoutRow *row = layout_rows_find(t->rows, op, &t->constants);
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirType type = preferred_operand(t, row, op, i);
    if (type.ptr && !operand_is_inlined(op, i) &&
        !types_store_alike(value_type(op_operand(op, i)), type))
      convert_operand(t, op, i, type);
  }
  MlirType inherited = inherited_type(op), result = choose_result(t, op, row);
  retype(t, op_result(op, 0), result);
  if (row || !inherited.ptr || graph_op(op)->fusion != FUSION_ELEMENTWISE)
    return;
  // This may become the end of a convolution's kernel, which walks all its tensors in one order.
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirType own = value_type(op_operand(op, i));
    if (!shape_equal(shape_of(own), shape_of(result)) || operand_is_inlined(op, i))
      continue;
    MlirType type = type_like(own, result);
    if (!types_store_alike(own, type))
      convert_operand(t, op, i, type);
  }
}

static void transform(Transform *t, MlirOperation op) {
  if (graph_op(op)) {
    transform_operator(t, op);
    return;
  }
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    if (op_is(op, "graph.yield"))
      retype(t, op_result(op_parent(op), i), value_type(operand));
    else if (facts_of(t, operand)->original.ptr)
      convert_operand(t, op, i, facts_of(t, operand)->original);
  }
}

static bool transform_function(Builder *b, MlirOperation function, void *rows) {
  Transform t = {.b = b, .rows = rows, .constants = constant_set_of(b->arena, function)};
  OpList ops = op_collect(b->arena, function, NULL);
  for (int i = ops.count - 1; i >= 0; i--)
    state_wants(&t, ops.items[i]);
  for (int i = 0; i < ops.count; i++)
    transform(&t, ops.items[i]);
  return true;
}

static bool run(PassRun *run) {
  Target *target = module_target(run->module);
  LayoutRows rows;
  bool succeeded = target && (!target->npu || give_npu_layouts(run, target)) &&
                   layout_rows_load(run->arena, run->module, target, &rows) &&
                   pass_each_function(run, transform_function, &rows);
  target_free(target);
  return succeeded;
}

const PassDef graph_transform_layout_pass = {
    .name = "graph-transform-layout",
    .summary = "Gives operators the layouts that the target prefers, carries those through the "
               "operators that are indifferent, and converts where neighbours disagree.",
    .run = run,
    .is_optional = true,
};
