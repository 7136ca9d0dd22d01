// The calling conventions of runtime/artifact_format.h, in ops of the `func` and `llvm` dialects.
#pragma once

#include "ir/builder.h"

MlirType pointer_type(MlirContext context);
// `pointer` + `bytes`
MlirValue abi_offset(Builder *b, MlirValue pointer, int64_t bytes);
// The same with an i64 value.
MlirValue abi_advance(Builder *b, MlirValue pointer, MlirValue distance);
// Stack memory. The builder must be in the function's entry block.
MlirValue abi_stack_memory(Builder *b, int64_t bytes);
// The memory at `pointer` as a one-dimensional memref.
MlirValue abi_memref(Builder *b, MlirValue pointer, MlirType memref);
// The same for a type whose size is dynamic.
MlirValue abi_sized_memref(Builder *b, MlirValue pointer, MlirType memref, int64_t size);

// An internal function that does the work of a kernel or a task. Its first `fixed` arguments come
// from the runtime; those that are added later come from an array of eight-byte slots.
MlirOperation abi_body_function(Builder *b, const char *name, TypeList fixed);

// Makes the exported ArtifactKernelFunction for a body whose one fixed argument is the host table.
void abi_kernel_function(Builder *b, const char *name, MlirOperation body);
// Makes the ArtifactTaskFunction for a body whose fixed arguments are begin, end and scratch.
MlirOperation abi_task_function(Builder *b, const char *name, MlirOperation body);
// Fills `closure` with the values and calls the host's parallel_for.
void abi_parallel_for(Builder *b, MlirValue host, MlirOperation task, MlirValue closure,
                      ValueList captures, int64_t count);

enum { ABI_SLOT_BYTES = 8 };
