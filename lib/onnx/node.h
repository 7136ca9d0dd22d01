// One node while it is imported.
//
// Once a node has failed, the functions here and in emit.h build nothing and accept null values, so
// that a formula needs no check between its steps.
#pragma once

#include "onnx/importer.h"

typedef struct OnnxOperator OnnxOperator;

typedef struct {
  Importer *importer;
  Arena *arena;
  Builder b;
  const NodeProto *proto;
  const char *label;
  const OnnxOperator *op;
  int64_t opset;
  ValueList inputs;
  MlirValue *outputs;
  bool failed;
} OnnxNode;

// Records the node's first problem, and returns a null value.
MlirValue onnx_fail(OnnxNode *node, const char *format, ...) PRINTF_LIKE(2);
// Records a problem that is independent of any earlier one.
void onnx_report(OnnxNode *node, const char *format, ...) PRINTF_LIKE(2);

// Null for an omitted input.
static inline MlirValue onnx_input(const OnnxNode *node, int position) {
  return position < node->inputs.count ? node->inputs.items[position] : NO_VALUE;
}
static inline bool onnx_has_output(const OnnxNode *node, int position) {
  return (size_t)position < node->proto->n_output && *node->proto->output[position];
}
// Does nothing for an omitted output.
static inline void onnx_set_output(OnnxNode *node, int position, MlirValue value) {
  if (onnx_has_output(node, position))
    node->outputs[position] = value;
}
// That of a scalar for a null value.
static inline Shape shape_or_scalar(MlirValue value) {
  return value.ptr ? value_shape(value) : (Shape){0};
}
static inline MlirType value_element(MlirValue value) { return element_of(value_type(value)); }

//===--- Attributes, whose kinds have been checked against the operator's row ---===//

// NULL when absent.
const AttributeProto *onnx_attribute(const OnnxNode *node, const char *name);
int64_t onnx_int(const OnnxNode *node, const char *name, int64_t absent);
double onnx_float(const OnnxNode *node, const char *name, double absent);
const char *onnx_string(const OnnxNode *node, const char *name, const char *absent);
bool onnx_string_is(const OnnxNode *node, const char *name, const char *text);
// A copy; empty when absent.
IntList onnx_ints(const OnnxNode *node, const char *name);

//===--- Axes ---===//

// Counts a negative axis from the end. Gives 0 after failing the node.
int onnx_axis(OnnxNode *node, int64_t axis, int rank);
// Likewise; each axis may occur once.
IntList onnx_axes(OnnxNode *node, IntList axes, int rank);

static inline IntList shape_list(Shape *shape) {
  return (IntList){.items = shape->dims, .count = shape->rank, .capacity = shape->rank};
}
// Fails the node when there are too many dimensions. The sizes are not checked.
Shape onnx_shape(OnnxNode *node, IntList dims);
IntList int_range(Arena *arena, int64_t first, int64_t end);
IntList int_repeated(Arena *arena, int64_t value, int count);
bool int_list_has(IntList list, int64_t value);
// Such as "[1,-1]".
const char *int_list_text(Arena *arena, IntList list);

//===--- Values that are needed at compile time (evaluate.c) ---===//

// The elements of an integer input that decides a shape; empty when it is omitted. Any default
// that it depends on stops being an input. `role` names the input in messages.
IntList onnx_input_ints(OnnxNode *node, int position, const char *role);
// The constant that an input of any type evaluates to; null once the node has failed.
MlirValue onnx_input_constant(OnnxNode *node, int position, const char *role);
// Likewise for any value.
MlirValue onnx_constant(OnnxNode *node, MlirValue value, const char *role);
// Whether the value is the same in every run, so that it can be evaluated without fixing a default.
bool onnx_is_known(OnnxNode *node, MlirValue value);
// Like onnx_input_ints, for what older opsets hold in the attribute `role`.
IntList onnx_ints_or_input(OnnxNode *node, const char *role, int position);
// The elements of an integer tensor that an arith.constant defines.
IntList constant_ints(OnnxNode *node, MlirValue constant);
IntList constant_ints_in(Arena *arena, OnnxNode *node, MlirValue constant);
