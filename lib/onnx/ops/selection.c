// Operators that keep as many elements as the data says. See bounded.h.
#include "onnx/bounded.h"
#include "onnx/indices.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"
#include "support/integer.h"

#include <math.h>

static MlirValue flat(OnnxNode *node, MlirValue x) {
  return emit_reshape(node, x, SIZES(shape_elements(shape_or_scalar(x))));
}

static MlirValue as_bool(OnnxNode *node, MlirValue x) {
  return emit_cast(node, x, mlirIntegerTypeGet(node->b.context, 1));
}

static MlirValue taken(OnnxNode *node, MlirValue x, MlirValue positions, int axis) {
  return EMIT(node, "graph.gather", OPERANDS(x, positions),
              ATTRIBUTES({"axis", int_attribute(node->b.context, axis)}));
}

// A vector as long as `values` that has each of them added at its position, or dropped for -1.
static MlirValue placed(OnnxNode *node, MlirValue positions, MlirValue values) {
  MlirValue zeros = emit_filled(node, values, shape_or_scalar(values), 0);
  return emit_scatter(node, zeros, positions, values, "add");
}

// For each flag of a vector that is set, how many before it are.
static MlirValue ranks_among(OnnxNode *node, MlirValue flags) {
  MlirValue totals = emit_cumulative(node, emit_as_int64(node, flags), 0, "add");
  return emit_with_number(node, "graph.sub", totals, 1);
}

typedef struct {
  MlirValue positions;
  const TrueSize *size; // NULL when the compiler knows it
} Selection;

// Older exporters make ranges with NonZero, so constant flags must give a fixed shape.
static Selection select_constant(OnnxNode *node, MlirValue flags) {
  IntList set = constant_ints(node, flags), positions = {0};
  for (int i = 0; i < set.count; i++)
    if (set.items[i])
      VEC_PUSH(node->arena, &positions, i);
  MlirType type = tensor_type(SIZES(positions.count), mlirIntegerTypeGet(node->b.context, 64));
  return (Selection){.positions = emit_constant(node, type, positions.items)};
}

// The positions of the bools that are set, in row-major order.
static Selection select_positions(OnnxNode *node, MlirValue flags) {
  flags = flat(node, flags);
  if (node->failed)
    return (Selection){0};
  int64_t count = value_shape(flags).dims[0];
  MlirValue all = emit_positions(node, count);
  if (!count || node->failed)
    return (Selection){.positions = all};
  MlirValue known = onnx_is_known(node, flags) ? onnx_constant(node, flags, "input") : NO_VALUE;
  if (known.ptr)
    return select_constant(node, known);
  MlirValue ranks = ranks_among(node, flags);
  MlirValue last = emit_reshape(node, emit_part(node, ranks, 0, count - 1, 1), (Shape){0});
  MlirValue targets = emit_select(node, flags, ranks, emit_number(node, all, -1));
  MlirValue positions = placed(node, targets, all);
  return (Selection){positions,
                     new_true_size(node, emit_with_number(node, "graph.add", last, 1), NULL)};
}

static MlirValue selected_along(OnnxNode *node, MlirValue x, int axis, Selection selection) {
  Bounds bounds = {0};
  bounds.sizes[axis] = selection.size;
  return with_bounds(node, x, bounds);
}

// The index along each dimension of `shape`, one row for each, of some row-major positions.
static MlirValue coordinates(OnnxNode *node, MlirValue positions, Shape shape) {
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = max_i64(shape.dims[d], 1);
  MlirType column = tensor_type(SIZES(shape.rank, 1), mlirIntegerTypeGet(node->b.context, 64));
  Shape strides = shape_strides(shape);
  MlirValue steps = emit_div(node, positions, emit_constant(node, column, strides.dims));
  return emit_binary(node, "graph.mod", steps, emit_constant(node, column, shape.dims));
}

static MlirValue import_non_zero(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), within = emit_within_bounds(node, x);
  Selection selection = select_positions(node, emit_both(node, as_bool(node, x), within));
  return selected_along(node, coordinates(node, selection.positions, value_shape(x)), 1, selection);
}

// Without an axis, the operator works on all elements in a row.
static int axis_or_flatten(OnnxNode *node, MlirValue *x) {
  if (!onnx_attribute(node, "axis"))
    *x = flat(node, *x);
  return onnx_axis(node, onnx_int(node, "axis", 0), shape_or_scalar(*x).rank);
}

static MlirValue import_compress(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), condition = onnx_input(node, 1);
  int axis = axis_or_flatten(node, &x);
  if (!type_is_bool(value_element(condition)) || value_shape(condition).rank != 1)
    return onnx_fail(node, "its condition must be a vector of bools, not %s",
                     onnx_type_text(node->arena, value_type(condition)));
  int64_t count = min_i64(value_shape(condition).dims[0], shape_or_scalar(x).dims[axis]);
  Selection selection = select_positions(node, emit_part(node, condition, 0, 0, count));
  return selected_along(node, taken(node, x, selection.positions, axis), axis, selection);
}

//===--- Unique ---===//

// The order of the columns of a matrix, by a stable sort for each row from the last to the first.
static MlirValue lexical_order(OnnxNode *node, MlirValue keys, Shape shape) {
  if (shape.dims[0] == 1)
    return emit_argsort(node, flat(node, keys), 0, false, shape.dims[1]);
  OpenScan scan = {.steps = shape.dims[0]};
  VEC_PUSH(node->arena, &scan.initial, emit_positions(node, shape.dims[1]));
  VEC_PUSH(node->arena, &scan.sequences, emit_reversed(node, keys, 0));
  scan_begin(node, &scan);
  MlirValue order = scan.states.items[0];
  MlirValue moves =
      emit_argsort(node, taken(node, scan.slices.items[0], order, 0), 0, false, shape.dims[1]);
  order = taken(node, order, moves, 0);
  return scan_finish(node, &scan, (ValueList){&order, 1, 1}).items[0];
}

// Which columns of a sorted matrix differ from the one before. NaNs count as one value.
static MlirValue group_starts(OnnxNode *node, MlirValue sorted, int64_t count) {
  MlirValue all = emit_positions(node, count);
  MlirValue earlier = taken(node, sorted, emit_with_number(node, "graph.sub", all, 1), 1);
  MlirValue is_number = emit_binary(node, "graph.equal", earlier, earlier);
  MlirValue differs =
      emit_unary(node, "graph.not", emit_binary(node, "graph.equal", sorted, earlier));
  differs = emit_both(
      node, differs,
      emit_binary(node, "graph.or", is_number, emit_binary(node, "graph.equal", sorted, sorted)));
  MlirValue differences = emit_reduce(node, "graph.reduce_sum", emit_as_int64(node, differs),
                                      int_range(node->arena, 0, 1), false);
  MlirValue is_first = emit_with_number(node, "graph.equal", all, 0);
  return emit_binary(node, "graph.or", is_first, as_bool(node, differences));
}

static MlirValue import_unique(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  int axis = axis_or_flatten(node, &x);
  if (node->failed)
    return NO_VALUE;
  int64_t count = value_shape(x).dims[axis];
  MlirValue all = emit_positions(node, count), groups = all;
  Selection firsts = {.positions = all};
  if (count) {
    Shape shape = SIZES(shape_elements(value_shape(x)) / count, count);
    MlirValue keys =
        emit_reshape(node, emit_moved_axis(node, x, axis, value_shape(x).rank - 1), shape);
    MlirValue order = lexical_order(node, keys, shape);
    MlirValue starts = group_starts(node, taken(node, keys, order, 1), count);
    groups = placed(node, order, ranks_among(node, starts));
    firsts = select_positions(node, starts);
    firsts.positions = taken(node, order, firsts.positions, 0);
    if (!onnx_int(node, "sorted", 1)) {
      MlirValue is_new = as_bool(node, placed(node, order, emit_as_int64(node, starts)));
      groups = taken(node, ranks_among(node, is_new), taken(node, firsts.positions, groups, 0), 0);
      firsts.positions = select_positions(node, is_new).positions;
    }
  }
  MlirValue counts = placed(node, groups, emit_filled(node, all, SIZES(count), 1));
  counts = emit_part(node, counts, 0, 0, shape_or_scalar(firsts.positions).dims[0]);
  MlirValue further[] = {selected_along(node, firsts.positions, 0, firsts), groups,
                         selected_along(node, counts, 0, firsts)};
  for (int i = 0; i < COUNT_OF(further) && i + 1 < (int)node->proto->n_output; i++)
    node->outputs[i + 1] = further[i];
  return selected_along(node, taken(node, x, firsts.positions, axis), axis, firsts);
}

//===--- NonMaxSuppression ---===//

enum { BOX_AXIS = 2 };

// Each is batches x 1 x boxes, or batches x classes x 1 for one box of each class.
typedef struct {
  MlirValue low[2], high[2];
} Boxes;

static Boxes box_edges(OnnxNode *node, MlirValue given) {
  MlirValue numbers = emit_swapped(node, given);
  Boxes boxes;
  for (int i = 0; i < 2; i++) {
    MlirValue a = emit_part(node, numbers, 1, i, 1), b = emit_part(node, numbers, 1, i + 2, 1);
    bool is_centred = onnx_int(node, "center_point_box", 0);
    b = is_centred ? emit_scale(node, b, 0.5) : b;
    boxes.low[i] = emit_binary(node, is_centred ? "graph.sub" : "graph.min", a, b);
    boxes.high[i] = emit_binary(node, is_centred ? "graph.add" : "graph.max", a, b);
  }
  return boxes;
}

static Boxes boxes_at(OnnxNode *node, Boxes boxes, MlirValue positions) {
  MlirValue *edges[] = {&boxes.low[0], &boxes.low[1], &boxes.high[0], &boxes.high[1]};
  for (int i = 0; i < COUNT_OF(edges); i++)
    *edges[i] = emit_take(node, *edges[i], positions, BOX_AXIS);
  return boxes;
}

static MlirValue area(OnnxNode *node, Boxes boxes) {
  MlirValue sides[2];
  for (int i = 0; i < 2; i++)
    sides[i] = emit_unary(node, "graph.relu", emit_sub(node, boxes.high[i], boxes.low[i]));
  return emit_mul(node, sides[0], sides[1]);
}

// Boxes without an area give NaN, which exceeds no threshold.
static MlirValue intersection_over_union(OnnxNode *node, Boxes a, Boxes b) {
  Boxes both;
  for (int i = 0; i < 2; i++) {
    both.low[i] = emit_binary(node, "graph.max", a.low[i], b.low[i]);
    both.high[i] = emit_binary(node, "graph.min", a.high[i], b.high[i]);
  }
  MlirValue shared = area(node, both), first = area(node, a);
  MlirValue sum = emit_add(node, first, area(node, b));
  return emit_div(node, shared, emit_sub(node, sum, shared));
}

// Null when it is omitted.
static MlirValue scalar_input(OnnxNode *node, int position, const char *role) {
  MlirValue x = onnx_input(node, position);
  if (x.ptr && shape_elements(value_shape(x)) != 1)
    return onnx_fail(node, "its %s must be one number, not %s", role,
                     onnx_type_text(node->arena, value_type(x)));
  return x.ptr ? emit_reshape(node, x, (Shape){0}) : x;
}

static MlirValue candidate_boxes(OnnxNode *node) {
  MlirValue boxes = onnx_input(node, 0), scores = onnx_input(node, 1);
  Bounds of_boxes = bounds_of(node->importer, boxes), of_scores = bounds_of(node->importer, scores);
  const TrueSize *size = of_boxes.sizes[1], *other = of_scores.sizes[BOX_AXIS];
  of_boxes.sizes[1] = of_scores.sizes[BOX_AXIS] = NULL;
  if (!size != !other || first_true_size(of_boxes) || first_true_size(of_scores))
    return onnx_fail(node,
                     "only the number of boxes may depend on data, in boxes and scores alike");
  agreed_size(node, size, other);
  MlirValue least = scalar_input(node, 4, "score_threshold");
  MlirValue passes = least.ptr ? emit_binary(node, "graph.greater", scores, least)
                               : emit_binary(node, "graph.equal", scores, scores);
  return emit_both(node, passes, emit_within_bounds(node, scores));
}

// Each step picks the best box that is left in every class. Gives batches x classes x steps
// positions, which are the number of boxes where none was left.
static MlirValue pick_boxes(OnnxNode *node, Shape shape, int64_t steps) {
  MlirValue scores = onnx_input(node, 1), most = scalar_input(node, 3, "iou_threshold");
  most = most.ptr ? most : emit_number(node, scores, 0);
  Boxes boxes = box_edges(node, onnx_input(node, 0));
  IntList axis = int_repeated(node->arena, BOX_AXIS, 1);
  MlirValue all = emit_cast(node, emit_positions(node, shape.dims[BOX_AXIS]),
                            mlirIntegerTypeGet(node->b.context, 32));
  MlirValue none = emit_number(node, all, (double)shape.dims[BOX_AXIS]),
            lowest = emit_number(node, scores, -INFINITY);
  OpenScan scan = {.steps = steps};
  VEC_PUSH(node->arena, &scan.initial, candidate_boxes(node));
  scan_begin(node, &scan);
  MlirValue left = scan.states.items[0];
  MlirValue best =
      emit_reduce(node, "graph.reduce_max", emit_select(node, left, scores, lowest), axis, true);
  MlirValue is_best = emit_both(node, left, emit_binary(node, "graph.equal", scores, best));
  MlirValue picked =
      emit_reduce(node, "graph.reduce_min", emit_select(node, is_best, all, none), axis, true);
  MlirValue overlap = intersection_over_union(node, boxes_at(node, boxes, picked), boxes);
  MlirValue is_near = emit_binary(node, "graph.greater", overlap, most);
  MlirValue leaves =
      emit_binary(node, "graph.or", is_near, emit_binary(node, "graph.equal", all, picked));
  MlirValue next[] = {emit_both(node, left, emit_unary(node, "graph.not", leaves)), picked};
  picked = scan_finish(node, &scan, (ValueList){next, 2, 2}).items[1];
  picked = emit_reshape(node, picked, SIZES(steps, shape.dims[0], shape.dims[1]));
  return emit_as_int64(node, emit_moved_axis(node, picked, 0, 2));
}

static MlirValue import_non_max_suppression(OnnxNode *node) {
  MlirValue scores = onnx_input(node, 1),
            limit = scalar_input(node, 2, "max_output_boxes_per_class");
  Shape shape = value_shape(scores);
  require_rank(node, scores, 3, "scores");
  require_floats(node, scores, "scores");
  require_sizes(node, onnx_input(node, 0), SIZES(shape.dims[0], shape.dims[BOX_AXIS], 4), "boxes");
  require_integers(node, limit, "max_output_boxes_per_class");
  if (node->failed)
    return NO_VALUE;
  int64_t count = shape.dims[BOX_AXIS], steps = limit.ptr ? count : 0;
  MlirValue known =
      limit.ptr && onnx_is_known(node, limit) ? onnx_constant(node, limit, "limit") : NO_VALUE;
  if (known.ptr)
    steps = min_i64(constant_ints(node, known).items[0], count);
  if (steps <= 0 || !shape_elements(shape))
    return emit_reshape(node, emit_positions(node, 0), SIZES(0, 3));
  MlirValue picked = pick_boxes(node, shape, steps),
            exists = emit_with_number(node, "graph.less", picked, (double)count);
  MlirValue is_wanted =
      emit_binary(node, "graph.less", emit_positions(node, steps), emit_as_int64(node, limit));
  Selection selection = select_positions(node, emit_both(node, exists, is_wanted));
  MlirValue classes = emit_with_number(node, "graph.div", selection.positions, (double)steps);
  MlirValue rows = coordinates(node, classes, SIZES(shape.dims[0], shape.dims[1]));
  MlirValue boxes =
      emit_with_axis(node, taken(node, flat(node, picked), selection.positions, 0), 0);
  return selected_along(node, emit_swapped(node, emit_joined(node, rows, boxes, 0)), 0, selection);
}

const OnnxOperator onnx_selection_operators[] = {
    {"Compress", 2, 2, .import = import_compress, ACCEPTS({"axis", .kind = ONNX_INT})},
    {"NonMaxSuppression", 2, 5, .import = import_non_max_suppression,
     ACCEPTS({"center_point_box", ONNX_INT, .choices = "0,1"})},
    {"NonZero", 1, 1, .import = import_non_zero},
    {"Unique", 1, 1, .import = import_unique, .further_outputs = 3,
     ACCEPTS({"axis", .kind = ONNX_INT}, {"sorted", ONNX_INT, .choices = "0,1"})},
    {0},
};
