// Building graph operators for a node. One that breaks a rule fails the node.
#pragma once

#include "onnx/node.h"

// EMIT(node, "graph.add", OPERANDS(x, y))
#define EMIT(node, op_name, ...) emit(node, (OpSpec){.name = (op_name), __VA_ARGS__})
MlirValue emit(OnnxNode *node, OpSpec spec);

// Null, which leaves the attribute out, for an empty list.
MlirAttribute optional_ints(const OnnxNode *node, IntList values);
MlirAttribute required_ints(const OnnxNode *node, IntList values);
// Null for false.
MlirAttribute optional_flag(const OnnxNode *node, bool value);
MlirAttribute float32_attribute(const OnnxNode *node, double value);

// Copies the elements at `data`.
MlirValue emit_constant(OnnxNode *node, MlirType type, const void *data);
// A scalar with the element type of `like`, which must be able to hold the value.
MlirValue emit_number(OnnxNode *node, MlirValue like, double value);

MlirValue emit_unary(OnnxNode *node, const char *name, MlirValue x);
MlirValue emit_binary(OnnxNode *node, const char *name, MlirValue x, MlirValue y);
// With a number as the second operand.
MlirValue emit_with_number(OnnxNode *node, const char *name, MlirValue x, double number);

// Each of these returns x itself where it would change nothing.
MlirValue emit_scale(OnnxNode *node, MlirValue x, double factor);
MlirValue emit_cast(OnnxNode *node, MlirValue x, MlirType element);
MlirValue emit_reshape(OnnxNode *node, MlirValue x, Shape shape);
MlirValue emit_broadcast(OnnxNode *node, MlirValue x, IntList dims);
MlirValue emit_reduce(OnnxNode *node, const char *name, MlirValue x, IntList axes, bool keepdims);

// The matrix whose rows are the dimensions before `axis`.
Shape flattened_shape(Shape shape, int axis);
// Shapes a vector so that it broadcasts along dimension 1 of `like`. `role` names it in messages.
MlirValue emit_per_channel(OnnxNode *node, MlirValue vector, MlirValue like, const char *role);
// Fails the node unless x broadcasts to the shape of `like` without changing that.
void require_broadcasts_to(OnnxNode *node, MlirValue x, MlirValue like, const char *role);
