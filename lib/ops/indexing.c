// Operators that pick elements or put tensors together.
#include "ops/formula.h"
#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

//===--- Concat ---===//

static int concat_axis(Node *node) {
  return normalise_axis(node, node_int(node, "axis", 0), node_shape(node, 0).rank);
}

static MlirType infer_concat(Node *node) {
  Shape first = node_shape(node, 0), shape = first;
  int axis = concat_axis(node);
  node_require_same_elements(node, 0);
  for (int i = 1; i < node->operands.count && !node->problem; i++) {
    Shape part = node_shape(node, i), aligned = part;
    aligned.dims[axis] = first.dims[axis];
    if (!shape_equal(aligned, first))
      node_refuse(node, "cannot join %s and %s along axis %d: their other dimensions differ",
                  shape_text(node->arena, first), shape_text(node->arena, part), axis);
    shape.dims[axis] += part.dims[axis];
    if (shape.dims[axis] > MAX_ELEMENTS)
      node_refuse(node, "would give more than 2^40 elements");
  }
  return tensor_type(shape, node_element(node, 0));
}

static void lower_concat(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  int axis = concat_axis(f->node);
  Index *at = indices_copy(s, s->at, s->shape.rank);
  MlirValue value = NO_VALUE;
  for (int i = 0; i < f->node->operands.count; i++) {
    int64_t size = node_shape(f->node, i).dims[axis];
    IndexList within = {0};
    conditions_add_range(s->indices, &within, at[axis], size);
    value = stage_read_if(s, f->operands[i], at, within, value);
    at[axis] = index_offset(s->indices, at[axis], -size);
  }
  stage_finish(s, value);
}

//===--- Slice ---===//

typedef struct {
  Shape shape;
  int64_t starts[MAX_RANK], steps[MAX_RANK];
} Slice;

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
  return min_i64(max_i64(value, low), high);
}

static void slice_axis(Slice *slice, int64_t axis, int64_t start, int64_t end, int64_t step) {
  int64_t size = slice->shape.dims[axis];
  step = clamp(step, -MAX_ELEMENTS, MAX_ELEMENTS);
  int64_t last = step > 0 ? size : size - 1;
  start = clamp(start < 0 ? start + size : start, 0, last);
  end = clamp(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
  int64_t count = step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step);
  slice->shape.dims[axis] = max_i64(count, 0);
  slice->starts[axis] = start;
  slice->steps[axis] = count > 1 ? step : 1;
}

static Slice slice_of(Node *node) {
  Slice slice = {.shape = node_shape(node, 0)};
  for (int d = 0; d < slice.shape.rank; d++)
    slice.steps[d] = 1;
  IntList starts = node_ints(node, "starts"), ends = node_ints(node, "ends");
  IntList steps = node_ints(node, "steps");
  IntList axes = node_axes(node, "axes", slice.shape.rank, starts.count);
  if (ends.count != starts.count || axes.count != starts.count ||
      (node_attribute(node, "steps").ptr && steps.count != starts.count))
    node_refuse(node, "needs as many 'ends', 'axes' and 'steps' as its %d 'starts'", starts.count);
  for (int i = 0; !node->problem && i < starts.count; i++) {
    int64_t step = steps.count ? steps.items[i] : 1;
    if (step)
      slice_axis(&slice, axes.items[i], starts.items[i], ends.items[i], step);
    else
      node_refuse(node, "has a step of 0");
  }
  return slice;
}

static MlirType infer_slice(Node *node) {
  return tensor_type(slice_of(node).shape, node_element(node, 0));
}

static void lower_slice(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  Slice slice = slice_of(f->node);
  Index at[MAX_RANK];
  for (int d = 0; d < s->shape.rank; d++)
    at[d] = index_scale_add(s->indices, s->at[d], slice.steps[d], index_constant(slice.starts[d]));
  stage_finish(s, stage_read(s, f->operands[0], at));
}

//===--- Pad ---===//

typedef enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP } PadMode;

static PadMode pad_mode(Node *node) {
  static const char *const names[] = {"constant", "edge", "reflect", "wrap"};
  const char *name = attribute_text(node_attribute(node, "mode"));
  for (int mode = 0; mode < COUNT_OF(names); mode++)
    if (!name || strcmp(name, names[mode]) == 0)
      return (PadMode)mode;
  node_refuse(node, "has the unknown mode '%s'; there are constant, edge, reflect and wrap", name);
  return PAD_CONSTANT;
}

// Along one dimension, negative padding leaves `kept` elements from `first` on. `before` elements
// then go in front of those.
typedef struct {
  int64_t first, kept, before, output;
} PadAxis;

static PadAxis pad_axis(Node *node, int d) {
  Shape input = node_shape(node, 0);
  IntList pads = node_sizes(node, "pads", 2 * input.rank, -MAX_ELEMENTS, 0);
  int64_t low = pads.items[d], high = pads.items[input.rank + d];
  return (PadAxis){.first = max_i64(-low, 0),
                   .kept = input.dims[d] + min_i64(low, 0) + min_i64(high, 0),
                   .before = max_i64(low, 0),
                   .output = low + input.dims[d] + high};
}

static MlirType infer_pad(Node *node) {
  Shape input = node_shape(node, 0), shape = input;
  PadMode mode = pad_mode(node);
  node_require_same_elements(node, 0);
  node_sizes(node, "pads", 2 * input.rank, -MAX_ELEMENTS, 0);
  if (node->operands.count > 1 && shape_elements(node_shape(node, 1)) != 1)
    node_refuse(node, "needs one element as its value, not %s",
                shape_text(node->arena, node_shape(node, 1)));
  for (int d = 0; d < input.rank; d++) {
    PadAxis axis = pad_axis(node, d);
    if (axis.output < 0)
      return node_refuse(node, "removes %" PRId64 " elements from dimension %d, which has %" PRId64,
                         input.dims[d] - axis.output, d, input.dims[d]);
    if (mode != PAD_CONSTANT && axis.kept < 1 && axis.output > 0)
      return node_refuse(node, "has no element in dimension %d to fill its padding from", d);
    shape.dims[d] = axis.output;
  }
  return tensor_type(shape, node_element(node, 0));
}

static void pad_with_constant(Formula *f) {
  static const Index origin[MAX_RANK] = {0};
  Stage *s = stage_for_result(f, NULL, NULL);
  MlirValue value = f->node->operands.count > 1 ? stage_read(s, f->operands[1], origin) : NO_VALUE;
  Index at[MAX_RANK];
  IndexList within = {0};
  for (int d = 0; d < s->shape.rank; d++) {
    PadAxis axis = pad_axis(f->node, d);
    at[d] = index_offset(s->indices, s->at[d], axis.first - axis.before);
    conditions_add_range(s->indices, &within, at[d], node_shape(f->node, 0).dims[d]);
  }
  stage_finish(s, stage_read_if(s, f->operands[0], at, within, value));
}

// Reads element `kept` of those that are kept along dimension `d`, if there is such an element.
static MlirValue read_kept(Stage *s, Tensor input, int d, PadAxis axis, Index kept,
                           MlirValue fallback) {
  Index *at = indices_copy(s, s->at, s->shape.rank);
  at[d] = index_offset(s->indices, kept, axis.first);
  IndexList within = {0};
  conditions_add_range(s->indices, &within, kept, axis.kept);
  return stage_read_if(s, input, at, within, fallback);
}

static MlirValue read_extended(Stage *s, Tensor input, int d, PadAxis axis, PadMode mode) {
  IndexContext *context = s->indices;
  Index position = index_offset(context, s->at[d], -axis.before);
  if (mode == PAD_WRAP || axis.kept == 1)
    return read_kept(s, input, d, axis, index_mod(context, position, axis.kept), NO_VALUE);
  if (mode == PAD_REFLECT) {
    int64_t period = 2 * (axis.kept - 1);
    Index phase = index_mod(context, position, period);
    MlirValue back =
        read_kept(s, input, d, axis, index_below(context, phase, period + 1), NO_VALUE);
    return read_kept(s, input, d, axis, phase, back);
  }
  MlirValue first = read_kept(s, input, d, axis, index_constant(0), NO_VALUE);
  MlirValue last = read_kept(s, input, d, axis, index_constant(axis.kept - 1), NO_VALUE);
  MlirValue has_begun = ir_conditions(s->b, (IndexList){.items = &position, .count = 1});
  return read_kept(s, input, d, axis, position, ir_select(s->b, has_begun, last, first));
}

// One stage for each padded dimension: in a single formula the cases would multiply.
static void pad_from_input(Formula *f, PadMode mode) {
  Tensor tensor = f->operands[0];
  Shape shape = shape_of(tensor.type);
  IntList padded = {0};
  for (int d = 0; d < shape.rank; d++) {
    PadAxis axis = pad_axis(f->node, d);
    if (axis.kept != shape.dims[d] || axis.output != shape.dims[d])
      VEC_PUSH(f->node->arena, &padded, d);
  }
  if (!padded.count)
    pad_with_constant(f);
  for (int i = 0; i < padded.count; i++) {
    int d = (int)padded.items[i];
    PadAxis axis = pad_axis(f->node, d);
    shape.dims[d] = axis.output;
    Stage *s =
        i + 1 == padded.count
            ? stage_for_result(f, NULL, NULL)
            : stage_for_step(f, "part", tensor_type(shape, element_of(tensor.type)), NULL, NULL);
    tensor = stage_finish(s, read_extended(s, tensor, d, axis, mode));
  }
}

static void lower_pad(Formula *f) {
  PadMode mode = pad_mode(f->node);
  if (mode == PAD_CONSTANT)
    pad_with_constant(f);
  else
    pad_from_input(f, mode);
}

//===--- Gather ---===//

static MlirType infer_gather(Node *node) {
  Shape data = node_shape(node, 0), indices = node_shape(node, 1), shape = {0};
  int axis = normalise_axis(node, node_int(node, "axis", 0), data.rank);
  MlirType index_type = node_element(node, 1);
  if (mlirTypeIsAFloat(index_type) || type_is_unsigned(index_type))
    return node_refuse(node, "needs signed integers as indices, not %s",
                       type_text(node->arena, index_type));
  if (data.rank - 1 + indices.rank > MAX_RANK)
    return node_refuse(node, "would give %d dimensions; at most %d are supported",
                       data.rank - 1 + indices.rank, MAX_RANK);
  for (int d = 0; d < data.rank; d++) {
    if (d != axis)
      shape.dims[shape.rank++] = data.dims[d];
    for (int k = 0; d == axis && k < indices.rank; k++)
      shape.dims[shape.rank++] = indices.dims[k];
  }
  return tensor_type(shape, node_element(node, 0));
}

static Index gathered_position(Stage *s, Tensor indices, int axis, int64_t size) {
  if (indices.uniform.ptr) {
    int64_t index = mlirIntegerAttrGetValueInt(indices.uniform);
    return index_constant(clamp(index < 0 ? index + size : index, -1, size));
  }
  Builder *b = s->b;
  MlirValue index = ir_convert(b, "arith.index_cast", stage_read(s, indices, s->at + axis),
                               mlirIndexTypeGet(b->context));
  MlirValue is_negative = ir_compare(b, COMPARE_LT, index, ir_index(b, 0), false);
  MlirValue wrapped = ir_add(b, index, ir_index(b, size));
  return index_of_value(s->indices, ir_select(b, is_negative, wrapped, index));
}

static void lower_gather(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  Shape data = node_shape(f->node, 0);
  int axis = normalise_axis(f->node, node_int(f->node, "axis", 0), data.rank);
  Index position = gathered_position(s, f->operands[1], axis, data.dims[axis]), at[MAX_RANK];
  for (int d = 0; d < data.rank; d++)
    at[d] = d == axis ? position : s->at[d < axis ? d : d + s->shape.rank - data.rank];
  IndexList within = {0};
  conditions_add_range(s->indices, &within, position, data.dims[axis]);
  stage_finish(s, stage_read_if(s, f->operands[0], at, within, NO_VALUE));
}

static const GraphOp ops[] = {
    {OPERATOR("concat", .summary = "Joins tensors along one dimension.",
              .example = "%y = graph.concat %a, %b {axis = 1} : tensor<2x3xf32>, tensor<2x5xf32>",
              .operands = "first others...",
              ATTRIBUTE_DEFS({"axis", ATTRIBUTE_INT, false, "The dimension."})),
     .onnx = "Concat", .fusion = FUSION_INJECTIVE, .keeps_dimensions = true, .infer = infer_concat,
     .lower = lower_concat},
    {OPERATOR(
         "slice",
         .summary = "Takes x[start:end:step] along some dimensions. A negative bound counts "
                    "from the end, and one beyond the tensor is clamped.",
         .example = "%y = graph.slice %x {starts = [1], ends = [-1], axes = [1]} : "
                    "tensor<2x8xf32>",
         .operands = "x",
         ATTRIBUTE_DEFS(
             {"starts", ATTRIBUTE_INTS, false, "The first index along each of the axes."},
             {"ends", ATTRIBUTE_INTS, false, "The index at which each stops."},
             {"axes", ATTRIBUTE_INTS, true, "The dimensions; the first ones by default."},
             {"steps", ATTRIBUTE_INTS, true, "1 by default; a negative step goes backwards."})),
     .fusion = FUSION_INJECTIVE, .keeps_dimensions = true, .infer = infer_slice,
     .lower = lower_slice},
    {OPERATOR("pad",
              .summary = "Adds elements around a tensor, or removes them. `value` has one element, "
                         "and is 0 when it is left out.",
              .example =
                  "%y = graph.pad %x {pads = [0, 1, 0, 2], mode = \"edge\"} : tensor<2x8xf32>",
              .operands = "x value?",
              ATTRIBUTE_DEFS({"pads", ATTRIBUTE_INTS, false,
                              "How many go before each dimension, then after each. Negative ones "
                              "are removed first."},
                             {"mode", ATTRIBUTE_STRING, true,
                              "`constant` (the default), `edge`, `reflect` or `wrap`."})),
     .fusion = FUSION_INJECTIVE, .keeps_dimensions = true, .infer = infer_pad, .lower = lower_pad},
    {OPERATOR("gather",
              .summary = "Picks slices of `data` along one dimension. A negative index counts from "
                         "the end, and one outside the tensor gives zeros; see `graph.check`.",
              .example = "%y = graph.gather %table, %ids : tensor<100x8xf32>, tensor<2x5xi64>",
              .operands = "data indices",
              ATTRIBUTE_DEFS({"axis", ATTRIBUTE_INT, true, "The dimension; 0 by default."})),
     .onnx = "Gather", .fusion = FUSION_OPAQUE, .infer = infer_gather, .lower = lower_gather},
};

const OpTable indexing_ops = OP_TABLE(ops);
