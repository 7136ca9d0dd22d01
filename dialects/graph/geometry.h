// Broadcasting, axes and windows, for inference and formulas alike. Each function refuses the node
// when a rule is broken; what it then returns is safe to compute with but means nothing.
#pragma once

#include "dialects/graph/graph.h"

// NumPy's rule.
Shape broadcast_shapes(Node *node, Shape a, Shape b);
// Where an operand of shape `from` is read for the position `at` of a result of shape `to`.
IndexList broadcast_indices(Arena *arena, Shape from, Shape to, const Index *at);

// An axis in [-rank, rank), counted from the front.
int normalise_axis(Node *node, int64_t axis, int rank);
// The distinct axes that an attribute lists; when it is absent, the first `absent_count`.
IntList node_axes(Node *node, const char *name, int rank, int absent_count);
// An attribute that has `count` integers in [least, 2^40], which are all `absent` without it.
IntList node_sizes(Node *node, const char *name, int count, int64_t least, int64_t absent);

// How a window slides along one dimension. Tap k of position p lies at
// p * stride + k * dilation - low.
typedef struct {
  int64_t input, output;
  int64_t size, stride, dilation, low, high;
} WindowAxis;

typedef struct {
  int rank;
  WindowAxis axes[MAX_RANK];
} Window;

#define WINDOW_ATTRIBUTE_DEFS                                                                      \
  {"strides", ATTRIBUTE_INTS, true, "The step along each spatial dimension; 1 by default."},       \
      {"dilations", ATTRIBUTE_INTS, true, "The distance between a window's taps; 1 by default."},  \
      {"pads", ATTRIBUTE_INTS, true,                                                               \
       "The padding before each spatial dimension, then after each; 0 by default."}

// The number of dimensions of the first operand after its batch and channels; at least one.
int spatial_rank(Node *node);
// A window of `sizes` over those dimensions, by the attributes above and `ceil_mode`.
Window sliding_window(Node *node, const int64_t *sizes);
// The same with the roles exchanged: the window slides over the output, once for each element of
// the input. It also reads `output_padding`.
Window transposed_window(Node *node, const int64_t *sizes);
// The batch, the channels and the window's outputs.
Shape window_result_shape(const Window *window, int64_t batch, int64_t channels);
// The `pads` of a window.
MlirAttribute pads_attribute(MlirContext context, const Window *window);

// The most windows of a transposed one that lie on one output, along an axis and in all.
int64_t overlaps_along(WindowAxis axis);
double overlapping_windows(const Window *window);
// The formula of graph.overlap_add has a read for each.
enum { MOST_OVERLAPS = 64 };
