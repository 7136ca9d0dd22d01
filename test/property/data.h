// A case's inputs, and the comparison of its outputs with the expected ones.
#pragma once

#include "interp/interp.h"
#include "npuc/runtime.h"
#include "program.h"

InterpTensor *draw_inputs(Arena *arena, MlirOperation function, Tensors inputs, int64_t seed);

// NULL when the outputs are equal, where zeros and NaNs have no sign; otherwise where they differ.
const char *outputs_difference(Arena *arena, Tensors outputs, const InterpTensor *expected,
                               const InterpTensor *actual);

// Runs compiled code on two threads, with each buffer between guard zones. NULL when it gives the
// expected outputs and writes nothing else.
const char *compiled_difference(Arena *arena, const NpucEntry *entry, const char *device,
                                const Program *program, const InterpTensor *inputs,
                                const InterpTensor *expected);
