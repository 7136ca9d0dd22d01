// Operators for what other front ends can say and ONNX cannot.
#pragma once

#include <stdbool.h>

// Whether graph.elementwise takes the scalar op of this name.
bool elementwise_takes(const char *op_name);
