#include "passes/pipelines.h"

#include "ir/ir.h"

#include <mlir-c/Pass.h>
#include <string.h>

// Each pass leaves alone what is not of its level, so a module may enter at any point.
static const char *const graph_to_te[] = {
    // Without values it only reports the extents that are still open.
    "te-fix-dims",
    // It leaves some ops to linalg.
    "convert-tosa-to-graph",
    "convert-linalg-to-graph",
    // Before anything folds a dequantised weight.
    "graph-lower-quantized",
    // Before anything folds or moves a cast.
    "graph-narrow-products",
    // While the reshapes of an exporter still stand on both sides of a matmul.
    "graph-move-views",
    // So that a convolution meets its BatchNorm, and the accelerator sees no idle transposes.
    "graph-simplify",
    // Before layouts, while a weight is still a plain constant to scale.
    "graph-fold-batch-norm",
    // Only what is small: the rest is evaluated once, after it has been scaled and packed.
    "graph-fold-constants{max-elements=4096}",
    "graph-round-once",
    "graph-remove-dead-code",
    // While operators still have the model's own shapes, so that the reasons speak of those.
    "graph-partition",
    "graph-legalize-npu",
    "graph-sink-concat",
    "graph-split-conv-transpose",
    // Before layouts, since it changes the types and the extents of operands.
    "graph-pack-integers",
    // Before fusion, so that a conversion can join its neighbours.
    "graph-transform-layout",
    // A weight keeps the layout of f32, whose vectors it fills once it is widened.
    "graph-use-bf16",
    // It needs to know that channels are last.
    "graph-use-winograd",
    "graph-scale-weights",
    "graph-fuse",
    // It weighs the tensors between kernels.
    "graph-split-batch",
    // Again, for pieces of one item: each item of a batch has its own factors.
    "graph-scale-weights",
    "convert-graph-to-te",
    "te-fold-constants",
    "te-deduplicate-kernels",
    NULL,
};

static const char *const te_to_loop[] = {
    // Before any schedule relies on their laws.
    "te-check-reducers",
    "convert-te-to-loop",
    NULL,
};

static const char *const scheduling[] = {
    "loop-apply-tuning",
    "loop-default-schedule",
    "loop-apply-schedule",
    NULL,
};

static const char *const loop_to_npu[] = {
    "loop-outline-kernels",
    // While stages still say what they read, and no condition stands between loops.
    "loop-insert-prefetches",
    "loop-collapse-parallel",
    // While stages still say how their terms combine.
    "gpu-lower-reductions",
    "loop-lower-stages",
    "loop-infer-bounds",
    "loop-align-storage",
    "loop-double-buffer",
    // A CPU gains nothing from the copies.
    "loop-inject-virtual-threads{devices=npu,gpu}",
    // Once a fragment has its final shape; its lanes are threads like any others.
    "gpu-spread-fragments",
    "gpu-map-threads",
    // Only a grid says what one thread loads.
    "gpu-delay-stores",
    // Only a grid says which threads are neighbours in a warp.
    "gpu-promote-partials",
    "gpu-plan-memory",
    // Barriers follow from addresses. Loops that are still bound are a CPU's.
    "loop-insert-barriers{map-threads=false}",
    "convert-loop-to-npu",
    // Before buffers share addresses, and with them what was written there.
    "npu-check-reads",
    // It changes the sizes of buffers, and adds some.
    "npu-legalize",
    // Tokens follow from addresses.
    "npu-allocate",
    "npu-place-tokens",
    NULL,
};

static const char *const npu_to_gpu[] = {
    "npu-encode",
    // After the accelerator has taken its kernels, whose formulas it matches as they were written.
    "npuc-expand-math",
    // The plan needs the buffers' final sizes.
    "loop-plan-memory",
    // Before copies are made, while the digits of a fused loop can still be seen to belong
    // together.
    "loop-flatten-buffers",
    // Strides are final now, and each tile is still one nest.
    "loop-lower-intrinsics",
    "loop-specialize",
    "loop-vectorize",
    // So that a grid has had all that a CPU's loops have.
    "gpu-split-modules",
    NULL,
};

static const char *const gpu_to_llvm[] = {
    "gpu-encode",
    // It needs the memory plan, and a GPU's code and dispatches.
    "convert-loop-to-manifest",
    "convert-loop-to-scf",
    "cse",
    "convert-vector-to-llvm",
    "convert-scf-to-cf",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
    NULL,
};

static const char *const *const passes_from[] = {
    [LEVEL_GRAPH] = graph_to_te, [LEVEL_TE] = te_to_loop,  [LEVEL_NESTS] = scheduling,
    [LEVEL_LOOP] = loop_to_npu,  [LEVEL_NPU] = npu_to_gpu, [LEVEL_GPU] = gpu_to_llvm};

// `entry` may have options after its name.
static bool is_pass(const char *entry, const char *name) {
  return strcspn(entry, "{") == strlen(name) && strncmp(entry, name, strlen(name)) == 0;
}

static void append_pass(Text *text, const char *entry, Placements placements) {
  text_printf(text, "%s%s", text->length ? "," : "", entry);
  for (int i = 0; i < placements.count; i++)
    if (is_pass(entry, placements.items[i].after))
      append_pass(text, placements.items[i].pass, placements);
}

const char *pipeline_text(Arena *arena, Level from, Level to, Placements placements) {
  Text text = {.arena = arena};
  for (int level = (int)from; level < (int)to && level < COUNT_OF(passes_from); level++)
    for (const char *const *entry = passes_from[level]; *entry; entry++)
      append_pass(&text, *entry, placements);
  return text_string(&text);
}

const char *pipeline_after_scf(Arena *arena) {
  const char *const *entry = gpu_to_llvm;
  // MLIR's CSE would merge inline assembly that reads memory, even across a barrier.
  while (!is_pass(*entry, "cse"))
    entry++;
  Text text = {.arena = arena};
  while (*++entry)
    append_pass(&text, *entry, (Placements){0});
  return text_string(&text);
}

const char *pipeline_before_barriers(Arena *arena, const char *first) {
  const char *const *entry = loop_to_npu;
  while (!is_pass(*entry, first))
    entry++;
  Text text = {.arena = arena};
  for (; !is_pass(*entry, "loop-insert-barriers"); entry++)
    append_pass(&text, *entry, (Placements){0});
  return text_string(&text);
}

bool pipeline_run(Arena *arena, MlirOperation module, const char *text) {
  MlirPassManager passes =
      mlirPassManagerCreateOnOperation(op_context(module), string_ref("builtin.module"));
  Text problem = {.arena = arena};
  MlirLogicalResult result = mlirOpPassManagerAddPipeline(
      mlirPassManagerGetAsOpPassManager(passes), string_ref(text), text_append_piece, &problem);
  if (mlirLogicalResultIsSuccess(result))
    result = mlirPassManagerRunOnOp(passes, module);
  else
    ir_error(op_location(module), "%s", text_string(&problem));
  mlirPassManagerDestroy(passes);
  return mlirLogicalResultIsSuccess(result);
}

size_t pipeline_first_length(const char *text) {
  size_t length = 0;
  for (int depth = 0; text[length] && (depth || text[length] != ','); length++)
    depth += (text[length] == '{') - (text[length] == '}');
  return length;
}

bool pipeline_has_pass(Placements placements, const char *name) {
  for (int level = 0; level < COUNT_OF(passes_from); level++)
    for (const char *const *entry = passes_from[level]; *entry; entry++)
      if (is_pass(*entry, name))
        return true;
  for (int i = 0; i < placements.count; i++)
    if (strcmp(placements.items[i].pass, name) == 0)
      return true;
  return false;
}

static const BridgeOption target_option[] = {
    {"target", "A built-in name or a JSON file; otherwise the module's own target, or `host`.",
     NULL},
    {0}};

static const BridgeOption npu_target_option[] = {
    {"target", "A built-in name or a JSON file; otherwise the module's own target, or `npu`.",
     NULL},
    {0}};

const PipelineDef npuc_pipelines[] = {
    {"lower-to-te", "Optimises a graph and lowers it to tensor expressions.", target_option,
     LEVEL_GRAPH, LEVEL_TE},
    {"lower-to-loop", "Takes a module at any level to scheduled loops.", target_option, LEVEL_GRAPH,
     LEVEL_LOOP},
    {"lower-to-npu",
     "Takes the accelerator's kernels of a module at any level to streams of `npu` ops.",
     npu_target_option, LEVEL_GRAPH, LEVEL_NPU},
    {"lower-to-llvm", "Takes a module at any level to the LLVM dialect.", target_option,
     LEVEL_GRAPH, LEVEL_LLVM},
    {"convert-loop-to-llvm", "Takes loops, as they are, to the LLVM dialect.", target_option,
     LEVEL_LOOP, LEVEL_LLVM},
    {0},
};

const char *pipeline_passes(Arena *arena, const PipelineDef *pipeline) {
  return pipeline_text(arena, pipeline->from, pipeline->to, (Placements){0});
}

// The rest of the options of npuc-set-target, and then the passes.
static const char *expansion_tail(Arena *arena, const PipelineDef *pipeline,
                                  Placements placements) {
  return arena_printf(arena, "default=%s},%s", pipeline->to == LEVEL_NPU ? "npu" : "host",
                      pipeline_text(arena, pipeline->from, pipeline->to, placements));
}

static void expand(const void *data, const char *const *values, MlirStringCallback write,
                   void *sink) {
  Arena arena = {0};
  // A pipeline's text has no escapes.
  char quote = strchr(values[0], '\'') ? '"' : '\'';
  const char *passes = arena_printf(&arena, "npuc-set-target{target=%c%s%c %s", quote, values[0],
                                    quote, (const char *)data);
  write(string_ref(passes), sink);
  arena_free(&arena);
}

void pipelines_register(Arena *arena, Placements placements) {
  for (const PipelineDef *pipeline = npuc_pipelines; pipeline->name; pipeline++)
    bridge_register_pass(&(BridgePass){.name = pipeline->name,
                                       .summary = pipeline->summary,
                                       .options = pipeline->options,
                                       .data = expansion_tail(arena, pipeline, placements),
                                       .expand = expand});
}
