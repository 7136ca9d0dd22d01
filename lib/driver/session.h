// One model in an MLIR context of its own, and the errors reported about it.
#pragma once

#include "driver/options.h"
#include "ir/ir.h"

// It must not move while it is open.
typedef struct {
  Arena arena;
  const char *model_path;
  MlirContext context;
  MlirModule module; // null until the model is read
  Text diagnostics;
} Session;

void session_open(Session *session, const char *model_path);
void session_close(Session *session);

// NULL for a step that succeeded; otherwise what it reported, one line for each diagnostic.
NPUC_MUST_USE NpucError *session_result(Session *session, bool succeeded);

// Reads and verifies the model (read_model.c).
NPUC_MUST_USE NpucError *session_read_model(Session *session, const NpucCompileOptions *options);

// `pipeline` is the text of passes on the module, which is verified after each.
NPUC_MUST_USE NpucError *session_run_passes(Session *session, const char *pipeline);
