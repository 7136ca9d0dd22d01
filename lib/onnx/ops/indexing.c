// Operators that pick parts of a tensor or add to its borders.
#include "onnx/checks.h"
#include "onnx/indices.h"
#include "onnx/offsets.h"
#include "onnx/operators.h"
#include "support/integer.h"

#include <inttypes.h>

static MlirValue import_gather(OnnxNode *node) {
  MlirValue result = import_directly(node);
  Shape data = value_shape(onnx_input(node, 0));
  int axis = onnx_axis(node, onnx_int(node, "axis", 0), data.rank);
  emit_index_check(node, onnx_input(node, 1), data.dims[axis]);
  return result;
}

static MlirValue slice(OnnxNode *node, IntList starts, IntList ends, IntList axes, IntList steps) {
  return EMIT(node, "graph.slice", OPERANDS(onnx_input(node, 0)),
              ATTRIBUTES({"starts", required_ints(node, starts)},
                         {"ends", required_ints(node, ends)}, {"axes", optional_ints(node, axes)},
                         {"steps", optional_ints(node, steps)}));
}

// x[start:start + distance:step] along one axis, for one i64 `start`.
static MlirValue moving_slice(OnnxNode *node, MlirValue x, int axis, MlirValue start,
                              int64_t distance, int64_t step) {
  int64_t size = shape_or_scalar(x).dims[axis], count = ((distance - 1) / step) + 1;
  int64_t latest = size - 1 - ((count - 1) * step);
  if (node->failed || latest < 0)
    return onnx_fail(node,
                     "it takes %" PRId64 " elements in steps of %" PRId64
                     " from a start that is computed at run time, and a dimension of %" PRId64
                     " is too short for that",
                     count, step, size);
  MlirValue fits = emit_is_within(node, start, 0, (double)latest);
  const char *rule = arena_printf(node->arena, "its start must be from 0 to %" PRId64, latest);
  // An end of 0 or more would count from the other side.
  if (distance < size) {
    fits = emit_binary(node, "graph.or", fits,
                       emit_is_within(node, start, (double)-size, (double)(-distance - 1)));
    rule =
        arena_printf(node->arena, "%s or from %" PRId64 " to %" PRId64, rule, -size, -distance - 1);
  }
  emit_requirement(node, fits, start, rule);
  // A gather counts negative positions from the end.
  MlirValue positions =
      emit_scale(node, emit_positions(node, count), (double)(count > 1 ? step : 1));
  positions = emit_add(node, positions, emit_or_else(node, fits, start, 0));
  return EMIT(node, "graph.gather", OPERANDS(x, positions),
              ATTRIBUTES({"axis", int_attribute(node->b.context, axis)}));
}

// For starts that only a run knows, where each has its end a known distance after it. Null
// otherwise.
static MlirValue import_moving_slice(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), starts = onnx_input(node, 1), ends = onnx_input(node, 2);
  Shape list = shape_or_scalar(starts);
  if (!ends.ptr || list.rank != 1 || list.dims[0] > MAX_RANK ||
      !shape_equal(list, value_shape(ends)) || onnx_is_known(node, starts))
    return NO_VALUE;
  int count = (int)list.dims[0];
  OffsetValue from[MAX_RANK], to[MAX_RANK];
  int64_t distances[MAX_RANK] = {0};
  for (int i = 0; i < count; i++) {
    from[i] = offset_value(node, starts, i);
    to[i] = offset_value(node, ends, i);
    if ((from[i].base.ptr || to[i].base.ptr) &&
        (!offset_distance(from[i], to[i], &distances[i]) || distances[i] < 1))
      return NO_VALUE;
  }
  IntList axes = onnx_input_ints(node, 3, "axes"), steps = onnx_input_ints(node, 4, "steps");
  axes = onnx_axes(node, axes.count ? axes : int_range(node->arena, 0, count), value_shape(x).rank);
  steps = steps.count ? steps : int_repeated(node->arena, 1, count);
  if (node->failed || axes.count != count || steps.count != count)
    return NO_VALUE;
  for (int i = 0; i < count; i++)
    if (distances[i] && steps.items[i] < 1)
      return NO_VALUE;
  for (int i = 0; i < count; i++) {
    int axis = (int)axes.items[i];
    x = distances[i] ? moving_slice(node, x, axis, emit_as_int64(node, emit_row(node, starts, i)),
                                    distances[i], steps.items[i])
                     : emit_strided(node, x, axis, from[i].offset, to[i].offset, steps.items[i]);
  }
  return x;
}

static MlirValue import_slice(OnnxNode *node) {
  MlirValue moved = import_moving_slice(node);
  if (moved.ptr || node->failed)
    return moved;
  IntList starts = onnx_ints_or_input(node, "starts", 1);
  IntList ends = onnx_ints_or_input(node, "ends", 2);
  IntList axes = onnx_ints_or_input(node, "axes", 3);
  return slice(node, starts, ends, axes, onnx_input_ints(node, 4, "steps"));
}

static IntList split_sizes(OnnxNode *node, int64_t size) {
  int count = (int)node->proto->n_output;
  IntList sizes = onnx_ints_or_input(node, "split", 1);
  bool is_counted = onnx_attribute(node, "num_outputs") != NULL;
  if (is_counted && sizes.count)
    onnx_fail(node, "it has both split and num_outputs");
  if (onnx_int(node, "num_outputs", count) != count)
    onnx_fail(node, "it has %d outputs, which is not the number of parts", count);
  if (sizes.count || !count)
    return sizes;
  int64_t part = ceil_div(size, count), last = size - (part * (count - 1));
  if (last < 0 || (!is_counted && last != part))
    onnx_fail(node, "a dimension of %" PRId64 " does not divide into %d parts", size, count);
  sizes = int_repeated(node->arena, part, count - 1);
  VEC_PUSH(node->arena, &sizes, last);
  return sizes;
}

static MlirValue import_split(OnnxNode *node) {
  Arena *arena = node->arena;
  Shape shape = value_shape(onnx_input(node, 0));
  int axis = onnx_axis(node, onnx_int(node, "axis", 0), shape.rank);
  IntList sizes = split_sizes(node, shape.dims[axis]);
  bool fits = sizes.count == (int)node->proto->n_output;
  int64_t start = 0;
  for (int i = 0; fits && i < sizes.count; i++) {
    fits = sizes.items[i] >= 0 && sizes.items[i] <= shape.dims[axis] - start;
    int64_t end = fits ? start + sizes.items[i] : start;
    node->outputs[i] = slice(node, int_repeated(arena, start, 1), int_repeated(arena, end, 1),
                             int_repeated(arena, axis, 1), (IntList){0});
    start = end;
  }
  if (!fits || start != shape.dims[axis])
    return onnx_fail(node, "the sizes %s do not split a dimension of %" PRId64 " into %zu outputs",
                     int_list_text(arena, sizes), shape.dims[axis], node->proto->n_output);
  return node->outputs[0];
}

static MlirValue import_pad(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), value = onnx_input(node, 2);
  int rank = value_shape(x).rank;
  IntList given = onnx_ints_or_input(node, "pads", 1);
  IntList axes = onnx_input(node, 3).ptr ? onnx_axes(node, onnx_input_ints(node, 3, "axes"), rank)
                                         : int_range(node->arena, 0, rank);
  if (given.count != 2 * axes.count)
    return onnx_fail(node, "there are %d pads for %d axes", given.count, axes.count);
  IntList pads = int_repeated(node->arena, 0, 2 * rank);
  bool changes = false;
  for (int i = 0; i < axes.count; i++) {
    pads.items[axes.items[i]] = given.items[i];
    pads.items[rank + axes.items[i]] = given.items[axes.count + i];
    changes |= given.items[i] || given.items[axes.count + i];
  }
  if (!changes)
    return x;
  if (onnx_attribute(node, "value"))
    value = emit_number(node, x, onnx_float(node, "value", 0));
  const char *mode = onnx_string(node, "mode", NULL);
  // Some exporters write an omitted value as an empty tensor.
  bool has_value = value.ptr && shape_elements(value_shape(value));
  return EMIT(node, "graph.pad", .operands = (MlirValue[]){x, value},
              .operand_count = has_value ? 2 : 1,
              ATTRIBUTES({"pads", required_ints(node, pads)},
                         {"mode", mode ? string_attribute(node->b.context, mode) : NO_ATTRIBUTE}));
}

#define AXIS {"axis", .kind = ONNX_INT}
#define PAD_MODE {"mode", ONNX_STRING, .choices = "constant,reflect,edge,wrap"}

const OnnxOperator onnx_indexing_operators[] = {
    {"Gather", 2, 2, .import = import_gather, .graph_op = "graph.gather", ACCEPTS(AXIS)},
    {"Pad", 1, 1, .import = import_pad,
     ACCEPTS(PAD_MODE, {"pads", ONNX_INTS, .required = true}, {"value", .kind = ONNX_FLOAT})},
    {"Pad", 2, 4, .import = import_pad, .since = 11, ACCEPTS(PAD_MODE)},
    {"Slice", 1, 1, .import = import_slice,
     ACCEPTS({"starts", ONNX_INTS, .required = true}, {"ends", ONNX_INTS, .required = true},
             {"axes", .kind = ONNX_INTS})},
    {"Slice", 3, 5, .import = import_slice, .since = 10},
    {"Split", 1, 1, .import = import_split, .further_outputs = ANY_NUMBER,
     ACCEPTS(AXIS, {"split", .kind = ONNX_INTS})},
    {"Split", 1, 2, .import = import_split, .further_outputs = ANY_NUMBER, .since = 13,
     ACCEPTS(AXIS, {"num_outputs", .kind = ONNX_INT})},
    {0},
};
