// A stream's script does not reorder a program, but writes it, and so belongs to the reference.
#include "check/checker.h"

#include "dialects/npu/npu.h"
#include "ir/function.h"
#include "schedule/schedule.h"

bool construct_streams(Session *session) {
  MlirOperation module = mlirModuleGetOperation(session->module);
  Map symbols = module_symbols(&session->arena, module);
  Builder b = builder_new(&session->arena, session->context);
  OpList scripts = op_collect(&session->arena, module, "schedule.script");
  for (int i = 0; i < scripts.count; i++) {
    MlirOperation kernel = symbols_find(&symbols, script_kernel(scripts.items[i]));
    if (!op_is(kernel, "func.func") || !op_body(kernel).ptr || !function_is_stream(kernel))
      continue;
    if (!schedule_run_script(&b, kernel, scripts.items[i]))
      return false;
    mlirOperationDestroy(scripts.items[i]);
  }
  return true;
}
