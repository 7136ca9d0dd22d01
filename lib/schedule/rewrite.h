// Changes to a stage that several primitives make.
#pragma once

#include "analysis/stages.h"

// Puts the stage at the builder, and erases the loops that it had.
void move_stage(Builder *b, MlirOperation stage, Access placement);

// Makes each load of the stage give its fallback, and touch no memory, unless the conditions hold.
void stage_guard_loads(const Builder *builder, MlirOperation stage, IndexList conditions);

// A stage gets other axes in two steps. The first adds them and returns their variables. The second
// takes the value of each old axis in terms of those, and removes the old ones. The caller sets the
// placement and the buffers.
IndexList stage_add_axes(const Builder *b, MlirOperation stage, AxisList axes);
void stage_remove_old_axes(const Builder *b, MlirOperation stage, IndexList values);
