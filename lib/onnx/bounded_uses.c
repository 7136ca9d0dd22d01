// The operators that can read a tensor with a bounded dimension, and what becomes of the bound.
#include "onnx/bounded.h"
#include "onnx/checks.h"
#include "onnx/indices.h"
#include "onnx/narrow.h"
#include "onnx/operators.h"
#include "onnx/subgraph.h"
#include "ops/ops.h"
#include "support/integer.h"

#include <math.h>

typedef struct {
  OnnxNode *node;
  const TrueSize *cause; // for messages
  Bounds first;          // of the first input
  Shape shape;           // likewise
  Shape result;          // of the first output, once the node is imported
  Bounds target;         // what an input that is a shape asks for
  MlirValue second;      // the second input, as it was given
} Use;

static Bounds refuse_use(const Use *use, const char *reason) {
  onnx_fail(use->node, "it reads a tensor whose size depends on the data of node '%s', and %s",
            use->cause->origin, reason);
  return (Bounds){0};
}

static Bounds input_bounds(const Use *use, int position) {
  return bounds_of(use->node->importer, onnx_input(use->node, position));
}

static void require_fixed_inputs(const Use *use, int first) {
  for (int i = first; i < use->node->inputs.count; i++)
    if (first_true_size(input_bounds(use, i)))
      refuse_use(use, arena_printf(use->node->arena, "its input %d must have a fixed size", i));
}

static int fixed_axis(const Use *use, int64_t axis) {
  int d = onnx_axis(use->node, axis, use->shape.rank);
  if (use->first.sizes[d])
    refuse_use(use, "it cannot work along that dimension");
  return d;
}

typedef struct {
  Bounds bounds;
  bool is_fixed[MAX_RANK];
} Broadcast;

static void broadcast_with(const Use *use, Broadcast *all, Shape shape, Bounds own) {
  for (int d = 0; d < shape.rank && shape.rank <= use->result.rank; d++) {
    int at = d + use->result.rank - shape.rank;
    all->is_fixed[at] |= !own.sizes[d] && shape.dims[d] != 1;
    all->bounds.sizes[at] = agreed_size(use->node, all->bounds.sizes[at], own.sizes[d]);
    if (all->is_fixed[at] && all->bounds.sizes[at])
      refuse_use(use, "another input has a fixed size along that dimension");
    if (own.sizes[d] && shape.dims[d] != use->result.dims[at])
      refuse_use(use, "it would broadcast that dimension");
  }
}

static Bounds broadcast_rule(const Use *use) {
  Broadcast all = {0};
  for (int i = 0; i < use->node->inputs.count; i++)
    broadcast_with(use, &all, shape_or_scalar(onnx_input(use->node, i)), input_bounds(use, i));
  return all.bounds;
}

static Bounds expand_rule(const Use *use) {
  Broadcast all = {0};
  broadcast_with(use, &all, use->shape, use->first);
  broadcast_with(use, &all, onnx_shape(use->node, onnx_input_ints(use->node, 1, "shape")),
                 use->target);
  return all.bounds;
}

static Bounds target_rule(const Use *use) { return use->target; }

static Bounds same_rule(const Use *use) { return use->first; }

static Bounds transpose_rule(const Use *use) {
  IntList order = onnx_ints(use->node, "perm");
  int rank = use->shape.rank;
  Bounds bounds = {0};
  for (int d = 0; d < rank; d++)
    bounds.sizes[d] =
        use->first.sizes[order.count ? onnx_axis(use->node, order.items[d], rank) : rank - 1 - d];
  return bounds;
}

static Bounds without_axes(const Use *use, IntList axes) {
  Bounds bounds = {0};
  for (int i = 0; i < axes.count; i++)
    axes.items[i] = fixed_axis(use, axes.items[i]);
  if (!axes.count)
    return refuse_use(use, "it must name its axes");
  for (int d = 0, kept = 0; d < use->shape.rank; d++)
    if (!int_list_has(axes, d))
      bounds.sizes[kept++] = use->first.sizes[d];
  return use->result.rank == use->shape.rank ? use->first : bounds;
}

static Bounds squeeze_rule(const Use *use) {
  return without_axes(use, onnx_ints_or_input(use->node, "axes", 1));
}

static IntList reduced_axes(const Use *use) {
  OnnxNode *node = use->node;
  IntList axes = onnx_axes(node, onnx_ints_or_input(node, "axes", 1), use->shape.rank);
  return axes.count || onnx_int(node, "noop_with_empty_axes", 0)
             ? axes
             : int_range(node->arena, 0, use->shape.rank);
}

// What lies beyond the true size becomes the reduction's identity.
static void prepare_reduction(const Use *use) {
  OnnxNode *node = use->node;
  MlirValue x = onnx_input(node, 0);
  double identity = node_is_one_of(node, " ReduceProd ");
  if (node_is_one_of(node, " ReduceMax ReduceMin "))
    identity = node_is_one_of(node, " ReduceMax ") ? -INFINITY : INFINITY;
  if (isinf(identity) && !mlirTypeIsAFloat(value_element(x))) {
    without_axes(use, reduced_axes(use));
    return;
  }
  MlirValue within = emit_within_bounds(node, x);
  node->inputs.items[0] = emit_or_else(node, within, x, identity);
}

static Bounds reduction_rule(const Use *use) {
  Use masked = *use;
  IntList axes = reduced_axes(use);
  for (int i = 0; i < axes.count; i++)
    masked.first.sizes[axes.items[i]] = NULL;
  return axes.count ? without_axes(&masked, axes) : use->first;
}

// Along such a dimension, the import has divided by the bound, and its result is replaced.
static Bounds mean_rule(const Use *use) {
  OnnxNode *node = use->node;
  IntList axes = reduced_axes(use);
  MlirValue count = NO_VALUE;
  int64_t fixed = 1;
  for (int i = 0; i < axes.count; i++) {
    const TrueSize *size = use->first.sizes[axes.items[i]];
    if (size)
      count = count.ptr ? emit_mul(node, count, size->count) : size->count;
    else
      fixed *= use->shape.dims[axes.items[i]];
  }
  if (count.ptr) {
    MlirValue x = onnx_input(node, 0);
    MlirType element = value_element(x);
    MlirType wide = mlirTypeIsAFloat(element)   ? type_widened(element)
                    : type_is_unsigned(element) ? mlirIntegerTypeUnsignedGet(node->b.context, 64)
                                                : mlirIntegerTypeGet(node->b.context, 64);
    MlirValue sum = emit_reduce(node, "graph.reduce_sum", emit_cast(node, x, wide), axes,
                                onnx_int(node, "keepdims", 1) != 0);
    count = emit_cast(node, emit_scale(node, count, (double)fixed), wide);
    node->outputs[0] = emit_cast(node, emit_div(node, sum, count), element);
  }
  return reduction_rule(use);
}

// For an operator that works along one axis, the first by default.
static Bounds axis_rule(const Use *use) {
  return without_axes(use, int_repeated(use->node->arena, onnx_int(use->node, "axis", 0), 1));
}

static Bounds softmax_rule(const Use *use) {
  bool flattens = use->node->opset < 13;
  int axis = fixed_axis(use, onnx_int(use->node, "axis", flattens ? 1 : -1));
  while (flattens && ++axis < use->shape.rank)
    fixed_axis(use, axis);
  return use->first;
}

static Bounds unsqueeze_rule(const Use *use) {
  IntList axes = onnx_axes(use->node, onnx_ints_or_input(use->node, "axes", 1), use->result.rank);
  Bounds bounds = {0};
  for (int d = 0, next = 0; d < use->result.rank; d++)
    if (!int_list_has(axes, d))
      bounds.sizes[d] = use->first.sizes[next++];
  return bounds;
}

static int64_t elements_before(Shape shape, int axis) {
  return flattened_shape(shape, axis).dims[0];
}

// Dimension `from` becomes the outermost part of dimension `to`.
static const TrueSize *merged_size(const Use *use, int from, int to) {
  const TrueSize *size = use->first.sizes[from];
  if (to < 0 || elements_before(use->shape, from) != elements_before(use->result, to) ||
      use->result.dims[to] % use->shape.dims[from]) {
    refuse_use(use, "it must keep that dimension, or merge it only with the ones after it");
    return NULL;
  }
  int64_t factor = use->result.dims[to] / use->shape.dims[from];
  return factor == 1 ? size
                     : new_true_size(use->node, emit_scale(use->node, size->count, (double)factor),
                                     size->origin);
}

static Bounds reshape_rule(const Use *use) {
  OnnxNode *node = use->node;
  bool flattens = node->inputs.count == 1;
  IntList target = onnx_input_ints(node, 1, "shape");
  int64_t axis = onnx_int(node, "axis", 1);
  int open = -1;
  for (int d = 0; d < target.count; d++)
    if (target.items[d] == -1)
      open = d;
  Bounds bounds = {0};
  for (int d = 0; d < use->shape.rank && !node->failed; d++) {
    if (!use->first.sizes[d])
      continue;
    bool is_copied = d < target.count && !target.items[d] && !onnx_int(node, "allowzero", 0);
    int to = is_copied ? d : open;
    for (int k = MAX_RANK - 1; k >= 0; k--)
      if (use->target.sizes[k] && !bounds.sizes[k] &&
          elements_before(use->result, k) == elements_before(use->shape, d))
        to = k;
    if (flattens)
      to = d >= (axis < 0 ? axis + use->shape.rank : axis);
    const TrueSize *size = merged_size(use, d, to);
    if (size && bounds.sizes[to])
      return refuse_use(use, "it would merge two such dimensions");
    if (size)
      bounds.sizes[to] = agreed_size(node, size, use->target.sizes[to]);
  }
  for (int d = 0; d < MAX_RANK; d++)
    if (use->target.sizes[d] && !bounds.sizes[d])
      return refuse_use(use, "its input must have that size along one dimension already");
  return bounds;
}

static Bounds slice_rule(const Use *use) {
  OnnxNode *node = use->node;
  IntList starts = onnx_ints_or_input(node, "starts", 1),
          ends = onnx_ints_or_input(node, "ends", 2);
  IntList axes = onnx_ints_or_input(node, "axes", 3), steps = onnx_input_ints(node, 4, "steps");
  Bounds bounds = use->first;
  for (int i = 0; i < starts.count && !node->failed; i++) {
    int d = onnx_axis(node, axes.count ? axes.items[i] : i, use->shape.rank);
    const TrueSize *size = bounds.sizes[d];
    if (!size)
      continue;
    if (starts.items[i] < 0 || ends.items[i] < 0 || (steps.count && steps.items[i] != 1))
      return refuse_use(use, "along that dimension it must count from the start, in steps of 1");
    if (use->result.dims[d] == use->shape.dims[d] || !use->result.dims[d])
      continue;
    MlirValue count = emit_with_number(node, "graph.sub", size->count, (double)starts.items[i]);
    count = emit_with_number(node, "graph.max", count, 0);
    count = emit_with_number(node, "graph.min", count, (double)use->result.dims[d]);
    bounds.sizes[d] = new_true_size(node, count, size->origin);
  }
  return bounds;
}

static Bounds concat_rule(const Use *use) {
  int axis = onnx_axis(use->node, onnx_int(use->node, "axis", 0), use->result.rank);
  Bounds bounds = use->first;
  for (int i = 0; i < use->node->inputs.count; i++) {
    Bounds own = input_bounds(use, i);
    if (own.sizes[axis])
      return refuse_use(use, "it cannot work along that dimension");
    for (int d = 0; d < use->result.rank; d++) {
      if (!own.sizes[d] != !bounds.sizes[d])
        return refuse_use(use, "another input has a fixed size along that dimension");
      agreed_size(use->node, bounds.sizes[d], own.sizes[d]);
    }
  }
  return bounds;
}

// The rows of the left factor.
static Bounds matmul_rule(const Use *use) {
  fixed_axis(use, -1);
  if (value_shape(onnx_input(use->node, 1)).rank > 2)
    return refuse_use(use, "its second input must be a matrix or a vector");
  return use->first;
}

static Bounds gemm_rule(const Use *use) {
  OnnxNode *node = use->node;
  int last = use->shape.rank - 1;
  bool is_swapped = onnx_int(node, "transA", 0) && last > 0;
  Broadcast all = {.bounds = use->first};
  fixed_axis(use, last - is_swapped);
  if (is_swapped) {
    all.bounds.sizes[last - 1] = all.bounds.sizes[last];
    all.bounds.sizes[last] = NULL;
  }
  if (onnx_float(node, "beta", 1) != 0)
    broadcast_with(use, &all, shape_or_scalar(onnx_input(node, 2)), (Bounds){0});
  return all.bounds;
}

//===--- TopK ---===//

static int sorted_axis(const Use *use) {
  return onnx_axis(use->node, onnx_int(use->node, "axis", -1), use->shape.rank);
}

// The value of x's type that a sort puts last.
static MlirValue last_in_order(OnnxNode *node, MlirValue x, bool is_descending) {
  MlirType element = value_element(x);
  if (mlirTypeIsAFloat(element))
    return emit_number(node, x, is_descending ? -INFINITY : NAN);
  if (type_is_bool(element))
    return emit_number(node, x, !is_descending);
  uint64_t least =
      type_is_unsigned(element) ? 0 : (uint64_t)1 << ((8 * element_bytes(element)) - 1);
  return emit_constant(node, tensor_type((Shape){0}, element),
                       &(uint64_t){is_descending ? least : ~least});
}

// The sort is stable, so what lies beyond the true size stays behind its equals. For a K that only
// a run knows, everything is sorted.
static void prepare_top_k(const Use *use) {
  OnnxNode *node = use->node;
  int axis = sorted_axis(use);
  if (!use->first.sizes[axis])
    return;
  MlirValue x = onnx_input(node, 0), within = emit_within_bounds(node, x);
  node->inputs.items[0] =
      emit_select(node, within, x, last_in_order(node, x, onnx_int(node, "largest", 1) != 0));
  if (onnx_is_known(node, use->second))
    return;
  require_integers(node, use->second, "K");
  if (shape_elements(value_shape(use->second)) != 1)
    onnx_fail(node, "its K must be one integer");
  node->inputs.items[1] = emit_int_table(node, SIZES(1), &use->shape.dims[axis]);
}

static Bounds top_k_rule(const Use *use) {
  OnnxNode *node = use->node;
  int axis = sorted_axis(use);
  Bounds bounds = use->first;
  const TrueSize *size = bounds.sizes[axis];
  if (!size)
    return bounds;
  bool is_fixed = onnx_is_known(node, use->second);
  MlirValue k = is_fixed ? emit_int_table(node, (Shape){0}, &use->result.dims[axis])
                         : emit_reshape(node, emit_as_int64(node, use->second), (Shape){0});
  MlirValue fits = emit_binary(node, "graph.less_or_equal", k, size->count);
  fits = emit_both(node, fits, emit_with_number(node, "graph.greater_or_equal", k, 0));
  emit_requirement(node, fits, k,
                   arena_printf(node->arena, "its K must be from 0 to the size that node '%s' gave",
                                size->origin));
  bounds.sizes[axis] =
      is_fixed ? NULL : new_true_size(node, emit_or_else(node, fits, k, 0), size->origin);
  return bounds;
}

//===--- Gathers ---===//

// So that what lies beyond their true size fails no check.
static void clear_unused(const Use *use, int position) {
  OnnxNode *node = use->node;
  MlirValue x = onnx_input(node, position), within = emit_within_bounds(node, x);
  if (within.ptr)
    node->inputs.items[position] =
        with_bounds(node, emit_or_else(node, within, x, 0), input_bounds(use, position));
}

static void clear_unused_indices(const Use *use) { clear_unused(use, 1); }

// Indices into a bounded dimension count from its true end, and must lie before that. `limits`
// broadcasts to them.
static void check_against_true_sizes(const Use *use, MlirValue limits, const TrueSize *size) {
  OnnxNode *node = use->node;
  MlirValue given = onnx_input(node, 1), indices = onnx_input_of_integers(node, 1, "indices");
  MlirValue zero = emit_number(node, indices, 0);
  MlirValue is_negative = emit_binary(node, "graph.less", indices, zero);
  MlirValue at = emit_select(node, is_negative, emit_add(node, indices, limits), indices);
  MlirValue is_early = emit_binary(node, "graph.less", at, limits);
  MlirValue is_valid =
      emit_both(node, is_early, emit_binary(node, "graph.greater_or_equal", at, zero));
  MlirValue within = emit_within_bounds(node, given), passes = is_valid;
  if (within.ptr)
    passes = emit_binary(node, "graph.or", is_valid, emit_unary(node, "graph.not", within));
  emit_requirement(node, passes, indices,
                   arena_printf(node->arena,
                                "its index must be within the size that node '%s' gave",
                                size->origin));
  node->inputs.items[1] =
      with_bounds(node, emit_select(node, is_valid, at, zero), input_bounds(use, 1));
}

static void prepare_gather(const Use *use) {
  const TrueSize *size =
      use->first.sizes[onnx_axis(use->node, onnx_int(use->node, "axis", 0), use->shape.rank)];
  if (size)
    check_against_true_sizes(use, size->count, size);
  else
    clear_unused_indices(use);
}

static void prepare_gather_nd(const Use *use) {
  OnnxNode *node = use->node;
  Shape tuples = value_shape(onnx_input(node, 1));
  int64_t depth = tuples.rank ? tuples.dims[tuples.rank - 1] : 0;
  if (onnx_int(node, "batch_dims", 0) ||
      (tuples.rank && input_bounds(use, 1).sizes[tuples.rank - 1]))
    refuse_use(use, "it must have no batch_dims, and index tuples of a fixed length");
  else if (first_true_size(use->first) && depth && depth <= use->shape.rank)
    check_against_true_sizes(use, emit_size_list(node, onnx_input(node, 0), 0, (int)depth),
                             first_true_size(use->first));
  else
    clear_unused_indices(use);
}

static Bounds gather_rule(const Use *use) {
  int axis = onnx_axis(use->node, onnx_int(use->node, "axis", 0), use->shape.rank);
  int rank = value_shape(onnx_input(use->node, 1)).rank;
  Bounds bounds = {0}, indices = input_bounds(use, 1);
  for (int d = 0; d < use->result.rank; d++)
    bounds.sizes[d] = d < axis          ? use->first.sizes[d]
                      : d < axis + rank ? indices.sizes[d - axis]
                                        : use->first.sizes[d - rank + 1];
  return bounds;
}

static Bounds gather_elements_rule(const Use *use) {
  return first_true_size(use->first) ? refuse_use(use, "only its indices can have such a size")
                                     : input_bounds(use, 1);
}

static Bounds gather_nd_rule(const Use *use) {
  Bounds bounds = input_bounds(use, 1);
  for (int d = value_shape(onnx_input(use->node, 1)).rank - 1; d < use->result.rank; d++)
    bounds.sizes[d] = use->first.sizes[d + use->shape.rank - use->result.rank];
  return bounds;
}

//===--- Regions and scatters ---===//

// Inputs 1 and 2 list the same things along their first `rank` dimensions, and nothing else is
// bounded.
static Bounds bounds_of_lists(const Use *use, int rank) {
  Bounds first = input_bounds(use, 1), second = input_bounds(use, 2);
  if (first_true_size(use->first))
    return refuse_use(use, "its input 0 must have a fixed size");
  for (int d = 0; d < MAX_RANK; d++) {
    if (d >= rank && (first.sizes[d] || second.sizes[d]))
      return refuse_use(use, "it cannot work along that dimension");
    if (!first.sizes[d] != !second.sizes[d])
      return refuse_use(use, "another input has a fixed size along that dimension");
    agreed_size(use->node, first.sizes[d], second.sizes[d]);
  }
  return first;
}

static void prepare_roi_align(const Use *use) {
  clear_unused(use, 1);
  clear_unused(use, 2);
}

static Bounds roi_align_rule(const Use *use) { return bounds_of_lists(use, 1); }

// The tuples beyond the true size lead into a spare row, which is dropped afterwards.
static void prepare_scatter_nd(const Use *use) {
  OnnxNode *node = use->node;
  MlirValue data = onnx_input(node, 0);
  Shape tuples = value_shape(use->second), spare = use->shape;
  int last = tuples.rank - 1;
  bounds_of_lists(use, last);
  if (last < 0 || !tuples.dims[last] || !spare.rank || narrow_type_of(node->importer, data))
    refuse_use(use, "it needs index tuples that are not empty, and no 4-bit or 8-bit float data");
  if (node->failed || last < 0)
    return;
  MlirValue within = emit_within_bounds(node, use->second);
  MlirValue indices = emit_or_else(node, within, onnx_input_of_integers(node, 1, "indices"), 0);
  MlirValue rows =
      emit_checked_positions(node, emit_part(node, indices, last, 0, 1), spare.dims[0]);
  rows = emit_or_else(node, within, rows, (double)spare.dims[0]);
  if (tuples.dims[last] > 1)
    rows = emit_joined(node, rows, emit_part(node, indices, last, 1, tuples.dims[last] - 1), last);
  spare.dims[0] = 1;
  node->inputs.items[0] = emit_joined(node, data, emit_filled(node, data, spare, 0), 0);
  node->inputs.items[1] = rows;
}

static Bounds scatter_nd_rule(const Use *use) {
  use->node->outputs[0] = emit_part(use->node, use->node->outputs[0], 0, 0, use->shape.dims[0]);
  return (Bounds){0};
}

//===--- The table ---===//

typedef struct {
  const char *op_types;             // with spaces around each
  Bounds (*bounds)(const Use *use); // of every output; NULL when the operator sees to them itself
  int bounded_inputs;               // how many of its first inputs may have bounds
  void (*prepare)(const Use *use);
} Rule;

static const Rule rules[] = {
    {" Celu Clip Elu Gelu HardSwish IsInf IsNaN Mean Mish Mod PRelu Reciprocal Selu Shrink Sign "
     "Softplus Softsign Sum Swish ThresholdedRelu BitShift ",
     broadcast_rule, ANY_NUMBER, NULL},
    {" Cast CastLike Identity ", same_rule, 2, NULL},
    {" Transpose ", transpose_rule, 1, NULL},
    {" Squeeze ", squeeze_rule, 1, NULL},
    {" ReduceMean ", mean_rule, 1, prepare_reduction},
    {" ReduceL1 ReduceL2 ReduceMax ReduceMin ReduceProd ReduceSum ", reduction_rule, 1,
     prepare_reduction},
    {" ArgMax ArgMin Split ", axis_rule, 1, NULL},
    {" LogSoftmax Softmax ", softmax_rule, 1, NULL},
    {" Unsqueeze ", unsqueeze_rule, 1, NULL},
    {" Flatten Reshape ", reshape_rule, 1, NULL},
    {" Slice ", slice_rule, 1, NULL},
    {" Concat ", concat_rule, ANY_NUMBER, NULL},
    {" MatMul ", matmul_rule, 1, NULL},
    {" Gemm ", gemm_rule, 1, NULL},
    {" TopK ", top_k_rule, 1, prepare_top_k},
    {" RoiAlign ", roi_align_rule, 3, prepare_roi_align},
    {" ScatterND ", scatter_nd_rule, 3, prepare_scatter_nd},
    {" Gather ", gather_rule, 2, prepare_gather},
    {" GatherElements ", gather_elements_rule, 2, clear_unused_indices},
    {" GatherND ", gather_nd_rule, 2, prepare_gather_nd},
    {" Expand ", expand_rule, 1, NULL},
    {" ConstantOfShape ", target_rule, 0, NULL},
    {" NonZero Shape Size ", NULL, 1, NULL},
    {" NonMaxSuppression ", NULL, 2, NULL},
};

static const Rule *rule_for(const OnnxNode *node) {
  if (!is_default_domain(node->op->domain))
    return NULL;
  for (int i = 0; i < COUNT_OF(rules); i++)
    if (node_is_one_of(node, rules[i].op_types))
      return &rules[i];
  const GraphOp *op = graph_op_for_onnx(node->b.context, "", node->op->op_type);
  return op && op->fusion == FUSION_ELEMENTWISE ? &rules[0] : NULL;
}

// Among the inputs, and what a subgraph takes from around it.
static const TrueSize *size_that_is_read(OnnxNode *node) {
  Importer *importer = node->importer;
  const TrueSize *size = NULL;
  for (int i = 0; !size && i < node->inputs.count; i++)
    size = first_true_size(bounds_of(importer, node->inputs.items[i]));
  for (size_t i = 0; !size && importer->bounds.count && i < node->proto->n_attribute; i++) {
    const GraphProto *graph = node->proto->attribute[i]->g;
    NameList names = graph ? captured_names(node->arena, graph) : (NameList){0};
    for (int k = 0; !size && k < names.count; k++) {
      const NamedTensor *tensor = find_tensor(importer, names.items[k]);
      size = tensor ? first_true_size(bounds_of(importer, tensor->value)) : NULL;
    }
  }
  return size;
}

void import_with_bounds(OnnxNode *node, void (*import)(OnnxNode *node)) {
  Use use = {.node = node,
             .cause = size_that_is_read(node),
             .second = onnx_input(node, 1),
             .shape = shape_or_scalar(onnx_input(node, 0))};
  if (node->importer->size_twins.count && node_is_one_of(node, " ConstantOfShape Expand Reshape "))
    use.target = take_size_list(node, node->inputs.count - 1);
  use.cause = use.cause ? use.cause : first_true_size(use.target);
  if (!use.cause || node->op->import == import_call) {
    import(node);
    return;
  }
  use.first = input_bounds(&use, 0);
  const Rule *rule = rule_for(node);
  if (!rule) {
    refuse_use(&use, "this operator needs fixed sizes; docs/shapes.md lists those that do not");
    return;
  }
  require_fixed_inputs(&use, rule->bounded_inputs);
  check_narrow_inputs(node);
  if (rule->prepare && !node->failed)
    rule->prepare(&use);
  // An import may replace its inputs.
  ValueList inputs = node->inputs;
  inputs.items = arena_copy(node->arena, inputs.items, (size_t)inputs.count, sizeof *inputs.items);
  if (!node->failed)
    import(node);
  if (node->failed || !rule->bounds)
    return;
  node->inputs = inputs;
  use.result = value_shape(node->outputs[0]);
  Bounds bounds = rule->bounds(&use);
  for (size_t i = 0; i < node->proto->n_output; i++)
    node->outputs[i] = with_bounds(node, node->outputs[i], bounds);
}
