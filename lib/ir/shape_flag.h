// A shape as --input-shape spells it.
#pragma once

#include "ir/types.h"

// Takes sizes such as "1x3x224x224", or "scalar".
NPUC_MUST_USE NpucError *shape_flag_parse(const char *text, Shape *shape);
