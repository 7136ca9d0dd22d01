// Extends the compiler from a shared library that --plugin loads. See docs/extending.md.
//
// A plugin links against nothing. The program that loads it provides the functions here and the
// core of MLIR's C API: mlir-c/IR.h, AffineExpr.h, AffineMap.h, BuiltinAttributes.h,
// BuiltinTypes.h, Diagnostics.h, IntegerSet.h, Pass.h and Support.h.
//
// Lifetimes: a plugin registers once in a process and is never unloaded. A definition is copied
// with its strings and lists; only its `data` must stay valid. Whatever a callback is given, or
// gets from that, lasts until the callback returns. The compiler frees the error that it returns.
//
// Threads: callbacks may run in several threads at once, each on a module of its own.
#ifndef NPUC_PLUGIN_H
#define NPUC_PLUGIN_H

#include "npuc/error.h"

#include <mlir-c/IR.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The version of every struct and enum here. A later one only adds, at the end, fields whose zero
// keeps the old meaning, and a compiler loads plugins of its own version and all earlier ones.
#define NPUC_PLUGIN_VERSION 1

typedef struct NpucRegistry NpucRegistry;

typedef struct {
  uint32_t version; // NPUC_PLUGIN_VERSION
  // Calls the npuc_register functions. After an error, nothing of the plugin is registered.
  NpucError *(*register_all)(NpucRegistry *registry);
} NpucPlugin;

// The one function that a plugin defines and exports. Its result must stay valid.
__attribute__((visibility("default"))) const NpucPlugin *npuc_plugin_entry(void);

// An error for a callback to return, formatted as by printf. Never NULL.
NPUC_MUST_USE NpucError *npuc_error_create(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

//===--- Passes ---===//

typedef struct NpucPassRun NpucPassRun;

typedef struct {
  const char *name, *summary;
  const char *default_value; // NULL for the empty text
} NpucPassOption;

typedef struct {
  const char *name; // such as "acme-fold"; npu-opt takes it as --acme-fold
  const char *summary;
  const NpucPassOption *options; // ends with a NULL name; may be NULL
  // If not NULL, the pass also runs in the pipeline, with its defaults, after the pass of this
  // name: one of the pipeline's, or one that a plugin has placed there before.
  const char *after;
  // The module is verified afterwards.
  NpucError *(*run)(NpucPassRun *run, void *data);
  void *data;
} NpucPassDefinition;

// MLIR has one table of passes, so no two plugins in one process may use the same name.
NPUC_MUST_USE NpucError *npuc_register_pass(NpucRegistry *registry,
                                            const NpucPassDefinition *definition);

// The builtin.module to inspect or rewrite.
MlirOperation npuc_pass_module(const NpucPassRun *run);
// NULL when the pass has no option of that name.
const char *npuc_pass_option(const NpucPassRun *run, const char *name);

#ifdef __cplusplus
}
#endif

#endif
