// Which ops are cheaper to do again than to hand over.
#pragma once

#include "ir/dialect.h"

// Whether code that moves into a function of its own can do the op there for itself. False for a
// null op.
static inline bool op_is_repeatable(MlirOperation op) {
  return op_is(op, "loop.view") ||
         (op.ptr && !op_def(op) && bridge_op_is_pure(op) && !mlirOperationGetNumRegions(op));
}
