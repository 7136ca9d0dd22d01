// A module whose kernels a program schedules step by step. Steps change the kernel itself, and its
// trace is a script that stands in no module.
#include "npuc/schedule.h"

#include "dialects/npu/npu.h"
#include "driver/compile.h"
#include "ir/function.h"
#include "passes/module_target.h"
#include "plugin/step.h"
#include "schedule/checkpoint.h"

#include <string.h>

struct NpucModule {
  Arena arena;
  Session session;
  Target *target;
  NameList kernels;
  Map schedules;     // by the kernel's name
  MlirBlock scripts; // of the traces
  NpucCompileOptions options;
};

static MlirOperation module_op(const NpucModule *module) {
  return mlirModuleGetOperation(module->session.module);
}

static NpucError *prepare(NpucModule *module, const NpucCompileOptions *options) {
  Session *session = &module->session;
  NpucError *error = session_choose_target(session, options, &module->target);
  if (!error)
    error = compile_load_intrinsics(session, options);
  if (error)
    return error;
  module_set_target(module_op(module), module->target);
  error = session_run_passes(session, session_pipeline(session, LEVEL_NESTS));
  if (error)
    return error;
  OpList functions = module_functions(&session->arena, module_op(module));
  for (int i = 0; i < functions.count; i++)
    if (function_is_stream(functions.items[i]) ||
        stages_within(&session->arena, functions.items[i]).count)
      VEC_PUSH(&session->arena, &module->kernels, function_name(functions.items[i]));
  return NULL;
}

// Reads `bytes` if they are given, and otherwise the file at `path`.
static NpucError *open_module(const char *path, MlirStringRef bytes,
                              const NpucCompileOptions *options, NpucModule **result) {
  static const NpucCompileOptions defaults;
  options = options ? options : &defaults;
  Arena arena = {0};
  NpucModule *module = ARENA_NEW(&arena, NpucModule, 1);
  module->arena = arena;
  module->scripts = mlirBlockCreate(0, NULL, NULL);
  module->options = options_copy(&module->arena, options);
  Session *session = &module->session;
  NpucError *error = session_open(session, arena_printf(&module->arena, "%s", path), options);
  session->bytes = bytes;
  if (!error)
    error = session_read_model(session, options);
  if (!error)
    error = prepare(module, options);
  if (error)
    npuc_module_free(module);
  *result = error ? NULL : module;
  return error;
}

NpucError *npuc_module_open(const char *path, const NpucCompileOptions *options,
                            NpucModule **module) {
  *module = NULL;
  return path ? open_module(path, (MlirStringRef){0}, options, module)
              : error_new("npuc_module_open needs the path of a model");
}

NpucError *npuc_module_parse(const void *bytes, size_t size, const NpucCompileOptions *options,
                             NpucModule **module) {
  *module = NULL;
  return bytes && size
             ? open_module(IN_MEMORY_NAME, mlirStringRefCreate(bytes, size), options, module)
             : error_new("npuc_module_parse was given no bytes");
}

void npuc_module_free(NpucModule *module) {
  if (!module)
    return;
  mlirBlockDestroy(module->scripts);
  target_free(module->target);
  session_close(&module->session);
  Arena arena = module->arena;
  arena_free(&arena);
}

int npuc_module_kernel_count(const NpucModule *module) { return module->kernels.count; }

const char *npuc_module_kernel(const NpucModule *module, int position) {
  return position >= 0 && position < module->kernels.count ? module->kernels.items[position] : NULL;
}

static NpucError *find_kernel(NpucModule *module, const char *name, MlirOperation *kernel) {
  Text known = {.arena = &module->arena};
  for (int i = 0; i < module->kernels.count; i++) {
    const char *own = module->kernels.items[i];
    if (name ? strcmp(own, name) == 0 : module->kernels.count == 1) {
      Map symbols = module_symbols(&module->arena, module_op(module));
      *kernel = symbols_find(&symbols, own);
      return NULL;
    }
    text_printf(&known, "%s'%s'", i ? ", " : "", own);
  }
  const char *path = module->session.model_path, *all = known.length ? text_string(&known) : "none";
  return name ? error_new("%s has no kernel '%s'; it has %s", path, name, all)
              : error_new("%s does not have exactly one kernel; it has %s", path, all);
}

static bool take_step(void *schedule, const Primitive *primitive, Step *step) {
  return schedule_take_step(schedule, primitive, step) != NULL;
}

// Applies and removes the kernel's scripts, all or none.
static bool take_scripts(NpucModule *module, NpucSchedule *schedule) {
  Schedule *state = schedule->state;
  OpList scripts = {0};
  FOR_EACH_OP (op, op_body(module_op(module)))
    if (op_is(op, "schedule.script") &&
        strcmp(script_kernel(op), function_name(state->kernel)) == 0)
      VEC_PUSH(&module->arena, &scripts, op);
  Checkpoint checkpoint = checkpoint_take(state);
  bool applied = true;
  for (int i = 0; applied && i < scripts.count; i++)
    applied = schedule_run_steps(state, scripts.items[i], take_step, schedule);
  if (!applied)
    checkpoint_restore(state, &checkpoint);
  checkpoint_free(&checkpoint);
  for (int i = 0; applied && i < scripts.count; i++)
    mlirOperationDestroy(scripts.items[i]);
  return applied;
}

static NpucError *open_schedule(NpucModule *module, MlirOperation kernel) {
  Session *session = &module->session;
  Recorder *recorder = ARENA_NEW(&module->arena, Recorder, 1);
  Builder b = builder_new(&module->arena, session->context);
  b.location = op_location(kernel);
  if (!schedule_open(&recorder->schedule, &b, kernel))
    return error_new("%s: %s", session->model_path, recorder->schedule.refusal);
  b = builder_at_end(&b, module->scripts);
  recorder->script = builder_at_end(&b, op_body(schedule_script(&b, function_name(kernel))));
  NpucSchedule *schedule = ARENA_NEW(&module->arena, NpucSchedule, 1);
  *schedule = (NpucSchedule){.state = &recorder->schedule, .recorder = recorder};
  if (!take_scripts(module, schedule))
    return session_result(session, false);
  op_set_attribute(kernel, SCHEDULED_ATTRIBUTE, mlirUnitAttrGet(session->context));
  map_put_string(&module->arena, &module->schedules, function_name(kernel), schedule);
  return NULL;
}

NpucError *npuc_module_schedule(NpucModule *module, const char *kernel, NpucSchedule **schedule) {
  *schedule = NULL;
  MlirOperation function = NO_OP;
  NpucError *error = find_kernel(module, kernel, &function);
  if (!error && !map_get_string(&module->schedules, function_name(function)))
    error = open_schedule(module, function);
  if (!error)
    *schedule = map_get_string(&module->schedules, function_name(function));
  return error;
}

static NpucError *print_op(MlirOperation op, char **result) {
  Arena arena = {0};
  Text text = {.arena = &arena};
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsAssumeVerified(flags);
  // Aliases would be defined outside a script.
  if (op_is(op, "schedule.script"))
    mlirOpPrintingFlagsUseLocalScope(flags);
  mlirOperationPrintWithFlags(op, flags, text_append_piece, &text);
  mlirOpPrintingFlagsDestroy(flags);
  if (text.bytes[text.length - 1] != '\n')
    text_printf(&text, "\n");
  *result = strdup(text_string(&text));
  arena_free(&arena);
  return *result ? NULL : error_new("out of memory");
}

NpucError *npuc_module_print(const NpucModule *module, char **text) {
  return print_op(module_op(module), text);
}

NpucError *npuc_module_compile(NpucModule *module, const char *output_path, NpucEmit emit) {
  Session *session = &module->session;
  if (!output_path)
    return error_new("npuc_module_compile needs the path of the output");
  if (emit == NPUC_EMIT_GRAPH || emit == NPUC_EMIT_TE)
    return error_new("an open module has loops, and cannot be written at a level above them");
  module->options.emit = emit;
  NpucError *error = compile_check_output(session->model_path, output_path, &module->options);
  if (error)
    return error;
  MlirModule original = session->module;
  session->module = mlirModuleFromOperation(mlirOperationClone(module_op(module)));
  error = compile_finish(session, module->target, LEVEL_NESTS, output_path, &module->options);
  mlirModuleDestroy(session->module);
  session->module = original;
  return error;
}

int npuc_trace_length(const NpucSchedule *schedule) { return schedule->trace.count; }

const NpucStep *npuc_trace_step(const NpucSchedule *schedule, int position) {
  return position >= 0 && position < schedule->trace.count ? schedule->trace.items[position] : NULL;
}

NpucError *npuc_trace_print(const NpucSchedule *schedule, char **script) {
  *script = NULL;
  if (!schedule->recorder)
    return error_new("the schedule that a primitive is given has no trace");
  return print_op(mlirBlockGetParentOperation(schedule->recorder->script.block), script);
}
