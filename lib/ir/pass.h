// Passes as descriptors.
#pragma once

#include "ir/builder.h"

typedef struct PassDef PassDef;

// One run of a pass. Its arena is freed when the pass returns.
typedef struct {
  const PassDef *def;
  MlirOperation module;
  MlirContext context;
  Arena *arena;
  Builder builder; // without an insertion point
  const char *const *option_values;
} PassRun;

struct PassDef {
  const char *name, *summary;
  const BridgeOption *options;
  // Returns false after it has reported an error.
  bool (*run)(PassRun *run);
  bool is_optional; // it only gains speed, so that a module may disable it
};

// On the module: the names of optional passes that are to do nothing.
#define DISABLED_PASSES_ATTRIBUTE "npuc.disabled_passes"

// The `options` field of a PassDef: {name, summary, default}, ...
#define PASS_OPTIONS(...)                                                                          \
  .options = (const BridgeOption[]) { __VA_ARGS__, {0} }

void pass_register(const PassDef *pass, void (*add_dependent_dialects)(MlirDialectRegistry));

// Empty when the option was not given and has no default.
const char *pass_option(const PassRun *run, const char *name);
// These report an error and return false when the text is not of the kind.
bool pass_option_ints(const PassRun *run, const char *name, IntList *values);
bool pass_option_int(const PassRun *run, const char *name, int64_t *value);
// It takes true, false, 1 and 0.
bool pass_option_bool(const PassRun *run, const char *name, bool *value);

// Calls `visit` for each function with a body. Each call has a builder with an arena of its own,
// so that memory does not grow with the number of kernels.
bool pass_each_function(PassRun *run, bool (*visit)(Builder *b, MlirOperation function, void *data),
                        void *data);
