// Putting an intrinsic's lowering in the place of a loop.invoke.
#pragma once

#include "ir/builder.h"

// `pointers` has the start of each of the op's views, and `indices` the value of each of its
// offsets and parameters. Returns false after it has reported an error.
bool inline_intrinsic(Builder *b, MlirOperation invoke, ValueList pointers, ValueList indices,
                      bool is_on_gpu);
