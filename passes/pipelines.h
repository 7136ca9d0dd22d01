// The order of the passes. npu-compile and npu-opt's pipelines both follow it.
#pragma once

#include "bridge/bridge.h"
#include "ir/ir.h"
#include "support/arena.h"

// At LEVEL_NESTS there are loops, and no schedule has been chosen or applied. At LEVEL_NPU
// the accelerator's kernels are streams, and the host's are loads and stores. At LEVEL_GPU
// loops are unrolled and vectorised, and a GPU's code stands in a module of its own.
typedef enum {
  LEVEL_GRAPH,
  LEVEL_TE,
  LEVEL_NESTS,
  LEVEL_LOOP,
  LEVEL_NPU,
  LEVEL_GPU,
  LEVEL_LLVM
} Level;

// A plugin's pass, and the pass that it follows.
typedef struct {
  const char *pass, *after;
} Placement;

// Each follows a pass of the pipeline or an earlier item.
typedef VEC(Placement) Placements;

// The passes that take a module at `from` or below down to `to`, with commas between them. The
// module must name its target, or it is compiled for the host.
const char *pipeline_text(Arena *arena, Level from, Level to, Placements placements);
// Upstream's conversions, from what --convert-loop-to-scf leaves to the LLVM dialect.
const char *pipeline_after_scf(Arena *arena);
// The passes on loops from `first` up to, but without, --loop-insert-barriers.
const char *pipeline_before_barriers(Arena *arena, const char *first);
// For a pass that needs others. Returns false after an error has been reported.
bool pipeline_run(Arena *arena, MlirOperation module, const char *text);
// The length of the first pass in such a text, with its options.
size_t pipeline_first_length(const char *text);
bool pipeline_has_pass(Placements placements, const char *name);

typedef struct {
  const char *name, *summary;
  const BridgeOption *options;
  Level from, to;
} PipelineDef;

// Ends with a NULL name.
extern const PipelineDef npuc_pipelines[];

const char *pipeline_passes(Arena *arena, const PipelineDef *pipeline);
// Once in a process. The arena must last while pipelines are parsed.
void pipelines_register(Arena *arena, Placements placements);
