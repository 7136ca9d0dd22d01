// Checks of the kinds that hand-written loops carry. The primitives check those that they give.
#pragma once

#include "ir/ir.h"

// Refuses a parallel, vectorized or bound loop whose iterations certainly depend on each other.
// What conditions or data decide is left to the author.
bool verify_marked_loop(MlirOperation loop);
