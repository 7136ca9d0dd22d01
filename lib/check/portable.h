// Portable C as the compiled program: the user's C compiler makes a shared library of it.
#pragma once

#include "npuc/compiler.h"
#include "runtime/tensor.h"

// These two are for a child process, and free nothing.

// It keeps its sources in the folder of `library_path`.
NPUC_MUST_USE NpucError *portable_compile(const char *model_path, const char *library_path,
                                          const NpucCompileOptions *options);
// `tensors` are the inputs and then the outputs, whose shapes become the true ones.
NPUC_MUST_USE NpucError *portable_call(const char *library_path, const char *entry, Tensor *tensors,
                                       int count);
