// What the operators that slide a window share (window.c).
#pragma once

#include "onnx/node.h"

typedef struct {
  int rank; // spatial
  Shape input;
  IntList kernel, strides, dilations, pads;
  bool pads_to_same; // auto_pad is SAME_UPPER or SAME_LOWER
} WindowAttributes;

// `count` values, which are all `least` when the attribute is absent or has failed the node.
IntList sizes_attribute(OnnxNode *node, const char *name, int count, int64_t least);
int spatial_rank_of_input(OnnxNode *node);
// A second input is the weight. What auto_pad asks for becomes pads.
WindowAttributes sliding_window_of(OnnxNode *node);
// How far `count` windows reach along one axis, from the first tap to the last.
int64_t window_reach(OnnxNode *node, const WindowAttributes *window, int axis, int64_t count);
// The row's `graph_op` over x, with the node's window.
MlirValue emit_pool(OnnxNode *node, MlirValue x);
