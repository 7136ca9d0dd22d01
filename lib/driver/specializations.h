// --dim NAME=N,N,...: one entry point for each combination of the values.
#pragma once

#include "driver/options.h"
#include "ir/ir.h"
#include "onnx/import.h"

typedef VEC(Specialization) SpecializationList;

// Gives at least one. Only a flag with several values is looked into.
NPUC_MUST_USE NpucError *list_specializations(Arena *arena, OptionValues dims,
                                              SpecializationList *list);

// Replaces each function, and its script, by a copy with fixed extents for each specialisation. On
// false an error has been reported.
bool specialize_module(Arena *arena, MlirOperation module, SpecializationList list);
