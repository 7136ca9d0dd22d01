// The reference interpreter: what a module means, at every level down to `loop`.
//
// It shares nothing with the schedule machinery, the index simplifier or the kernels' expansions of
// math functions. Every loop runs in sequence, whatever its kind. An access outside a buffer, a
// read of an element that nothing wrote and an output element left unwritten are errors at their
// locations.
#pragma once

#include "interp/interp.h"

// The error at an op whose meaning it does not know, as opposed to one that does wrong.
#define REFERENCE_CANNOT_RUN "cannot be run by the reference interpreter"

// The shape and the element type of an entry point's inputs and outputs, as tensor types without
// layouts. On buffers, the outputs are the arguments marked as such, and the inputs are the others.
// Hidden results are left out: a check that fails is an error, and an output with a bounded
// dimension comes back with the type of its true shape.
TypeList reference_input_types(Arena *arena, MlirOperation function);
TypeList reference_output_types(Arena *arena, MlirOperation function);

// Runs a function of a module that verifies, and leaves the module as it was. Takes one tensor for
// each input, whose `type` is not looked at, and gives one for each output, which the caller passes
// to interp_free. On false an error has been reported, and there is nothing to free.
bool reference_run(MlirOperation function, const InterpTensor *inputs, InterpTensor *outputs);

// The same for the entry point called `name`, which must have the given types. The module may be at
// any point of the pipeline before --convert-loop-to-scf, so the entry point may be in its
// manifest.
bool reference_run_entry(MlirOperation module, const char *name, const InterpTensor *inputs,
                         int input_count, TypeList output_types, InterpTensor *outputs);
