// Tells what kind of file the model is, and reads it.
#include "driver/session.h"

#include "onnx/import.h"
#include "passes/te/fix_dims.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { SAMPLE_BYTES = 512, ONNX_FIRST_BYTE = 0x08 };

static const char byte_order_mark[] = "\xEF\xBB\xBF";

static const struct {
  const char *magic, *problem;
} other_formats[] = {
    {"\177ELF", "this is compiled code, not a model; npu-run runs an artifact"},
    {"\xFF\xFE", "this is UTF-16 text; save it as UTF-8"},
    {"\xFE\xFF", "this is UTF-16 text; save it as UTF-8"},
    {"PK\3\4", "this is a zip archive, such as a PyTorch checkpoint; export the model to ONNX"},
    {"version https://git-lfs", "this is a Git LFS pointer, not the model; run 'git lfs pull'"},
};

static bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

// The name decides only where the content does not, so that a damaged file gets the right error.
static bool is_onnx(const char *path, const MappedFile *file) {
  if (file_starts_with(file, "ML\xEFR"))
    return false;
  if (file->bytes[0] == ONNX_FIRST_BYTE || has_extension(path, ".onnx"))
    return true;
  if (has_extension(path, ".mlir") || has_extension(path, ".mlirbc"))
    return false;
  for (size_t i = 0; i < file->size && i < SAMPLE_BYTES; i++)
    if (file->bytes[i] < ' ' && !isspace(file->bytes[i]))
      return true;
  return false;
}

static OnnxFlagValues flag_values(OptionValues values) {
  return (OnnxFlagValues){values.items, values.count};
}

static NpucError *read_onnx(Session *session, MappedFile *file, const NpucCompileOptions *options) {
  for (int i = 0; i < options->dims.count; i++) {
    const char *value = strrchr(options->dims.items[i], '=');
    if (value && strchr(value, ','))
      return error_new("--dim %s: a dimension takes one value; compile once for each",
                       options->dims.items[i]);
  }
  OnnxOptions onnx = {flag_values(options->dims), flag_values(options->input_shapes),
                      flag_values(options->constants), flag_values(options->outputs)};
  NpucError *error =
      onnx_import(session->context, session->model_path, file, &onnx, &session->module);
  if (error) {
    session->module = (MlirModule){NULL};
    return error;
  }
  return session_result(session, mlirOperationVerify(mlirModuleGetOperation(session->module)));
}

static NpucError *read_mlir(Session *session, const MappedFile *file,
                            const NpucCompileOptions *options) {
  const char *flag = options->input_shapes.count ? "--input-shape"
                     : options->constants.count  ? "--const"
                     : options->outputs.count    ? "--output"
                                                 : NULL;
  if (flag)
    return error_new("%s: %s applies to ONNX models, and this is MLIR", session->model_path, flag);
  size_t start = file_starts_with(file, byte_order_mark) ? strlen(byte_order_mark) : 0;
  MlirStringRef source = mlirStringRefCreate((const char *)file->bytes + start, file->size - start);
  // The parser verifies.
  session->module = bridge_parse_module(session->context, source, session->model_path);
  if (!session->module.ptr || !options->dims.count)
    return session_result(session, session->module.ptr != NULL);
  MlirOperation module = mlirModuleGetOperation(session->module);
  return session_result(session, fix_dims(module, options->dims.items, options->dims.count) &&
                                     mlirOperationVerify(module));
}

NpucError *session_read_model(Session *session, const NpucCompileOptions *options) {
  MappedFile file;
  NpucError *error = file_map(session->model_path, &file);
  for (int i = 0; !error && i < COUNT_OF(other_formats); i++)
    if (file_starts_with(&file, other_formats[i].magic))
      error = error_new("%s: %s", session->model_path, other_formats[i].problem);
  if (!error)
    error = is_onnx(session->model_path, &file) ? read_onnx(session, &file, options)
                                                : read_mlir(session, &file, options);
  file_unmap(&file);
  return error;
}
