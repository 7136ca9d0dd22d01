// The Shape of a tensor with bounds, and what exporters make of it for a Reshape.
//
// Such a list is computed at run time, and has a constant twin in which a marker stands for each
// true size. An operator that only moves elements is applied to the twins too.
#include "onnx/bounded.h"
#include "onnx/indices.h"
#include "onnx/operators.h"

typedef struct {
  const TrueSize *size;
  int64_t bound;
} Marked;

// NULL for a plain number.
static const Marked *marked_by(const Importer *importer, int64_t number) {
  return map_get_bytes(&importer->size_markers, &number, sizeof number);
}

static int64_t new_marker(Importer *importer, Marked marked) {
  // Far from any size, and from the numbers that stand for an open end.
  int64_t marker = (INT64_MIN / 2) + (int64_t)importer->size_markers.count;
  map_put_bytes(importer->arena, &importer->size_markers, &marker, sizeof marker,
                arena_copy(importer->arena, &marked, 1, sizeof marked));
  return marker;
}

// Null for any other value.
static MlirValue twin_of(const Importer *importer, MlirValue list) {
  return (MlirValue){list.ptr ? map_get(&importer->size_twins, list.ptr) : NULL};
}

// The twin itself when it has no marker.
static MlirValue with_twin(OnnxNode *node, MlirValue list, MlirValue twin) {
  IntList numbers = node->failed ? (IntList){0} : constant_ints(node, twin);
  for (int i = 0; i < numbers.count; i++)
    if (marked_by(node->importer, numbers.items[i])) {
      value_map_put(node->arena, &node->importer->size_twins, list, twin);
      return list;
    }
  return twin;
}

MlirValue emit_size_list(OnnxNode *node, MlirValue x, int first, int end) {
  Shape shape = value_shape(x);
  Bounds bounds = bounds_of(node->importer, x);
  if (end <= first || !first_true_size(bounds))
    return emit_int_table(node, SIZES(end > first ? end - first : 0), shape.dims + first);
  MlirValue list = NO_VALUE;
  for (int d = first; d < end; d++) {
    const TrueSize *size = bounds.sizes[d];
    MlirValue item = size ? size->count : emit_int_table(node, (Shape){0}, &shape.dims[d]);
    list = emit_joined(node, list, emit_with_axis(node, item, 0), 0);
    if (size)
      shape.dims[d] = new_marker(node->importer, (Marked){size, shape.dims[d]});
  }
  return with_twin(node, list, emit_int_table(node, SIZES(end - first), shape.dims + first));
}

void follow_size_lists(OnnxNode *node) {
  if (node->failed || !node->importer->size_twins.count ||
      !node_is_one_of(node, " Cast Concat Gather Reshape Slice Squeeze Unsqueeze ") ||
      element_code(value_element(node->outputs[0])) != NPUC_INT64)
    return;
  OnnxNode on_twins = *node;
  on_twins.inputs = (ValueList){0};
  bool has_twin = false;
  for (int i = 0; i < node->inputs.count; i++) {
    bool is_moved = i == 0 || node_is_one_of(node, " Concat ");
    MlirValue input = node->inputs.items[i],
              twin = is_moved ? twin_of(node->importer, input) : NO_VALUE;
    if (!twin.ptr && !onnx_is_known(node, input))
      return;
    has_twin |= twin.ptr != NULL;
    VEC_PUSH(node->arena, &on_twins.inputs, twin.ptr ? twin : input);
  }
  if (!has_twin)
    return;
  MlirValue twin = onnx_constant(&on_twins, node->op->import(&on_twins), "input");
  node->failed = on_twins.failed;
  node->outputs[0] = with_twin(node, node->outputs[0], twin);
}

Bounds take_size_list(OnnxNode *node, int position) {
  Bounds bounds = {0};
  MlirValue twin = twin_of(node->importer, onnx_input(node, position));
  IntList numbers = twin.ptr ? constant_ints(node, twin) : (IntList){0};
  if (!numbers.count || numbers.count > MAX_RANK)
    return bounds;
  for (int d = 0; d < numbers.count; d++) {
    const Marked *marked = marked_by(node->importer, numbers.items[d]);
    bounds.sizes[d] = marked ? marked->size : NULL;
    numbers.items[d] = marked ? marked->bound : numbers.items[d];
  }
  node->inputs.items[position] = emit_int_table(node, value_shape(twin), numbers.items);
  return bounds;
}
