#include "gpu_features.h"

#include "analysis/requests.h"
#include "dialects/loop/gpu.h"

#include <string.h>

const FeatureDef features[FEATURE_COUNT] = {
    [FEATURE_BLOCKS] = {"several blocks", 25},
    [FEATURE_VIRTUAL_THREADS] = {"virtual threads", 5},
    [FEATURE_COOPERATIVE_FETCH] = {"cooperative fetch", 12},
    [FEATURE_VECTOR_FETCH] = {"vector fetch", 3},
    [FEATURE_DOUBLE_BUFFER] = {"shared double buffer", 2},
    [FEATURE_THREAD_REDUCTION] = {"cross-thread reduction", 8},
    [FEATURE_BARRIER] = {"barrier", 25},
    [FEATURE_SHUFFLE] = {"shuffle", 2},
};

static void find_in_stage(Arena *arena, MlirOperation stage, bool *found) {
  IndexContext context = {.arena = arena};
  MlirOperation alloc = value_definition(stage_output(stage));
  const char *scope = buffer_scope(value_type(stage_output(stage)));
  bool is_shared = scope && strcmp(scope, SCOPE_SHARED) == 0 && op_is(op_parent(alloc), "loop.for");
  bool cooperates = false;
  unsigned outer_kinds = 0;
  OpList loops = loops_around(arena, stage);
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loops.items[i];
    LoopKind kind = loop_kind(loop);
    if (loop_extent(loop) < 2)
      continue;
    found[FEATURE_BLOCKS] |= loop_kind_is_block(kind);
    found[FEATURE_VIRTUAL_THREADS] |= kind == LOOP_VTHREAD;
    found[FEATURE_THREAD_REDUCTION] |=
        loop_kind_is_thread(kind) && loop_role(&context, stage, loop) == ROLE_REDUCED;
    cooperates |= is_shared && loop_kind_is_thread(kind) && ((outer_kinds >> kind) & 1);
    found[FEATURE_VECTOR_FETCH] |= cooperates && kind == LOOP_VECTORIZED;
    outer_kinds |= 1U << kind;
  }
  found[FEATURE_COOPERATIVE_FETCH] |= cooperates;
  found[FEATURE_DOUBLE_BUFFER] |= is_shared && alloc_is_double_buffered(alloc);
}

void find_features(Arena *arena, MlirOperation module, bool *found) {
  OpList ops = op_collect(arena, module, NULL);
  for (int i = 0; i < ops.count; i++) {
    if (op_is(ops.items[i], "loop.stage"))
      find_in_stage(arena, ops.items[i], found);
    found[FEATURE_BARRIER] |= op_is(ops.items[i], "loop.barrier");
    found[FEATURE_SHUFFLE] |= op_is(ops.items[i], "loop.shuffle");
  }
}

bool names_device_limit(const char *message) {
  static const char *const keys[] = {"threads.", "blocks.", "memory.shared_bytes",
                                     "memory.local_bytes", "virtual threads, and at most"};
  for (int i = 0; i < COUNT_OF(keys); i++)
    if (strstr(message, keys[i]))
      return true;
  return false;
}
