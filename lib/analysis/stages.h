// How stages, their loops and their buffers stand to each other.
#pragma once

#include "dialects/loop/loop.h"

typedef enum {
  ROLE_NONE,    // no axis of the stage changes with the loop
  ROLE_SPATIAL, // the loop picks which element is computed
  ROLE_REDUCED, // the loop picks a term of one element
} LoopRole;

LoopRole loop_role(IndexContext *context, MlirOperation stage, MlirOperation loop);

// Maps each axis of the stage to its value in loop variables.
Substitution stage_bindings(IndexContext *context, MlirOperation stage);
// The element that the stage writes, and one that a load of its body reads, in loop variables.
IndexList stage_write_indices(IndexContext *context, MlirOperation stage);
IndexList load_indices_in_loops(IndexContext *context, MlirOperation load);
// The product of the extents of all its axes; saturates at INT64_MAX.
int64_t stage_points(Arena *arena, MlirOperation stage);

// The stages inside `op`; itself, when it is one.
OpList stages_within(Arena *arena, MlirOperation op);
// The buffers that the stage reads, each once, in the order of its body.
ValueList stage_inputs(Arena *arena, MlirOperation stage);
// The loads of a buffer in the order of the text; only those in `within`.
OpList buffer_loads(Arena *arena, MlirValue buffer, MlirOperation within);
// The same for all the outputs of a stage.
OpList output_loads(Arena *arena, MlirOperation stage, MlirOperation within);
// Whether the outputs are buffers of the kernel's own that nothing but loads reads.
bool outputs_are_internal(Arena *arena, MlirOperation stage);
// Whether all of them are allocated inside `op`.
bool outputs_live_within(Arena *arena, MlirOperation stage, MlirOperation op);
// The stage that writes the buffer, or null. Of a decomposed reduction, the one that finishes it.
MlirOperation buffer_writer(Arena *arena, MlirValue buffer);
// Another stage that writes one of this one's buffers, or null.
MlirOperation other_writer(Arena *arena, MlirOperation stage);
// Whether the load is unguarded and reads the position of its stage's axes in a buffer of the
// stage's own shape.
bool load_is_pointwise(IndexContext *context, MlirOperation load);
// Whether an index or the guard of the load uses a value that an op computes, and not just axes.
bool load_depends_on_data(IndexContext *context, MlirOperation load);

// The op of the function's or the scan's body that is or holds `op`.
MlirOperation root_nest(MlirOperation op);
// Whether the stage's root nest holds nothing but loops and the stage.
bool stage_is_alone(Arena *arena, MlirOperation stage);

// Whether the stage's guard, wherever it holds, also does with those of `loops` that are not
// spatial at 0. A reduction's start covers just the elements for which it holds there.
bool guard_admits_first_step(IndexContext *context, MlirOperation stage, OpList loops);
// Makes loops that visit once each element that the stage computes within `loops`, which are its
// innermost: copies of the spatial ones. Moves the builder into them, and returns the position
// and the guard there. `loop_names` holds the names that are taken; NULL keeps the stage's own.
Access copy_spatial_loops(Builder *b, MlirOperation stage, OpList loops, Map *loop_names);
