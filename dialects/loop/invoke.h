// Between a loop.invoke and the intrinsic that it names.
#pragma once

#include "dialects/loop/loop.h"
#include "dialects/te/intrinsic.h"

// Reports an error unless it has the views and the parameters that the intrinsic takes.
bool invoke_matches(Arena *arena, MlirOperation invoke, const Intrinsic *intrinsic);
