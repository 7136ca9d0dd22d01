// Errors at run time. A check is a status that @main returns beside its outputs; nothing waits for
// it, so an operator must itself stay inside its tensors whatever the values are.
#pragma once

#include "onnx/node.h"

// Requires every element of an integer or bool tensor to be from `min` to `max`. The error is
// "node 'NAME': its ROLE must be from MIN to MAX, but is VALUE"; for a constant it comes at once.
void emit_check(OnnxNode *node, MlirValue values, int64_t min, int64_t max, const char *role);
// For indices into a dimension of `size`, where a negative one counts from the end.
static inline void emit_index_check(OnnxNode *node, MlirValue indices, int64_t size) {
  emit_check(node, indices, -size, size - 1, "index");
}
// Requires every one of some bools to be true. The error has the `rule`, and the element of the i64
// `values` at a place where one is not.
void emit_requirement(OnnxNode *node, MlirValue holds, MlirValue values, const char *rule);
// The importer's checks from number `first` on count only where the condition, one bool, holds.
void condition_checks(OnnxNode *node, int first, MlirValue condition);
