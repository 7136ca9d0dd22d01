// One model in an MLIR context of its own, and the errors reported about it.
#pragma once

#include "driver/options.h"
#include "ir/ir.h"
#include "plugin/plugins.h"
#include "support/file.h"
#include "target/target.h"

#define IN_MEMORY_NAME "<memory>"

// It must not move while it is open.
typedef struct {
  Arena arena;
  const char *model_path; // as messages name it
  bool reads_standard_input;
  MlirStringRef bytes;     // of a model in memory, until it is read
  const char *output_path; // a file that will be replaced, or NULL
  NpucWarningHandler warn;
  void *warn_data;
  MlirStringRef source; // MLIR text, while it is parsed
  Plugins plugins;
  MlirContext context;
  MlirModule module; // null until the model is read
  Text diagnostics;
  bool skips_verifier; // between passes, for code whose answers are checked anyway
} Session;

// Loads the options' plugins. The session must be closed after an error too.
NPUC_MUST_USE NpucError *session_open(Session *session, const char *model_path,
                                      const NpucCompileOptions *options);
void session_close(Session *session);

// NULL for a step that succeeded; otherwise what it reported, one line for each diagnostic.
NPUC_MUST_USE NpucError *session_result(Session *session, bool succeeded);

// Gives the user a warning about the model.
void session_warn(Session *session, const char *message);

// Parses and verifies MLIR text or bytecode (read_model.c).
NPUC_MUST_USE NpucError *session_read_mlir(Session *session, const MappedFile *file,
                                           const NpucCompileOptions *options);
// Its first step, which leaves the module as it is written.
NPUC_MUST_USE NpucError *session_parse_mlir(Session *session, const MappedFile *file);
// The model's bytes, from wherever they are (read_model.c). The caller unmaps them.
NPUC_MUST_USE NpucError *session_map_model(Session *session, MappedFile *file);
// Reads and verifies the model (read_model.c).
NPUC_MUST_USE NpucError *session_read_model(Session *session, const NpucCompileOptions *options);

// The options' target, or else the module's own, or else the host (compile.c). The caller frees it.
// Gives the module the options that depend on the target.
NPUC_MUST_USE NpucError *session_choose_target(Session *session, const NpucCompileOptions *options,
                                               Target **target);

// The passes that take the module down to `level`, the plugins' included, with commas between them.
const char *session_pipeline(Session *session, Level level);

// `pipeline` is the text of passes on the module, which is verified after each.
NPUC_MUST_USE NpucError *session_run_passes(Session *session, const char *pipeline);
