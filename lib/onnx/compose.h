// Short words for the operators that are composed of many others. As in emit.h, they build nothing
// once the node has failed.
#pragma once

#include "onnx/emit.h"

// SIZES(2, 3) is that Shape.
#define SIZES(...) ((Shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

static inline MlirValue emit_add(OnnxNode *node, MlirValue x, MlirValue y) {
  return emit_binary(node, "graph.add", x, y);
}
static inline MlirValue emit_sub(OnnxNode *node, MlirValue x, MlirValue y) {
  return emit_binary(node, "graph.sub", x, y);
}
static inline MlirValue emit_mul(OnnxNode *node, MlirValue x, MlirValue y) {
  return emit_binary(node, "graph.mul", x, y);
}
static inline MlirValue emit_div(OnnxNode *node, MlirValue x, MlirValue y) {
  return emit_binary(node, "graph.div", x, y);
}
static inline MlirValue emit_select(OnnxNode *node, MlirValue condition, MlirValue x, MlirValue y) {
  return EMIT(node, "graph.where", OPERANDS(condition, x, y));
}
// x + y, or x alone for a null y.
static inline MlirValue emit_biased(OnnxNode *node, MlirValue x, MlirValue y) {
  return y.ptr ? emit_add(node, x, y) : x;
}
// Whether both hold; a null one always does.
MlirValue emit_both(OnnxNode *node, MlirValue x, MlirValue y);

// Dimension i of the result is dimension order.dims[i] of x.
MlirValue emit_permuted(OnnxNode *node, MlirValue x, Shape order);
// Moves one dimension, and keeps the others in order.
MlirValue emit_moved_axis(OnnxNode *node, MlirValue x, int from, int to);
// Swaps the last two dimensions, if there are two.
MlirValue emit_swapped(OnnxNode *node, MlirValue x);
// x[start:end:step] along one axis.
MlirValue emit_strided(OnnxNode *node, MlirValue x, int axis, int64_t start, int64_t end,
                       int64_t step);
// x[start:start + size] along one axis.
MlirValue emit_part(OnnxNode *node, MlirValue x, int axis, int64_t start, int64_t size);
// x[row], without the first dimension.
MlirValue emit_row(OnnxNode *node, MlirValue x, int64_t row);
MlirValue emit_reversed(OnnxNode *node, MlirValue x, int axis);
// Concatenates; y alone for a null x.
MlirValue emit_joined(OnnxNode *node, MlirValue x, MlirValue y, int axis);
// With a new dimension of size 1.
MlirValue emit_with_axis(OnnxNode *node, MlirValue x, int axis);
// A tensor of one value, with the element type of `like`.
MlirValue emit_filled(OnnxNode *node, MlirValue like, Shape shape, double value);
// The int64 vector 0, 1, ..., count - 1.
MlirValue emit_positions(OnnxNode *node, int64_t count);
MlirValue emit_as_int64(OnnxNode *node, MlirValue x);

// These fail the node otherwise, and pass a null value. `role` names x in messages.
void require_rank(OnnxNode *node, MlirValue x, int rank, const char *role);
void require_sizes(OnnxNode *node, MlirValue x, Shape shape, const char *role);
void require_one_bool(OnnxNode *node, MlirValue x, const char *role);
void require_floats(OnnxNode *node, MlirValue x, const char *role);
void require_integers(OnnxNode *node, MlirValue x, const char *role);

//===--- Activations (ops/elementwise.c) ---===//

MlirValue emit_elu(OnnxNode *node, MlirValue x, double alpha);
MlirValue emit_gelu(OnnxNode *node, MlirValue x, bool by_tanh);
MlirValue emit_softplus(OnnxNode *node, MlirValue x);
MlirValue emit_softsign(OnnxNode *node, MlirValue x);
MlirValue emit_swish(OnnxNode *node, MlirValue x, double alpha);
MlirValue emit_thresholded_relu(OnnxNode *node, MlirValue x, double alpha);

//===--- Scans (scans.c) ---===//

// Between these two calls, the node builds the body of a graph.scan.
typedef struct {
  int64_t steps;
  ValueList initial, sequences; // given by the caller
  ValueList states, slices;     // what the body sees of them
  MlirBlock body;
  int first_check;
  Builder outside;
} OpenScan;

void scan_begin(OnnxNode *node, OpenScan *scan);
// `next` has the new states and then the values to stack, and the result has the last states and
// then the stacks. What is the same in every step is moved in front of the scan.
ValueList scan_finish(OnnxNode *node, OpenScan *scan, ValueList next);
