// What every target's rules ask of a kernel's stages.
#pragma once

#include "schedule/schedule.h"

// In the order of the text.
NameList stage_names(Arena *arena, MlirOperation kernel);
// Whether nobody has scheduled the stage: it has plain loops of its own, one for each axis.
bool stage_is_untouched(Builder *b, MlirOperation stage);
