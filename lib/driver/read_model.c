// Reads the model, of whichever kind it is.
#include "driver/session.h"

#include "driver/input_shapes.h"
#include "driver/model_kind.h"
#include "driver/specializations.h"
#include "ir/module_parse.h"
#include "ir/stored.h"
#include "onnx/import.h"
#include "passes/frontend/foreign.h"
#include "passes/graph/precision.h"
#include "passes/module_target.h"
#include "passes/partition/placement.h"
#include "support/encoding.h"
#include "support/file_kind.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static OnnxFlagValues flag_values(OptionValues values) {
  return (OnnxFlagValues){values.items, values.count};
}

static void warn(const char *message, void *session) { session_warn(session, message); }

// The passes look for them in the module, and check them.
static NpucError *keep_npu_options(Session *session, const NpucCompileOptions *options) {
  MlirOperation module = mlirModuleGetOperation(session->module);
  OptionValues pins = options->placements;
  if (pins.count && op_attribute(module, PLACEMENT_ATTRIBUTE).ptr)
    return error_new("%s: --place comes too late for a module that has been partitioned",
                     session->model_path);
  if (pins.count)
    op_set_attribute(module, PLACE_ATTRIBUTE,
                     strings_attribute(session->context, pins.items, pins.count));
  if (options->precision)
    op_set_attribute(module, PRECISION_ATTRIBUTE,
                     string_attribute(session->context, options->precision));
  if (options->strict_math)
    op_set_attribute(module, STRICT_MATH_ATTRIBUTE, mlirUnitAttrGet(session->context));
  if (options->no_fallback)
    op_set_attribute(module, NO_FALLBACK_ATTRIBUTE, mlirUnitAttrGet(session->context));
  if (options->virtual_threads)
    op_set_attribute(module, VIRTUAL_THREADS_ATTRIBUTE,
                     int_attribute(session->context, options->virtual_threads));
  return NULL;
}

static NpucError *read_onnx(Session *session, MappedFile *file, const NpucCompileOptions *options) {
  SpecializationList list;
  NpucError *error = list_specializations(&session->arena, options->dims, &list);
  if (error)
    return error;
  OnnxOptions onnx = {.specializations = list.items,
                      .specialization_count = list.count,
                      .input_shapes = flag_values(options->input_shapes),
                      .constants = flag_values(options->constants),
                      .outputs = flag_values(options->outputs),
                      .output_path = session->output_path,
                      .is_in_memory = session->bytes.length > 0,
                      .warn = warn,
                      .warn_data = session};
  error = onnx_import(session->context, session->model_path, file, &onnx, &session->module);
  if (error) {
    session->module = (MlirModule){NULL};
    return error;
  }
  error = session_result(session, mlirOperationVerify(mlirModuleGetOperation(session->module)));
  return error ? error : keep_npu_options(session, options);
}

static NpucError *give_dims(Session *session, const NpucCompileOptions *options) {
  MlirOperation module = mlirModuleGetOperation(session->module);
  SpecializationList list;
  NpucError *error = list_specializations(&session->arena, options->dims, &list);
  return error ? error
               : session_result(session, specialize_module(&session->arena, module, list) &&
                                             mlirOperationVerify(module));
}

NpucError *session_parse_mlir(Session *session, const MappedFile *file) {
  NpucError *error = stored_ir_check_version(file);
  if (error)
    return error_wrap(error, "%s", session->model_path);
  session->source = mlirStringRefCreate((const char *)file->bytes, file->size);
  // The parser verifies.
  session->module = module_parse(session->context, session->source, session->model_path);
  session->source = (MlirStringRef){0};
  return session_result(session, session->module.ptr != NULL);
}

NpucError *session_read_mlir(Session *session, const MappedFile *file,
                             const NpucCompileOptions *options) {
  const char *flag = options->constants.count ? "--const"
                     : options->outputs.count ? "--output"
                                              : NULL;
  if (flag)
    return error_new("%s: %s applies to ONNX models, and this is MLIR", session->model_path, flag);
  NpucError *error = session_parse_mlir(session, file);
  if (!error)
    error = keep_npu_options(session, options);
  if (error)
    return error;
  bool is_foreign = holds_foreign_ops(mlirModuleGetOperation(session->module));
  if (options->input_shapes.count && !is_foreign)
    return error_new("%s: --input-shape applies to ONNX models, and to MLIR of tosa or linalg",
                     session->model_path);
  error = session_fix_input_shapes(session, options->input_shapes);
  if (!error && options->dims.count)
    error = give_dims(session, options);
  // Such a module is read as a graph, as an ONNX model is.
  return error || !is_foreign ? error : session_run_passes(session, FOREIGN_PASSES);
}

// Weights stay where the model has them, so they must be aligned, and outlive the caller's bytes.
static NpucError *copy_bytes(MlirStringRef bytes, MappedFile *file) {
  void *copy = malloc(bytes.length);
  *file = (MappedFile){.bytes = copy, .size = copy ? bytes.length : 0};
  if (!copy)
    return error_new("out of memory for a copy of the model");
  memcpy(copy, bytes.data, bytes.length);
  return NULL;
}

NpucError *session_map_model(Session *session, MappedFile *file) {
  NpucError *error = session->bytes.length ? copy_bytes(session->bytes, file)
                     : session->reads_standard_input
                         ? file_map_descriptor(STDIN_FILENO, session->model_path, file)
                         : file_map(session->model_path, file);
  if (error)
    return error;
  error = file_decode_text(file);
  return error_wrap(error ? error : file_refuse_misfit(file, FILE_AS_MODEL), "%s",
                    session->model_path);
}

NpucError *session_read_model(Session *session, const NpucCompileOptions *options) {
  MappedFile file;
  NpucError *error = session_map_model(session, &file);
  if (!error)
    error = model_is_onnx(session->model_path, &file) ? read_onnx(session, &file, options)
                                                      : session_read_mlir(session, &file, options);
  file_unmap(&file);
  return error;
}
