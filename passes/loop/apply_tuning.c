// --loop-apply-tuning gives each kernel the script that has won for it, out of those that
// --npuc-load-tuning has put in the module. A template gives way to it, but no finished script
// does.
//
//   module attributes {npuc.tuning = {...}} {        module attributes {npuc.tuned = [...]} {
//     func.func private @conv(...)              ->     func.func private @conv(...)
//   }                                                  schedule.script @conv {...} }
#include "bridge/warning.h"
#include "ir/function.h"
#include "passes/passes.h"
#include "passes/tuning.h"
#include "schedule/space.h"

typedef struct {
  PassRun *run;
  TunedList tuned;
  bool has_match;
} Context;

static bool tune_kernel(Builder *b, MlirOperation kernel, void *data) {
  Context *context = data;
  Arena *arena = context->run->arena;
  if (!space_exists(b->arena, kernel))
    return true;
  const char *key = kernel_key(b->arena, kernel), *name = function_name(kernel);
  Winners winners = module_winners(b->arena, context->run->module, key);
  context->has_match |= winners.count > 0;
  if (kernel_has_closed_script(b->arena, kernel))
    return true;
  for (int i = 0; i < winners.count; i++) {
    const Winner *winner = &winners.items[i];
    const char *problem = space_set_script(b, kernel, winner->script);
    if (!problem) {
      VEC_PUSH(arena, &context->tuned,
               (Tuned){"schedule", name, arena_printf(arena, "%s", key), winner->source,
                       winner->speedup});
      break;
    }
    bridge_emit_warning(op_location(kernel),
                        arena_printf(b->arena,
                                     TUNING_WARNING "a stale tuning record for @%s at %s: %s", name,
                                     winner->source, problem));
  }
  return true;
}

// The graph's passes have taken these decisions already.
static void list_algorithms(Context *context) {
  PassRun *run = context->run;
  AlgorithmPoints points = module_algorithm_points(run->arena, run->module);
  for (int i = 0; i < points.count; i++) {
    SamplingPoint point = points.items[i].point;
    Winners winners = module_winners(run->arena, run->module, point.name);
    context->has_match |= winners.count > 0;
    if (winners.count && point.chosen != point.values.items[0])
      VEC_PUSH(run->arena, &context->tuned,
               (Tuned){"algorithm", points.items[i].nodes, point.name, winners.items[0].source,
                       winners.items[0].speedup});
  }
}

static bool run(PassRun *run) {
  if (module_has_winners(run->module)) {
    Context context = {.run = run};
    list_algorithms(&context);
    if (!pass_each_function(run, tune_kernel, &context))
      return false;
    if (!context.has_match)
      bridge_emit_warning(op_location(run->module),
                          TUNING_WARNING "all tuning records: their winners are for other kernels "
                                         "than this model's; tune with the same model and options");
    module_set_tuned(run->arena, run->module, context.tuned);
    module_drop_winners(run->module);
  }
  module_forget_algorithms(run->module);
  return true;
}

const PassDef apply_tuning_pass = {
    .name = "loop-apply-tuning",
    .summary = "Gives each kernel the script that has won for it in the loaded tuning database.",
    .run = run,
};
