#include "dialects/graph/geometry.h"

#include "support/integer.h"

#include <inttypes.h>

Shape broadcast_shapes(Node *node, Shape a, Shape b) {
  Shape result = a.rank >= b.rank ? a : b, shorter = a.rank >= b.rank ? b : a;
  for (int i = 0; i < shorter.rank; i++) {
    int64_t *size = &result.dims[result.rank - shorter.rank + i];
    if (*size == 1)
      *size = shorter.dims[i];
    else if (shorter.dims[i] != 1 && shorter.dims[i] != *size)
      node_refuse(node,
                  "cannot broadcast %s with %s: the sizes %" PRId64 " and %" PRId64
                  " differ and neither is 1",
                  shape_text(node->arena, a), shape_text(node->arena, b),
                  a.rank >= b.rank ? *size : shorter.dims[i],
                  a.rank >= b.rank ? shorter.dims[i] : *size);
  }
  return result;
}

IndexList broadcast_indices(Arena *arena, Shape from, Shape to, const Index *at) {
  IndexList indices = {0};
  for (int i = 0, d = to.rank - from.rank; i < from.rank; i++, d++)
    VEC_PUSH(arena, &indices, from.dims[i] == to.dims[d] ? at[d] : index_constant(0));
  return indices;
}

int normalise_axis(Node *node, int64_t axis, int rank) {
  if (axis >= -rank && axis < rank)
    return (int)(axis < 0 ? axis + rank : axis);
  node_refuse(node, "has the axis %" PRId64 ", but its operand has %d dimensions", axis, rank);
  return 0;
}

IntList node_axes(Node *node, const char *name, int rank, int absent_count) {
  IntList axes = node_ints(node, name);
  if (!node_attribute(node, name).ptr)
    for (int i = 0; i < absent_count; i++)
      VEC_PUSH(node->arena, &axes, i);
  bool seen[MAX_RANK] = {0};
  for (int i = 0; i < axes.count; i++) {
    int axis = normalise_axis(node, axes.items[i], rank);
    if (seen[axis])
      node_refuse(node, "'%s' names the axis %d twice", name, axis);
    seen[axis] = true;
    axes.items[i] = axis;
  }
  return axes;
}

IntList node_sizes(Node *node, const char *name, int count, int64_t least, int64_t absent) {
  IntList given = node_ints(node, name), sizes = {0};
  if (node_attribute(node, name).ptr && given.count != count)
    node_refuse(node, "'%s' must have %d values, not %d", name, count, given.count);
  for (int i = 0; i < count; i++) {
    int64_t size = i < given.count ? given.items[i] : absent;
    bool valid = size >= least && size <= MAX_ELEMENTS;
    if (!valid)
      node_refuse(node, "'%s' has the value %" PRId64 ", outside [%s, 2^40]", name, size,
                  least == -MAX_ELEMENTS ? "-2^40" : arena_printf(node->arena, "%" PRId64, least));
    VEC_PUSH(node->arena, &sizes, valid ? size : absent);
  }
  return sizes;
}

int spatial_rank(Node *node) {
  Shape input = node_shape(node, 0);
  if (input.rank >= 3)
    return input.rank - 2;
  node_refuse(node, "needs an input with a batch, channels and a spatial dimension, not %s",
              shape_text(node->arena, input));
  return 0;
}

// All but the outputs.
static Window read_window(Node *node, const int64_t *sizes, int64_t least_pad) {
  Window window = {.rank = spatial_rank(node)};
  IntList strides = node_sizes(node, "strides", window.rank, 1, 1);
  IntList dilations = node_sizes(node, "dilations", window.rank, 1, 1);
  IntList pads = node_sizes(node, "pads", 2 * window.rank, least_pad, 0);
  for (int i = 0; i < window.rank; i++) {
    if (sizes[i] < 1)
      node_refuse(node, "has an empty window along spatial dimension %d", i);
    window.axes[i] = (WindowAxis){.input = node_shape(node, 0).dims[2 + i],
                                  .size = sizes[i],
                                  .stride = strides.items[i],
                                  .dilation = dilations.items[i],
                                  .low = pads.items[i],
                                  .high = pads.items[window.rank + i]};
  }
  return window;
}

// From the first to the last of `count` points that lie `step` apart.
static int64_t span(Node *node, int64_t count, int64_t step) {
  int64_t distance;
  if (checked_mul(count - 1, step, &distance) && distance < MAX_ELEMENTS)
    return distance + 1;
  node_refuse(node, "spans more than 2^40 elements with %" PRId64 " steps of %" PRId64, count,
              step);
  return 1;
}

Window sliding_window(Node *node, const int64_t *sizes) {
  Window window = read_window(node, sizes, 0);
  bool rounds_up = node_flag(node, "ceil_mode", false);
  for (int i = 0; i < window.rank; i++) {
    WindowAxis *axis = &window.axes[i];
    int64_t padded = axis->low + axis->input + axis->high;
    int64_t width = span(node, axis->size, axis->dilation);
    axis->output = (rounds_up ? ceil_div : floor_div)(padded - width, axis->stride) + 1;
    if (axis->output < 1) {
      node_refuse(node,
                  "has a window of %" PRId64 " along spatial dimension %d, where the padded input "
                  "has only %" PRId64,
                  width, i, padded);
      axis->output = 0;
    }
    // Rounding up adds no window that starts beyond the input.
    if (rounds_up && (axis->output - 1) * axis->stride >= axis->low + axis->input)
      axis->output--;
  }
  return window;
}

Window transposed_window(Node *node, const int64_t *sizes) {
  Window window = read_window(node, sizes, -MAX_ELEMENTS);
  IntList extra = node_sizes(node, "output_padding", window.rank, 0, 0);
  for (int i = 0; i < window.rank; i++) {
    WindowAxis *axis = &window.axes[i];
    int64_t whole = span(node, axis->input, axis->stride) + span(node, axis->size, axis->dilation) -
                    1 + extra.items[i];
    axis->output = whole - axis->low - axis->high;
    if (axis->output < 0)
      node_refuse(node,
                  "'pads' takes %" PRId64 " elements from spatial dimension %d, which has %" PRId64,
                  axis->low + axis->high, i, whole);
  }
  return window;
}

Shape window_result_shape(const Window *window, int64_t batch, int64_t channels) {
  Shape shape = {.rank = 2 + window->rank, .dims = {batch, channels}};
  for (int i = 0; i < window->rank; i++)
    shape.dims[2 + i] = max_i64(window->axes[i].output, 0);
  return shape;
}

MlirAttribute pads_attribute(MlirContext context, const Window *window) {
  int64_t pads[2 * MAX_RANK];
  for (int i = 0; i < window->rank; i++) {
    pads[i] = window->axes[i].low;
    pads[window->rank + i] = window->axes[i].high;
  }
  return ints_attribute(context, pads, 2 * window->rank);
}

int64_t overlaps_along(WindowAxis axis) {
  return min_i64(ceil_div(axis.size, axis.stride), axis.input);
}

double overlapping_windows(const Window *window) {
  double count = 1;
  for (int i = 0; i < window->rank; i++)
    count *= (double)overlaps_along(window->axes[i]);
  return count;
}
