#include "onnx/import.h"

#include "ir/function.h"
#include "onnx/importer.h"
#include "onnx/operators.h"
#include "onnx/subgraph.h"

#include <inttypes.h>

static NpucError *read_opset(Importer *importer) {
  for (size_t i = 0; i < importer->model->n_opset_import; i++) {
    const Onnx__OperatorSetIdProto *opset = importer->model->opset_import[i];
    if (!is_default_domain(opset->domain))
      continue;
    if (opset->version < 1 || opset->version > NEWEST_OPSET)
      return error_new("the model uses opset %" PRId64 ", and opsets %d to %d are supported; "
                       "export it with one of those, or convert it with onnx.version_converter",
                       opset->version, OLDEST_OPSET, NEWEST_OPSET);
    if (opset->version > importer->opset)
      importer->opset = opset->version;
  }
  return NULL;
}

static NpucError *build_main(Importer *importer, MlirModule module, const char *suffix) {
  importer->builder = builder_at_end(&importer->builder, mlirModuleGetBody(module));
  importer->function = ir_function(
      &importer->builder, arena_printf(importer->arena, "main%s", suffix), (TypeList){0}, true);
  importer->builder = builder_at_end(&importer->builder, op_body(importer->function));
  NpucError *error = import_inputs(importer);
  if (error)
    return error;
  import_nodes(importer);
  if (importer->excess)
    return error_new("%s", importer->excess);
  import_outputs(importer);
  if ((error = problems_error(&importer->problems)))
    return error;
  op_remap_operands(importer->function, &importer->evaluated);
  finish_inputs(importer);
  // Such as the arithmetic on shapes, which has been evaluated.
  op_erase_dead_code(importer->function);
  return NULL;
}

// Only the files, and the constants that are in them, pass from one to the next.
static NpucError *import_specialization(Importer *shared, MlirModule module,
                                        const Specialization *specialization) {
  Importer importer = *shared;
  importer.dims = specialization->dims;
  NpucError *error = index_graph(&importer);
  if (!error)
    error = read_output_flags(&importer);
  if (!error)
    error = build_main(&importer, module, specialization->suffix);
  shared->files = importer.files;
  return *specialization->title ? error_wrap(error, "with %s", specialization->title) : error;
}

static NpucError *import_model(Importer *importer, MlirModule module) {
  NpucError *error =
      model_file_unpack(importer->arena, &importer->files.model->file, &importer->model);
  if (error)
    return error;
  importer->graph = importer->model->graph;
  const char *output = importer->options->output_path;
  if (output && weight_files_include(&importer->files, importer->model, output))
    return error_new("cannot write '%s': it holds the model's external data", output);
  index_functions(importer);
  error = read_opset(importer);
  for (int i = 0; !error && i < importer->options->specialization_count; i++)
    error = import_specialization(importer, module, &importer->options->specializations[i]);
  return error;
}

NpucError *onnx_import(MlirContext context, const char *path, MappedFile *bytes,
                       const OnnxOptions *options, MlirModule *module) {
  const char *const dialects[] = {"affine", "arith", "func", "graph", "math", "te"};
  for (int i = 0; i < COUNT_OF(dialects); i++)
    mlirContextGetOrLoadDialect(context, string_ref(dialects[i]));
  Arena arena = {0};
  Importer importer = {
      .arena = &arena,
      .options = options,
      .files = weight_files_open(&arena, options->is_in_memory ? NULL : path, bytes),
      .problems = {.arena = &arena},
      .effort = {.arena = &arena},
      .builder = builder_new(&arena, context),
  };
  *module = mlirModuleCreateEmpty(mlirLocationUnknownGet(context));
  NpucError *error = import_model(&importer, *module);
  if (error) {
    mlirModuleDestroy(*module);
    *module = (MlirModule){NULL};
  }
  weight_files_close(&importer.files);
  arena_free(&arena);
  return error_wrap(error, "%s", path);
}
