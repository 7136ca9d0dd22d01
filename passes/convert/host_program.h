// What the host does for a GPU's kernel: its loops and conditions, run at compile time.
#pragma once

#include "ir/builder.h"

typedef struct {
  OpList dispatches; // those that are reached, in the order of their first turns
  IntList sequence;  // see ArtifactKernel
} HostProgram;

// False after a diagnostic.
bool host_program_of(Arena *arena, MlirOperation kernel, HostProgram *program);

// A dispatch's operands are these and then its counters.
int dispatch_buffer_count(MlirOperation dispatch);
