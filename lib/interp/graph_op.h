// Evaluates a graph operator by its te formula, so that a folded value is what a kernel would give.
#pragma once

#include "ir/ir.h"

// The result of an operator whose operands are constants, and that has no layouts. The IR is left
// as it was. Null after an error has been reported.
MlirAttribute interp_graph_op(MlirOperation op);
