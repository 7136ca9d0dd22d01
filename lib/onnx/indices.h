// Building blocks for operators that work with positions, which are i64 tensors.
#pragma once

#include "onnx/compose.h"

// No table that the importer computes is longer.
enum { MAX_TABLE_LENGTH = 1 << 26 };

// An input of one integer that decides a shape. Gives `least` after failing the node.
int64_t onnx_input_size(OnnxNode *node, int position, const char *role, int64_t least);
// The elements of an input of floats that decides a shape.
typedef VEC(double) NumberList;
NumberList onnx_input_numbers(OnnxNode *node, int position, const char *role);
// Those of a constant of float32 or float64; none for a null one.
NumberList constant_numbers(OnnxNode *node, MlirValue constant);
// An input of signed integers, as i64.
MlirValue onnx_input_of_integers(OnnxNode *node, int position, const char *role);

// Each of these fails the node unless the input is as it says, and gives the input.
static inline MlirValue onnx_input_of_floats(OnnxNode *node, int position, const char *role) {
  require_floats(node, onnx_input(node, position), role);
  return onnx_input(node, position);
}
static inline MlirValue onnx_input_of_rank(OnnxNode *node, int position, const char *role,
                                           int rank) {
  require_rank(node, onnx_input(node, position), rank, role);
  return onnx_input(node, position);
}

// Ones, but for `length` along the axis.
Shape shape_along(int rank, int axis, int64_t length);
// The product of the dimensions [first, end).
int64_t shape_span(Shape shape, int first, int end);

// 0, 1, ... in that shape.
MlirValue emit_iota(OnnxNode *node, int rank, int axis, int64_t length);
MlirValue emit_int_table(OnnxNode *node, Shape shape, const int64_t *values);
MlirValue emit_float_table(OnnxNode *node, Shape shape, const double *values);
MlirValue emit_as_f64(OnnxNode *node, MlirValue x);
// In the element type of `like`.
MlirValue emit_as(OnnxNode *node, MlirValue x, MlirValue like);
// x * factor + offset
MlirValue emit_affine(OnnxNode *node, MlirValue x, double factor, double offset);
MlirValue emit_clamp(OnnxNode *node, MlirValue x, double low, double high);
// Whether low <= x <= high.
MlirValue emit_is_within(OnnxNode *node, MlirValue x, double low, double high);
// x where the condition holds, and otherwise the number.
MlirValue emit_or_else(OnnxNode *node, MlirValue condition, MlirValue x, double number);

// Checks indices into a dimension of `size`, and counts the negative ones from its end.
MlirValue emit_checked_positions(OnnxNode *node, MlirValue indices, int64_t size);
// graph.gather_elements.
MlirValue emit_take(OnnxNode *node, MlirValue data, MlirValue positions, int axis);
// `reduction` may be NULL.
MlirValue emit_scatter(OnnxNode *node, MlirValue data, MlirValue positions, MlirValue updates,
                       const char *reduction);
MlirValue emit_argsort(OnnxNode *node, MlirValue x, int axis, bool descending, int64_t count);
MlirValue emit_cumulative(OnnxNode *node, MlirValue x, int axis, const char *reduction);
// Where along the axis, which stays with size 1, the `extreme` (graph.reduce_max or _min) or a NaN
// is first found, or last.
MlirValue emit_arg_extreme(OnnxNode *node, const char *extreme, MlirValue x, int axis, bool last);

// For an input that names one of the first `count` axes of the first input, and decides no shape.
// Unless it is a constant, each axis's result is computed, and it chooses among them.
MlirValue emit_for_axis_input(OnnxNode *node, int position, int count,
                              MlirValue (*emit_along)(OnnxNode *node, int axis));
