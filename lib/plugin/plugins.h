// The plugins of one compile, or of one run of npu-opt.
#pragma once

#include "ir/dialect.h"
#include "npuc/error.h"
#include "passes/pipelines.h"

typedef struct NpucRegistry NpucRegistry;

// None when zeroed.
typedef struct {
  VEC(const NpucRegistry *) loaded;
  Placements placements;
  DialectDef *graph, *schedule; // with the plugins' rows; NULL while there is no plugin
  Map onnx_operators;
} Plugins;

// Loads a shared library, unless the process has done so before, and adds it. The arena must
// outlive every context that uses the plugins. Any thread may call it.
NPUC_MUST_USE NpucError *plugins_add(Arena *arena, Plugins *plugins, const char *path);

// Stands in for registry_add_dialects.
void plugins_add_dialects(const Plugins *plugins, MlirDialectRegistry registry);

// Loading a plugin changes MLIR's table of passes, so whoever parses a pipeline holds this lock.
void plugins_lock(void);
void plugins_unlock(void);
