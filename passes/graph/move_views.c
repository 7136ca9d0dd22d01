// --graph-move-views moves slices and reshapes to where they save work.
//
//   %0 = graph.matmul %x, %w           %0 = graph.slice %x (row 0)
//   %1 = graph.relu %0           ->    %1 = graph.matmul %0, %w
//   %y = graph.slice %1 (row 0)        %y = graph.relu %1
//
// A slice goes before its producer when nothing else of that is needed. The reshapes that exporters
// put around a matmul are joined on one side of it, so that they part no neighbours.
#include "dialects/graph/geometry.h"
#include "ir/constant.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/simplify/simplify.h"
#include "passes/partition/placement.h"
#include "passes/passes.h"
#include "passes/te/pinned.h"
#include "support/integer.h"

typedef struct {
  Builder *b;
  ConstantSet constants;
} Mover;

// The positions [start, end) of one dimension. A negative axis stands for the whole tensor.
typedef struct {
  int axis;
  int64_t start, end;
} Part;

static bool is_plain(MlirValue value) {
  return !type_has_layout(value_type(value)) && shape_elements(value_shape(value));
}

static bool can_change(const Mover *m, MlirOperation op) {
  if (!graph_op(op) || !op_is(op_parent(op), "func.func") || op_is_on_npu(op) ||
      constant_set_has(&m->constants, op_result(op, 0)))
    return false;
  // Which views of integers an accelerator can take depends on where they stand.
  if (!op_operand_count(op) || !mlirTypeIsAFloat(element_of(value_type(op_operand(op, 0)))) ||
      !mlirTypeIsAFloat(element_of(value_type(op_result(op, 0)))))
    return false;
  for (int i = 0; i < op_operand_count(op); i++)
    if (!is_plain(op_operand(op, i)))
      return false;
  return is_plain(op_result(op, 0));
}

static bool is_changeable(const Mover *m, MlirOperation op, const char *name) {
  return op_is(op, name) && can_change(m, op);
}

// Its operands broadcast as in NumPy, and its attributes speak of no dimension.
static bool is_pointwise(MlirOperation op) {
  const char *rows = elementwise_ops.rows;
  for (int i = 0; i < elementwise_ops.count; i++)
    if ((const void *)graph_op(op) == rows + ((size_t)i * elementwise_ops.stride))
      return true;
  return false;
}

static Builder builder_for(const Mover *m, MlirOperation op) {
  Builder b = builder_before(m->b, op);
  b.location = op_location(op);
  return b;
}

static MlirValue noted(Mover *m, MlirValue value) {
  constant_set_note(&m->constants, value_definition(value));
  return value;
}

static MlirValue reshaped(Mover *m, Builder *b, MlirValue x, Shape shape) {
  if (is_changeable(m, value_definition(x), "graph.reshape"))
    x = op_operand(value_definition(x), 0);
  return shape_equal(value_shape(x), shape) ? x : noted(m, graph_reshape(b, x, shape));
}

static MlirValue sliced(Mover *m, Builder *b, MlirValue x, Part part) {
  if (part.axis < 0 || part.end - part.start == value_shape(x).dims[part.axis])
    return x;
  int64_t axis = part.axis;
  return noted(m, GRAPH_VALUE(b, "graph.slice", OPERANDS(x),
                              ATTRIBUTES({"axes", ints_attribute(b->context, &axis, 1)},
                                         {"starts", ints_attribute(b->context, &part.start, 1)},
                                         {"ends", ints_attribute(b->context, &part.end, 1)})));
}

static MlirValue repeated(Mover *m, Builder *b, MlirOperation op, ValueList operands, Shape shape) {
  MlirType type = tensor_type(shape, element_of(value_type(op_result(op, 0))));
  return noted(m, op_result(ir_op_like(b, op, operands, (TypeList){&type, 1, 1}), 0));
}

//===--- One spelling for each view ---===//

static void replace_by_reshape(Mover *m, MlirOperation op, MlirValue source) {
  Builder b = builder_for(m, op);
  op_replace(op, reshaped(m, &b, source, value_shape(op_result(op, 0))));
}

static void replace_gather_of_one(Mover *m, MlirOperation gather) {
  MlirValue x = op_operand(gather, 0), indices = op_operand(gather, 1);
  MlirAttribute elements = constant_of(indices);
  if (!elements.ptr || !constant_is_splat(elements) || shape_elements(value_shape(indices)) != 1 ||
      type_is_unsigned(element_of(value_type(indices))))
    return;
  Shape shape = value_shape(x);
  int axis = (int)floor_mod(op_int(gather, "axis", 0), shape.rank);
  int64_t at = mlirIntegerAttrGetValueInt(mlirDenseElementsAttrGetSplatValue(elements));
  if (at < -shape.dims[axis] || at >= shape.dims[axis])
    return;
  at = floor_mod(at, shape.dims[axis]);
  Builder b = builder_for(m, gather);
  replace_by_reshape(m, gather, sliced(m, &b, x, (Part){axis, at, at + 1}));
}

static void respell(Mover *m, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  if (op_is(op, "graph.gather"))
    replace_gather_of_one(m, op);
  else if ((op_is(op, "graph.transpose") &&
            !permutation_moves_elements(permutation_of_transpose(m->b->arena, op),
                                        value_shape(x))) ||
           (op_is(op, "graph.reshape") && op_is(value_definition(x), "graph.reshape")))
    replace_by_reshape(m, op, x);
}

//===--- Slices ---===//

// False unless the op takes neighbouring positions along one dimension, and not all of them.
static bool is_simple_slice(const Mover *m, MlirOperation op, Part *part) {
  if (!is_changeable(m, op, "graph.slice"))
    return false;
  Node node = node_of(m->b->arena, op);
  IntList starts = node_ints(&node, "starts"), steps = node_ints(&node, "steps");
  if (starts.count != 1 || (steps.count && steps.items[0] != 1))
    return false;
  Shape whole = node_shape(&node, 0);
  int axis = (int)node_axes(&node, "axes", whole.rank, 1).items[0];
  int64_t start = starts.items[0], length = value_shape(op_result(op, 0)).dims[axis];
  start = max_i64(start < 0 ? start + whole.dims[axis] : start, 0);
  *part = (Part){axis, start, start + length};
  return length < whole.dims[axis];
}

// The same elements in another shape, if they are a part of that too.
static bool part_before_reshape(Shape from, Shape to, Part *part) {
  Shape from_strides = shape_strides(from);
  int64_t stride = shape_strides(to).dims[part->axis], period = stride * to.dims[part->axis];
  for (int d = 0; d < from.rank; d++) {
    int64_t step = from_strides.dims[d];
    if (step * from.dims[d] == period && part->start * stride % step == 0 &&
        part->end * stride % step == 0) {
      *part = (Part){d, part->start * stride / step, part->end * stride / step};
      return true;
    }
  }
  return false;
}

static bool part_before_reduction(Arena *arena, MlirOperation op, const Part *part) {
  Shape input = value_shape(op_operand(op, 0));
  if (op_is(op, "graph.softmax"))
    return floor_mod(op_int(op, "axis", -1), input.rank) != part->axis;
  // A dimension that can be sliced is longer than 1, and so not reduced.
  Node node = node_of(arena, op);
  return graph_op(op)->keeps_dimensions && node_flag(&node, "keepdims", true);
}

// Turns a part of the result into the part of an operand that it needs. False when there is none.
static bool part_of_operand(Arena *arena, MlirOperation op, int operand, Part *part) {
  Shape own = value_shape(op_operand(op, operand)), result = value_shape(op_result(op, 0));
  if (op_is(op, "graph.reshape"))
    return part_before_reshape(own, result, part);
  if (op_is(op, "graph.transpose")) {
    part->axis = (int)permutation_of_transpose(arena, op).dims[part->axis];
    return true;
  }
  if (op_is(op, "graph.softmax") || graph_op(op)->fusion == FUSION_REDUCTION)
    return op_operand_count(op) == 1 && part_before_reduction(arena, op, part);
  bool is_product = op_is(op, "graph.matmul") && own.rank >= 2;
  if (!is_product && !is_pointwise(op))
    return false;
  part->axis += own.rank - result.rank;
  if (part->axis >= 0 &&
      (own.dims[part->axis] == 1 || (is_product && part->axis == own.rank - 1 - operand)))
    part->axis = -1;
  return true;
}

// The part of the op's result, from parts of its operands. Null if it cannot be had so.
static MlirValue computed_in_part(Mover *m, MlirOperation op, Part part) {
  Builder b = builder_for(m, op);
  ValueList operands = op_operands(b.arena, op);
  Part *parts = ARENA_NEW(b.arena, Part, operands.count);
  for (int i = 0; i < operands.count; i++) {
    parts[i] = part;
    if (!part_of_operand(b.arena, op, i, &parts[i]))
      return NO_VALUE;
  }
  for (int i = 0; i < operands.count; i++)
    operands.items[i] = sliced(m, &b, operands.items[i], parts[i]);
  Shape shape = value_shape(op_result(op, 0));
  shape.dims[part.axis] = part.end - part.start;
  return op_is(op, "graph.reshape") ? reshaped(m, &b, operands.items[0], shape)
                                    : repeated(m, &b, op, operands, shape);
}

static bool part_equal(Part a, Part b) {
  return a.axis == b.axis && a.start == b.start && a.end == b.end;
}

static void pass_slices_on(Mover *m, MlirOperation op) {
  OpList users = value_users(m->b->arena, op_result(op, 0));
  Part *parts = ARENA_NEW(m->b->arena, Part, users.count);
  bool agree = users.count > 0;
  for (int i = 0; i < users.count; i++) {
    if (!is_simple_slice(m, users.items[i], &parts[i]))
      return;
    agree &= part_equal(parts[i], parts[0]);
  }
  MlirValue value = agree ? computed_in_part(m, op, parts[0]) : NO_VALUE;
  if (!value.ptr)
    return;
  for (int i = 0; i < users.count; i++)
    op_replace(users.items[i], value);
  mlirOperationDestroy(op);
}

// A slice of a mere view takes its elements from the source, whatever else is taken.
static void slice_before_views(Mover *m, MlirOperation slice) {
  for (Part part; is_simple_slice(m, slice, &part);) {
    MlirOperation view = value_definition(op_operand(slice, 0));
    if (!is_changeable(m, view, "graph.reshape") && !is_changeable(m, view, "graph.transpose"))
      return;
    MlirValue value = computed_in_part(m, view, part);
    if (!value.ptr)
      return;
    op_replace(slice, value);
    slice = value_definition(op_is(value_definition(value), "graph.slice")
                                 ? value
                                 : op_operand(value_definition(value), 0));
  }
}

//===--- Reshapes around a matmul ---===//

static MlirOperation only_user(Arena *arena, MlirOperation op) {
  OpList users = value_users(arena, op_result(op, 0));
  return users.count == 1 ? users.items[0] : NO_OP;
}

static bool has_same_rows(MlirValue a, MlirValue b) {
  Shape first = value_shape(a), second = value_shape(b);
  return first.rank > 1 && second.rank > 1 &&
         first.dims[first.rank - 1] == second.dims[second.rank - 1];
}

// Whether the op does the same to each row of `x`, as adding a bias does.
static bool treats_rows_alike(const Mover *m, MlirOperation op, MlirValue x) {
  if (!can_change(m, op) || !is_pointwise(op) || !has_same_rows(x, op_result(op, 0)))
    return false;
  for (int i = 0; i < op_operand_count(op); i++)
    if (!value_same(op_operand(op, i), x) && value_shape(op_operand(op, i)).rank > 1)
      return false;
  return true;
}

static bool is_only_rearranged(Arena *arena, MlirValue value) {
  OpList users = value_users(arena, value);
  for (int i = 0; i < users.count; i++)
    if (!graph_op(users.items[i]) || graph_op(users.items[i])->fusion != FUSION_INJECTIVE)
      return false;
  return true;
}

// The rows of a matmul may be arranged in any shape. It takes that of one of its neighbours.
static void join_reshapes(Mover *m, MlirOperation product) {
  Arena *arena = m->b->arena;
  MlirValue rows = op_operand(product, 0);
  if (!is_changeable(m, value_definition(rows), "graph.reshape") || value_shape(rows).rank < 2 ||
      value_shape(op_operand(product, 1)).rank != 2)
    return;
  OpList chain = {0};
  MlirOperation next = product;
  MlirValue end;
  do {
    VEC_PUSH(arena, &chain, next);
    end = op_result(next, 0);
    next = only_user(arena, next);
  } while (next.ptr && treats_rows_alike(m, next, end));

  MlirValue source = op_operand(value_definition(rows), 0);
  Shape shape = value_shape(source);
  bool takes_next =
      is_changeable(m, next, "graph.reshape") && has_same_rows(end, op_result(next, 0));
  if (takes_next)
    shape = value_shape(op_result(next, 0));
  else if (!has_same_rows(source, rows) || !is_only_rearranged(arena, end))
    return;

  Builder b = builder_for(m, product);
  shape.dims[shape.rank - 1] = value_shape(rows).dims[value_shape(rows).rank - 1];
  mlirOperationSetOperand(product, 0, reshaped(m, &b, rows, shape));
  Shape old = value_shape(end);
  shape.dims[shape.rank - 1] = old.dims[old.rank - 1];
  for (int i = 0; i < chain.count; i++) {
    MlirValue result = op_result(chain.items[i], 0);
    mlirValueSetType(result, tensor_type(shape, element_of(value_type(result))));
  }
  if (takes_next) {
    op_replace(next, end);
    return;
  }
  OpList users = value_users(arena, end);
  b = builder_after(&b, chain.items[chain.count - 1]);
  MlirValue restored = reshaped(m, &b, end, old);
  for (int i = 0; i < users.count; i++)
    for (int k = 0; k < op_operand_count(users.items[i]); k++)
      if (value_same(op_operand(users.items[i], k), end))
        mlirOperationSetOperand(users.items[i], k, restored);
}

// Visits the operators, or those called `name`. A visit erases no other that is still to come.
static void sweep(Mover *m, MlirOperation function, const char *name, bool backwards,
                  void (*visit)(Mover *m, MlirOperation op)) {
  OpList ops = op_collect(m->b->arena, function, name);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[backwards ? ops.count - 1 - i : i];
    if (can_change(m, op))
      visit(m, op);
  }
  ops = op_collect(m->b->arena, function, NULL);
  for (int i = ops.count - 1; i >= 0; i--)
    if (can_change(m, ops.items[i]) && graph_op(ops.items[i])->fusion == FUSION_INJECTIVE &&
        !value_is_used(op_result(ops.items[i], 0)))
      mlirOperationDestroy(ops.items[i]);
}

static bool move_views(Builder *b, MlirOperation function, void *pinned) {
  // A script may name any of its stages.
  if (map_get_string(pinned, function_name(function)))
    return true;
  Mover m = {b, constant_set_of(b->arena, function)};
  sweep(&m, function, NULL, false, respell);
  sweep(&m, function, "graph.slice", false, slice_before_views);
  sweep(&m, function, NULL, true, pass_slices_on);
  sweep(&m, function, "graph.matmul", false, join_reshapes);
  sweep(&m, function, "graph.slice", false, slice_before_views);
  return true;
}

static bool run(PassRun *run) {
  Map pinned = pinned_symbols(run->arena, run->module);
  return pass_each_function(run, move_views, &pinned);
}

const PassDef graph_move_views_pass = {
    .name = "graph-move-views",
    .summary = "Moves a slice before the operators of which nothing else is needed, and joins the "
               "reshapes around a matmul.",
    .run = run,
};
