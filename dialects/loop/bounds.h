// The checks that the loop dialect's verifiers share.
#pragma once

#include "ir/access.h"

// Refuses an index that certainly leaves [0, extent) in some iteration. An index that a condition
// limits, or that divides, is given the benefit of the doubt: no schedule that is right may be
// refused for want of a proof.
bool verify_no_certain_overrun(MlirOperation op, Arena *arena, const int64_t *extents);

// Refuses a write to a constant, or to an argument that is not marked as an output.
bool verify_writable(MlirOperation op, MlirValue buffer);
