// Reads the model that the compiled program is held to.
#include "check/checker.h"

#include "dialects/npu/npu.h"
#include "ir/function.h"
#include "passes/module_target.h"
#include "schedule/schedule.h"
#include "target/portable.h"

#include <sys/stat.h>

// A stream's script does not reorder a program, but writes it, and so belongs to the reference.
static bool construct_streams(Session *session) {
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

// The integer program no longer says which floats a layer's result is rounded from.
static void note_steps(Checker *checker) {
  Arena *arena = checker->arena;
  FOR_EACH_OP (op, op_body(mlirModuleGetOperation(checker->session.module))) {
    if (!op_is(op, "func.func") || !function_is_public(op))
      continue;
    StepSizes steps = output_steps(arena, op);
    map_put_string(arena, &checker->steps, arena_printf(arena, "%s", op_string(op, "sym_name")),
                   arena_copy(arena, &steps, 1, sizeof steps));
  }
}

StepSizes reference_steps(const Checker *checker, const char *function) {
  const StepSizes *steps = map_get_string(&checker->steps, function);
  return steps ? *steps : (StepSizes){0};
}

NpucError *read_reference(Checker *checker, const NpucCompileOptions *options) {
  Session *session = &checker->session;
  Target *target = NULL;
  NpucError *error = session_open(session, checker->request->model_path, options);
  session->warn = checker->request->warn;
  if (!error)
    error = session_read_model(session, options);
  if (!error)
    error = session_choose_target(session, options, &target);
  if (!error) {
    module_set_target(mlirModuleGetOperation(session->module), target);
    checker->quantizes =
        op_collect(&session->arena, mlirModuleGetOperation(session->module), "graph.quantize")
            .count;
    note_steps(checker);
    checker->is_portable = !target_has_device(target) && target_is_portable(target);
  }
  target_free(target);
  if (!error)
    error = session_result(session, construct_streams(session));
  // The reference is the integer program, which every target must match bit for bit.
  return error ? error : session_run_passes(session, "graph-lower-quantized");
}

bool model_can_be_read_again(const Checker *checker) {
  struct stat status;
  return !checker->session.reads_standard_input &&
         stat(checker->request->model_path, &status) == 0 && S_ISREG(status.st_mode);
}
