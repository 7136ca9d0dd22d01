// The target that a module is compiled for.
#pragma once

#include "ir/ir.h"
#include "target/target.h"

// On the module: the name of a built-in target, or a whole description as JSON.
#define TARGET_ATTRIBUTE "npuc.target"

// A unit attribute on the module: no rewrite may trade accuracy for speed.
#define STRICT_MATH_ATTRIBUTE "npuc.strict_math"

// The module's target, or the host when it names none. Reports an error and returns NULL when that
// cannot be loaded. The caller frees the result with target_free.
Target *module_target(MlirOperation module);

// False also when the target cannot be loaded, which module_target reports.
bool module_is_for_gpu(MlirOperation module);

// Records the target by its name when that says all, and otherwise whole.
void module_set_target(MlirOperation module, const Target *target);
