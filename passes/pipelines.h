// The order of the passes. npu-compile and npu-opt's pipelines both follow it.
#pragma once

#include "bridge/bridge.h"
#include "support/arena.h"

typedef enum { LEVEL_GRAPH, LEVEL_TE, LEVEL_LOOP, LEVEL_LLVM } Level;

// The passes that take a module at any level down to `level`, with commas between them. The module
// must name its target, or it is compiled for the host. Empty for LEVEL_GRAPH.
const char *pipeline_text(Arena *arena, Level level);

typedef struct {
  const char *name, *summary;
  const BridgeOption *options;
  Level from, to;
} PipelineDef;

// Ends with a NULL name.
extern const PipelineDef npuc_pipelines[];

const char *pipeline_passes(Arena *arena, const PipelineDef *pipeline);
void pipelines_register(void);
