// An index sees through affine.apply, so a few of those on each other can stand for a vast one.
#pragma once

#include "ir/ir.h"

// False for such a value that, written out, would pass the limits on depth and operators.
bool index_value_is_small(MlirValue value);
