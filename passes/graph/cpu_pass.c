#include "passes/graph/cpu_pass.h"

#include "ir/function.h"
#include "passes/module_target.h"
#include "passes/te/pinned.h"

typedef struct {
  CpuRewrite *rewrite;
  const Target *target;
  Map pinned;
} Context;

static bool visit(Builder *b, MlirOperation function, void *data) {
  const Context *context = data;
  if (!map_get_string(&context->pinned, function_name(function)))
    context->rewrite(b, function, context->target);
  return true;
}

static bool rewrite_functions(PassRun *run, CpuRewrite *rewrite, bool suits_gpu) {
  Target *target = module_target(run->module);
  Context context = {rewrite, target, pinned_symbols(run->arena, run->module)};
  bool succeeded = target && (target->npu || (target->gpu && !suits_gpu) ||
                              pass_each_function(run, visit, &context));
  target_free(target);
  return succeeded;
}

bool rewrite_for_cpu(PassRun *run, CpuRewrite *rewrite) {
  return rewrite_functions(run, rewrite, false);
}

bool rewrite_for_cpu_or_gpu(PassRun *run, CpuRewrite *rewrite) {
  return rewrite_functions(run, rewrite, true);
}
