// A whole compile: read the model, settle the target, run the pipeline, write the result.
#include "npuc/compiler.h"

#include "codegen/codegen.h"
#include "codegen/source/source.h"
#include "dialects/loop/dispatch.h"
#include "driver/compile.h"
#include "driver/disabled_passes.h"
#include "driver/embedding.h"
#include "driver/npu_warnings.h"
#include "driver/output.h"
#include "driver/output_name.h"
#include "driver/reporting.h"
#include "driver/session.h"
#include "ir/dialect.h"
#include "passes/gpu/ptx.h"
#include "passes/graph/precision.h"
#include "passes/module_target.h"
#include "passes/pipelines.h"
#include "passes/tuning.h"
#include "schedule/intrinsics/library.h"
#include "support/spared_files.h"
#include "target/portable.h"

#include <string.h>

static const NpucCompileOptions default_options;

static const struct {
  Level level;
  CodeKind code; // at LEVEL_LLVM
} products[] = {
    [NPUC_EMIT_SO] = {LEVEL_LLVM, CODE_OBJECTS},   [NPUC_EMIT_GRAPH] = {.level = LEVEL_GRAPH},
    [NPUC_EMIT_TE] = {.level = LEVEL_TE},          [NPUC_EMIT_LOOP] = {.level = LEVEL_LOOP},
    [NPUC_EMIT_LLVM] = {LEVEL_LLVM, CODE_LLVM_IR}, [NPUC_EMIT_ASM] = {LEVEL_LLVM, CODE_ASSEMBLY},
    [NPUC_EMIT_NPU] = {.level = LEVEL_NPU},        [NPUC_EMIT_SOURCE] = {.level = LEVEL_GPU},
    [NPUC_EMIT_STATIC] = {.level = LEVEL_LLVM},    [NPUC_EMIT_C] = {.level = LEVEL_GPU},
};

static bool is_option_input(const char *path, const NpucCompileOptions *options) {
  for (int i = 0; i < options->constants.count; i++)
    for (const char *at = options->constants.items[i]; *at;
         at += *at == '=', at += strcspn(at, "="))
      if (file_is_same(path, at + (*at == '=')))
        return true;
  for (int i = 0; i < options->plugins.count; i++)
    if (file_is_same(path, options->plugins.items[i]))
      return true;
  OptionValues lists[] = {options->intrinsic_files, options->linked_files};
  for (int list = 0; list < COUNT_OF(lists); list++)
    for (int i = 0; i < lists[list].count; i++)
      if (file_is_same(path, lists[list].items[i]))
        return true;
  return (options->target && file_is_same(path, options->target)) ||
         (options->tuning && file_is_same(path, options->tuning));
}

static NpucError *check_file(const char *model_path, const char *path,
                             const NpucCompileOptions *options) {
  if (file_is_same(path, strcmp(model_path, "-") == 0 ? "/dev/stdin" : model_path))
    return error_new("cannot write '%s': it is the model itself", path);
  if (is_option_input(path, options))
    return error_new("cannot write '%s': it is an input of this compile", path);
  NpucError *error = file_spare(path);
  return error ? error : output_file_try(path);
}

static NpucError *check_embedding(const char *model_path, const char *path,
                                  const NpucCompileOptions *options) {
  if (!emit_is_embedding(options->emit))
    return options->name ? error_new("--name applies only to --emit static and --emit c") : NULL;
  Arena arena = {0};
  EmbeddingFiles files;
  NpucError *error = embedding_files(&arena, path, options, &files);
  const char *paths[] = {path, files.header, files.sample};
  for (int i = 0; !error && files.header && i < COUNT_OF(paths); i++)
    error = check_file(model_path, paths[i], options);
  arena_free(&arena);
  return error;
}

NpucError *compile_check_output(const char *model_path, const char *path,
                                const NpucCompileOptions *options) {
  if ((unsigned)options->emit >= (unsigned)COUNT_OF(products))
    return error_new("%d is not a value of NpucEmit", (int)options->emit);
  NpucError *error = options->report ? reporting_check_path(options->report, path) : NULL;
  if (!error && options->report)
    error = check_file(model_path, options->report, options);
  if (!error)
    error = check_embedding(model_path, path, options);
  if (error)
    return error;
  if (output_is_standard(path))
    return options->emit != NPUC_EMIT_SO
               ? NULL
               : error_new("standard output takes only text; name a file for the artifact");
  error = check_file(model_path, path, options);
  // A GPU's source belongs under the names of C. Text has no mark, and must be free to replace
  // itself.
  if (error || options->emit == NPUC_EMIT_SOURCE)
    return error;
  return file_spare_source(path, options->emit == NPUC_EMIT_SO || emit_is_embedding(options->emit));
}

static NpucError *load_tuning(Session *session, const char *path, const Target *target) {
  TuningWarnings warnings = {0};
  NpucError *error = module_load_tuning(&session->arena, mlirModuleGetOperation(session->module),
                                        path, target, &warnings);
  for (int i = 0; i < warnings.count; i++)
    session_warn(session, warnings.items[i]);
  return error;
}

NpucError *session_choose_target(Session *session, const NpucCompileOptions *options,
                                 Target **target) {
  MlirAttribute own = NO_ATTRIBUTE;
  if (!options->target && session->module.ptr)
    own = op_attribute(mlirModuleGetOperation(session->module), TARGET_ATTRIBUTE);
  if (own.ptr && !mlirAttributeIsAString(own))
    return error_new("%s: '" TARGET_ATTRIBUTE "' must be a string", session->model_path);
  const char *spec = own.ptr ? attribute_text(own) : options->target;
  if (!spec)
    spec = options->emit == NPUC_EMIT_C ? "portable" : "host";
  NpucError *error = target_load(spec, options->settings.items, options->settings.count, target);
  if (error)
    return own.ptr ? error_wrap(error, "%s", session->model_path) : error;
  error = session_result(session, codegen_check_target(session->context, *target));
  if (!error && session->module.ptr && options->tuning)
    error = load_tuning(session, options->tuning, *target);
  return error || !session->module.ptr
             ? error
             : session_disable_passes(session, options->disabled_passes, *target);
}

static NpucError *write_code(Session *session, const Target *target, CodeKind kind,
                             OptionValues linked, const char *path) {
  MlirOperation module = mlirModuleGetOperation(session->module);
  CodePieces code;
  if (!codegen_compile(&session->arena, module, target, kind, &code))
    return session_result(session, false);
  Output output;
  NpucError *error = output_open(path, &output);
  if (error)
    return error;
  if (kind == CODE_OBJECTS)
    error = session_result(session, codegen_link(module, code, linked.items, linked.count,
                                                 output_file_temporary_path(output.file)));
  else
    output_append(code.items[0], &output);
  return output_close(&output, error);
}

// All of the work is on the device, so that is whose assembly or LLVM IR the user wants.
static bool wants_cuda_text(const Target *target, NpucEmit emit) {
  return target->gpu && target->gpu->language == GPU_CUDA &&
         (emit == NPUC_EMIT_ASM || emit == NPUC_EMIT_LLVM);
}

static NpucError *write_gpu_text(Session *session, const Target *target, NpucEmit emit,
                                 const char *path) {
  MlirOperation device = device_module_of(mlirModuleGetOperation(session->module));
  if (!device.ptr)
    return error_new("%s: its kernels are already encoded; start from an earlier level",
                     session->model_path);
  const char *text = (emit == NPUC_EMIT_SOURCE ? gpu_source
                      : emit == NPUC_EMIT_ASM  ? gpu_ptx
                                               : gpu_llvm_ir)(&session->arena, device, target);
  if (!text)
    return session_result(session, false);
  Output output;
  NpucError *error = output_open(path, &output);
  if (error)
    return error;
  output_append(string_ref(text), &output);
  return output_close(&output, NULL);
}

static const char *const level_dialects[] = {[LEVEL_GRAPH] = "graph",
                                             [LEVEL_TE] = "te",
                                             [LEVEL_LOOP] = "loop",
                                             [LEVEL_NPU] = "npu",
                                             [LEVEL_LLVM] = "llvm"};

static MlirWalkResult note_level(MlirOperation op, void *data) {
  Level *lowest = data;
  for (int level = (int)*lowest + 1; level < COUNT_OF(level_dialects); level++)
    if (level_dialects[level] && op_in_dialect(op, level_dialects[level]))
      *lowest = (Level)level;
  return MlirWalkResultAdvance;
}

static void warn_if_below(Session *session, Level level) {
  Level lowest = level;
  mlirOperationWalk(mlirModuleGetOperation(session->module), note_level, &lowest, MlirWalkPreOrder);
  if (lowest != level)
    session_warn(session, arena_printf(&session->arena,
                                       "--emit %s cannot raise what is already at the %s level, "
                                       "so that stays as it is",
                                       level_dialects[level], level_dialects[lowest]));
}

static void warn_about_precision(Session *session) {
  MlirOperation module = mlirModuleGetOperation(session->module);
  int64_t count = op_int(module, BF16_OPERATORS_ATTRIBUTE, 0);
  if (count)
    session_warn(session, arena_printf(&session->arena,
                                       "precision was traded: the operands of %lld contraction%s "
                                       "are rounded to bf16; npu-check --precision bf16 gives the "
                                       "error",
                                       (long long)count, count == 1 ? "" : "s"));
  else if (module_wants_bf16(module))
    session_warn(session, "--precision bf16 changes nothing: it applies to the float32 "
                          "convolutions and matmuls of a graph");
}

NpucError *compile_load_intrinsics(Session *session, const NpucCompileOptions *options) {
  MlirOperation module = mlirModuleGetOperation(session->module);
  for (int i = 0; i < options->intrinsic_files.count; i++)
    if (!intrinsics_load_file(module, options->intrinsic_files.items[i]))
      return session_result(session, false);
  return NULL;
}

static NpucError *write_portable_c(Session *session, const Target *target, const char *path,
                                   const NpucCompileOptions *options) {
  if (op_collect(&session->arena, mlirModuleGetOperation(session->module), "llvm.mlir.global")
          .count)
    return error_new("%s: --emit c needs loops, but this module has reached the llvm level; start "
                     "from an earlier one",
                     session->model_path);
  NpucError *error = session_run_passes(session, "convert-loop-to-manifest");
  return error ? error : embedding_write(session, target, path, options);
}

static NpucError *lower_and_write(Session *session, const Target *target, Level from,
                                  const char *path, const NpucCompileOptions *options) {
  MlirOperation module = mlirModuleGetOperation(session->module);
  if (options->emit == NPUC_EMIT_SOURCE && !target->gpu)
    return error_new("--emit source writes a GPU's kernels, but target '%s' is no GPU; add "
                     "--target opencl, cuda or metal",
                     target->name);
  Level level = wants_cuda_text(target, options->emit) ? LEVEL_GPU : products[options->emit].level;
  if (level != LEVEL_GPU)
    warn_if_below(session, level);
  if (target->npu)
    warn_about_unplaced_kernels(session);
  // A graph as it was read suits any target.
  if (level != LEVEL_GRAPH || options->target || options->tuning || options->settings.count)
    module_set_target(module, target);
  Report gathered = {.arena = &session->arena, .model = session->model_path, .target = target};
  Report *report = options->report ? &gathered : NULL;
  NpucError *error = reporting_lower(session, report, from, level);
  if (!error && report)
    error = reporting_finish(session, report, from > level ? from : level);
  if (error)
    return error;
  warn_about_placement(session);
  if (level != LEVEL_GRAPH)
    warn_about_precision(session);
  if (options->emit == NPUC_EMIT_C)
    error = write_portable_c(session, target, path, options);
  else if (options->emit == NPUC_EMIT_STATIC)
    error = embedding_write(session, target, path, options);
  else if (level == LEVEL_GPU)
    error = write_gpu_text(session, target, options->emit, path);
  else if (level == LEVEL_LLVM)
    error = write_code(session, target, products[options->emit].code, options->linked_files, path);
  else
    error = module_write(module, path);
  if (!error && options->emit == NPUC_EMIT_SO)
    warn_about_artifact_name(session, path);
  return error || !report ? error : reporting_write(report, options->report);
}

NpucError *compile_finish(Session *session, const Target *target, Level from, const char *path,
                          const NpucCompileOptions *options) {
  if (options->emit != NPUC_EMIT_C)
    return lower_and_write(session, target, from, path, options);
  if (target_has_device(target))
    return error_new("--emit c writes code for a CPU, but target '%s' is %s; use --emit static, or "
                     "--target portable",
                     target->name, target_kind_phrase(target));
  // Its sizes and layouts guide the schedules. C has none of its instructions.
  Target portable = *target;
  portable.llvm.triple = PORTABLE_TRIPLE;
  portable.llvm.cpu = portable.llvm.tune = "generic";
  portable.llvm.features = portable.required_features = "";
  return lower_and_write(session, &portable, from, path, options);
}

NpucError *compile_session(Session *session, const char *path, const NpucCompileOptions *options) {
  Target *target = NULL;
  NpucError *error = session_read_model(session, options);
  if (!error)
    error = session_choose_target(session, options, &target);
  if (!error)
    error = compile_load_intrinsics(session, options);
  if (!error)
    error = compile_finish(session, target, LEVEL_GRAPH, path, options);
  target_free(target);
  return error;
}

// Reads `bytes` if there are any, and otherwise the file at `model_path`.
static NpucError *compile(const char *model_path, MlirStringRef bytes, const char *output_path,
                          const NpucCompileOptions *options) {
  options = options ? options : &default_options;
  NpucError *error = compile_check_output(model_path, output_path, options);
  if (error)
    return error;
  Session session;
  error = session_open(&session, model_path, options);
  session.bytes = bytes;
  session.output_path = output_is_standard(output_path) ? NULL : output_path;
  if (!error)
    error = compile_session(&session, output_path, options);
  session_close(&session);
  return error;
}

NpucError *npuc_compile(const char *model_path, const char *output_path,
                        const NpucCompileOptions *options) {
  if (!model_path || !output_path)
    return error_new("npuc_compile needs the paths of the model and of the output");
  return compile(model_path, (MlirStringRef){0}, output_path, options);
}

NpucError *npuc_compile_bytes(const void *bytes, size_t size, const char *output_path,
                              const NpucCompileOptions *options) {
  if (!bytes || !size)
    return error_new(IN_MEMORY_NAME ": the model is empty");
  if (!output_path)
    return error_new("npuc_compile_bytes needs the path of the output");
  return compile(IN_MEMORY_NAME, mlirStringRefCreate(bytes, size), output_path, options);
}

NpucError *npuc_describe_target(const char *model_path, const NpucCompileOptions *options,
                                char **json) {
  *json = NULL;
  options = options ? options : &default_options;
  Session session;
  NpucError *error = session_open(&session, model_path, options);
  Target *target = NULL;
  if (!error && model_path)
    error = session_read_model(&session, options);
  if (!error)
    error = session_choose_target(&session, options, &target);
  if (!error) {
    *json = strdup(target_json(&session.arena, target, TARGET_JSON_PRETTY));
    error = *json ? NULL : error_new("out of memory");
  }
  target_free(target);
  session_close(&session);
  return error;
}
