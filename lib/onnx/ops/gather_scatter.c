// Operators that read or write at positions which are data.
#include "onnx/checks.h"
#include "onnx/indices.h"
#include "onnx/operators.h"

#include <inttypes.h>
#include <string.h>

// The axis of an operator whose indices have the data's rank, and fit it along the other axes.
static int element_axis(OnnxNode *node) {
  Shape data = value_shape(onnx_input(node, 0));
  Shape indices = shape_or_scalar(onnx_input_of_rank(node, 1, "indices", data.rank));
  int axis = onnx_axis(node, onnx_int(node, "axis", 0), data.rank);
  for (int d = 0; d < indices.rank; d++)
    if (d != axis && indices.dims[d] > data.dims[d])
      onnx_fail(node, "its indices, %s, are larger than its data, %s, along dimension %d",
                shape_text(node->arena, indices), shape_text(node->arena, data), d);
  return axis;
}

static MlirValue import_gather_elements(OnnxNode *node) {
  int axis = element_axis(node);
  MlirValue data = onnx_input(node, 0), indices = onnx_input_of_integers(node, 1, "indices");
  Shape whole = value_shape(data), shape = shape_or_scalar(indices);
  for (int d = 0; d < shape.rank; d++)
    if (d != axis && shape.dims[d] < whole.dims[d])
      data = emit_part(node, data, d, 0, shape.dims[d]);
  return emit_take(node, data, emit_checked_positions(node, indices, whole.dims[axis]), axis);
}

// The tuples along the last dimension of the indices, as row-major positions in as many dimensions
// of the data, from `first` on. The last dimension is dropped.
static MlirValue tuple_positions(OnnxNode *node, int64_t first) {
  Shape data = value_shape(onnx_input(node, 0)), shape = value_shape(onnx_input(node, 1));
  if (first < 0 || first >= shape.rank || shape.dims[shape.rank - 1] > data.rank - first)
    return onnx_fail(node,
                     "its indices, %s, do not fit its data, %s, after %" PRId64 " batch dimensions",
                     shape_text(node->arena, shape), shape_text(node->arena, data), first);
  MlirValue indices = onnx_input_of_integers(node, 1, "indices"), sum = NO_VALUE;
  int64_t length = shape.dims[--shape.rank];
  for (int k = 0; k < length; k++) {
    int64_t size = data.dims[first + k];
    MlirValue column = emit_reshape(node, emit_part(node, indices, shape.rank, k, 1), shape);
    column = emit_checked_positions(node, column, size);
    sum = k ? emit_add(node, emit_scale(node, sum, (double)size), column) : column;
  }
  return length ? sum : emit_broadcast(node, emit_number(node, indices, 0), shape_list(&shape));
}

// The shape of what the tuples select.
static Shape selected_shape(OnnxNode *node, int first) {
  Shape data = value_shape(onnx_input(node, 0)), indices = value_shape(onnx_input(node, 1));
  IntList dims = {0};
  for (int d = 0; d < indices.rank - 1; d++)
    VEC_PUSH(node->arena, &dims, indices.dims[d]);
  for (int64_t d = first + indices.dims[indices.rank - 1]; d < data.rank; d++)
    VEC_PUSH(node->arena, &dims, data.dims[d]);
  return onnx_shape(node, dims);
}

static MlirValue import_gather_nd(OnnxNode *node) {
  MlirValue positions = tuple_positions(node, onnx_int(node, "batch_dims", 0));
  if (node->failed)
    return NO_VALUE;
  Shape data = value_shape(onnx_input(node, 0)), indices = value_shape(onnx_input(node, 1));
  int first = (int)onnx_int(node, "batch_dims", 0), last = indices.rank - 1;
  int end = first + (int)indices.dims[last];
  for (int d = 0; d < first; d++)
    if (data.dims[d] != indices.dims[d])
      return onnx_fail(node, "its data and its indices differ in the batch dimension %d", d);
  int64_t batch = shape_span(data, 0, first);
  Shape rows = {3, {batch, shape_span(data, first, end), shape_span(data, end, data.rank)}};
  positions = emit_reshape(node, positions, SIZES(batch, shape_span(indices, first, last), 1));
  MlirValue slices = emit_take(node, emit_reshape(node, onnx_input(node, 0), rows), positions, 1);
  return emit_reshape(node, slices, selected_shape(node, first));
}

// Integers are summed in 64 bits, and their mean is rounded down.
static MlirValue scatter_mean(OnnxNode *node, MlirValue positions) {
  MlirValue data = onnx_input(node, 0), updates = onnx_input(node, 2);
  MlirType element = value_element(data);
  if (type_is_bool(element))
    return onnx_fail(node, "bools have no mean");
  bool is_float = mlirTypeIsAFloat(element);
  MlirType wide = is_float                      ? mlirF64TypeGet(node->b.context)
                  : element_bytes(element) == 8 ? element
                                                : mlirIntegerTypeGet(node->b.context, 64);
  Shape shape = value_shape(data), updates_shape = value_shape(updates);
  data = emit_cast(node, data, wide);
  MlirValue sum = emit_scatter(node, data, positions, emit_cast(node, updates, wide), "add");
  MlirValue one = emit_number(node, data, 1), count = emit_broadcast(node, one, shape_list(&shape));
  count = emit_scatter(node, count, positions,
                       emit_broadcast(node, one, shape_list(&updates_shape)), "add");
  if (!is_float)
    sum = emit_sub(node, sum, emit_binary(node, "graph.mod", sum, count));
  return emit_cast(node, emit_div(node, sum, count), element);
}

static MlirValue scatter_updates(OnnxNode *node, MlirValue positions) {
  MlirValue data = onnx_input(node, 0), updates = onnx_input(node, 2);
  if (!mlirTypeEqual(value_element(data), value_element(updates)))
    return onnx_fail(node, "its data and its updates must have one element type");
  if (onnx_string_is(node, "reduction", "mean"))
    return scatter_mean(node, positions);
  const char *reduction = onnx_string(node, "reduction", "none");
  if (type_is_bool(value_element(data)) && strcmp(reduction, "add") == 0)
    reduction = "max";
  return emit_scatter(node, data, positions, updates,
                      strcmp(reduction, "none") == 0 ? NULL : reduction);
}

static MlirValue import_scatter_elements(OnnxNode *node) {
  int axis = element_axis(node);
  MlirValue indices = onnx_input_of_integers(node, 1, "indices");
  Shape data = value_shape(onnx_input(node, 0)), shape = shape_or_scalar(indices);
  Shape strides = shape_strides(data);
  require_sizes(node, onnx_input(node, 2), shape, "updates");
  MlirValue positions = emit_scale(node, emit_checked_positions(node, indices, data.dims[axis]),
                                   (double)strides.dims[axis]);
  for (int d = 0; d < shape.rank; d++)
    if (d != axis && shape.dims[d] > 1)
      positions = emit_add(
          node, positions,
          emit_scale(node, emit_iota(node, shape.rank, d, shape.dims[d]), (double)strides.dims[d]));
  return scatter_updates(node, positions);
}

static MlirValue import_scatter_nd(OnnxNode *node) {
  MlirValue positions = tuple_positions(node, 0);
  if (!node->failed)
    require_sizes(node, onnx_input(node, 2), selected_shape(node, 0), "updates");
  return scatter_updates(node, positions);
}

// An input with one number for each element along `axis` of `shape`, ready to broadcast.
static MlirValue per_sample(OnnxNode *node, int position, const char *role, Shape shape, int axis) {
  MlirValue numbers = onnx_input_of_integers(node, position, role);
  require_sizes(node, numbers, SIZES(shape.dims[axis]), role);
  return emit_reshape(node, numbers, shape_along(shape.rank, axis, shape.dims[axis]));
}

// No two updates have one position, so each element of the cache can look for its own.
static MlirValue import_tensor_scatter(OnnxNode *node) {
  MlirValue cache = onnx_input(node, 0), update = onnx_input(node, 1);
  Shape shape = value_shape(cache), wanted = shape;
  int axis = onnx_axis(node, onnx_int(node, "axis", -2), shape.rank);
  int64_t length = shape.dims[axis], count = wanted.dims[axis] = value_shape(update).dims[axis];
  if (!axis || count > length)
    return onnx_fail(node, "its axis must follow the batch, and have room for the update");
  require_sizes(node, update, wanted, "update");
  MlirValue source = emit_iota(node, shape.rank, axis, length);
  if (onnx_input(node, 2).ptr && length) {
    MlirValue start = per_sample(node, 2, "write_indices", shape, 0);
    source = emit_sub(node, source, start);
    if (onnx_string_is(node, "mode", "circular"))
      source = emit_with_number(node, "graph.mod", source, (double)length);
    else
      emit_check(node, start, 0, length - count, "write index");
  }
  MlirValue is_new = emit_is_within(node, source, 0, (double)(count - 1));
  return emit_select(node, is_new, emit_take(node, update, source, axis), cache);
}

static MlirValue import_reverse_sequence(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  Shape shape = value_shape(x);
  int batch = (int)onnx_int(node, "batch_axis", 1), time = (int)onnx_int(node, "time_axis", 0);
  if (shape.rank < 2 || batch == time)
    return onnx_fail(node, "it needs two dimensions, one for the batch and one for time");
  MlirValue lengths = per_sample(node, 1, "sequence_lens", shape, batch);
  emit_check(node, lengths, 0, shape.dims[time], "sequence length");
  MlirValue step = emit_iota(node, shape.rank, time, shape.dims[time]);
  MlirValue mirrored = emit_sub(node, emit_affine(node, lengths, 1, -1), step);
  MlirValue is_within = emit_binary(node, "graph.less", step, lengths);
  return emit_take(node, x, emit_select(node, is_within, mirrored, step), time);
}

#define AXIS {"axis", .kind = ONNX_INT}
#define REDUCTIONS(names) {"reduction", ONNX_STRING, .choices = "none,add,mul" names}

const OnnxOperator onnx_gather_scatter_operators[] = {
    {"GatherElements", 2, 2, .import = import_gather_elements, ACCEPTS(AXIS)},
    {"GatherND", 2, 2, .import = import_gather_nd, ACCEPTS({"batch_dims", .kind = ONNX_INT})},
    {"ReverseSequence", 2, 2, .import = import_reverse_sequence,
     ACCEPTS({"batch_axis", ONNX_INT, .choices = "0,1"},
             {"time_axis", ONNX_INT, .choices = "0,1"})},
    {"Scatter", 3, 3, .import = import_scatter_elements, ACCEPTS(AXIS)},
    {"ScatterElements", 3, 3, .import = import_scatter_elements,
     ACCEPTS(AXIS, REDUCTIONS(",max,min"))},
    {"ScatterElements", 3, 3, .import = import_scatter_elements, .since = 29,
     ACCEPTS(AXIS, REDUCTIONS(",max,min,mean"))},
    {"ScatterND", 3, 3, .import = import_scatter_nd, ACCEPTS(REDUCTIONS(",max,min"))},
    {"ScatterND", 3, 3, .import = import_scatter_nd, .since = 29,
     ACCEPTS(REDUCTIONS(",max,min,mean"))},
    {"TensorScatter", 2, 3, .import = import_tensor_scatter,
     ACCEPTS(AXIS, {"mode", ONNX_STRING, .choices = "linear,circular"})},
    {0},
};
