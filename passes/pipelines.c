#include "passes/pipelines.h"

const char *pipeline_text(Arena *arena, Level level) {
  (void)arena;
  return level == LEVEL_GRAPH ? "" : "te-fold-constants,te-deduplicate-kernels";
}
