// A model as one file of freestanding C99: its kernels, its weights, and the manifest's steps as
// calls.
#pragma once

#include "codegen/embed/interface.h"
#include "codegen/weights.h"
#include "target/target.h"

typedef struct {
  const Interface *interface;
  const char *members;            // of the arena, for the header
  const char *preamble, *kernels; // before the weights
  Text entries;                   // after them
  VEC(Weight) weights;            // those that the entry points use
} PortableProgram;

// Each returns false after it has reported an error.

// --convert-loop-to-manifest has just made the manifest of the interface's module.
bool portable_build(const Interface *interface, const Target *target, PortableProgram *program);
// `declarations` is the header, or a line that includes it.
bool portable_write(const PortableProgram *program, const char *declarations,
                    MlirStringCallback write, void *sink);
