// The order of the passes. npu-compile and npu-opt's pipelines both follow it.
#pragma once

#include "support/arena.h"

typedef enum { LEVEL_GRAPH, LEVEL_TE, LEVEL_LOOP, LEVEL_LLVM } Level;

// The passes that take a module at any level down to `level`, with commas between them. The module
// must name its target, or it is compiled for the host. Empty for LEVEL_GRAPH.
const char *pipeline_text(Arena *arena, Level level);

void pipelines_register(void);
