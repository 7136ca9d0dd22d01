// From a module in the LLVM dialect to an artifact, or to text.
//
// The module's functions and globals of external linkage are the artifact's exports. Its context
// has the translations to LLVM IR registered. Each function that returns false has reported an
// error. The same module and target give the same bytes, on any number of cores.
#pragma once

#include "ir/ir.h"
#include "target/target.h"

// On the module: [{offset = 0 : i64, value = dense<...> : tensor<...>}, ...], by ascending offset.
#define WEIGHTS_ATTRIBUTE "npuc.weights"

typedef enum { CODE_OBJECTS, CODE_LLVM_IR, CODE_ASSEMBLY } CodeKind;

// One or more relocatable objects, or one text.
typedef VEC(MlirStringRef) CodePieces;

// Whether LLVM knows the processor that the target names, if it names one.
bool codegen_check_target(MlirContext context, const Target *target);

// For a target that has passed that check. `feature` is LLVM's name, without a sign.
bool codegen_knows_feature(const Target *target, const char *feature);
// The feature is known.
bool codegen_has_feature(const Target *target, const char *feature);

// What the loader must check: the target's required_features, and those that LLVM may use for it.
// The target has passed codegen_check_target.
const char *codegen_required_features(Arena *arena, const Target *target);

// Optimises and compiles the code, without the weights. The result lives in the arena.
bool codegen_compile(Arena *arena, MlirOperation module, const Target *target, CodeKind kind,
                     CodePieces *code);

// The same for a module of CUDA kernels, as PTX or LLVM IR. NULL after an error.
const char *codegen_compile_for_cuda(Arena *arena, MlirOperation module, const Target *target,
                                     CodeKind kind);

// Links the objects, the module's weights and the user's object files and archives into a shared
// object at `path`.
bool codegen_link(MlirOperation module, CodePieces objects, const char *const *files,
                  int file_count, const char *path);

// Joins the objects and the user's files into one relocatable object, which lives in the arena.
bool codegen_link_relocatable(Arena *arena, MlirContext context, CodePieces objects,
                              const char *const *files, int file_count, Text *object);
