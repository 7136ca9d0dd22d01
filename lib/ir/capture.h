// Taking the errors of a call that is allowed to fail, so that they reach no other handler.
#pragma once

#include "ir/ir.h"

#include <mlir-c/Diagnostics.h>

// It must not move until it ends.
typedef struct {
  MlirContext context;
  MlirDiagnosticHandlerID handler;
  Text first;
} Capture;

void capture_begin(Capture *capture, Arena *arena, MlirContext context);
// The message of the first error; empty when there was none.
const char *capture_end(Capture *capture);

// NULL when the op verifies; otherwise why it does not.
const char *op_problem(Arena *arena, MlirOperation op);
