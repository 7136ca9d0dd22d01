// What --loop-lower-stages leaves on tensorized loops for --loop-lower-intrinsics. In between they
// are ordinary loops, loads and stores, so no other pass needs to know about intrinsics.
#pragma once

#include "ir/builder.h"

// On a loop: the position of its axis among the intrinsic's.
#define AXIS_TAG "npuc.axis"
// On a load: the positions of the operands that it stands for.
#define OPERANDS_TAG "npuc.operands"
// On a tensorized loop: it starts a reduction.
#define RESET_TAG "npuc.reset"

// Tags the loops and loads of each tensorized stage. Returns false after it has reported an error.
bool tag_tensorized_stages(const Builder *builder, MlirOperation function);
// `start` begins the reduction of `stage`, in copies of its spatial loops. If those are tensorized
// with an intrinsic that has a reset, this marks the copies for it.
void tag_reset(const Builder *builder, MlirOperation stage, MlirOperation start);
