// --loop-apply-schedule runs each script on its kernel, and removes it.
//
//   loop.for %i < 64 {...}                        loop.for %io < 8 {
//   schedule.script @kernel {               ->      loop.for %ii < 8 {...}
//     ... %io, %ii = schedule.split %i [8] }      }
#include "ir/function.h"
#include "passes/passes.h"
#include "schedule/schedule.h"

static bool apply(PassRun *run, const Map *symbols, MlirOperation script) {
  MlirOperation kernel = symbols_find(symbols, script_kernel(script));
  if (!op_is(kernel, "func.func") || !op_body(kernel).ptr)
    return op_error(script, "names @%s, which is no function of this module",
                    script_kernel(script));
  if (!function_is_on_buffers(kernel))
    return op_error(script, "names @%s, which has no loops yet; run --convert-te-to-loop first",
                    script_kernel(script));
  Arena arena = {0};
  Builder b = builder_new(&arena, run->context);
  bool applied = schedule_run_script(&b, kernel, script);
  arena_free(&arena);
  op_set_attribute(kernel, SCHEDULED_ATTRIBUTE, mlirUnitAttrGet(run->context));
  return applied;
}

static bool run(PassRun *run) {
  Map symbols = module_symbols(run->arena, run->module);
  FOR_EACH_OP (op, op_body(run->module)) {
    if (!op_is(op, "schedule.script"))
      continue;
    if (!apply(run, &symbols, op))
      return false;
    mlirOperationDestroy(op);
  }
  return true;
}

const PassDef apply_schedule_pass = {
    .name = "loop-apply-schedule",
    .summary = "Runs each schedule script on its kernel, and removes it.",
    .run = run,
};
