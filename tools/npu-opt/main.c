// npu-opt: mlir-opt with npuc's dialects, passes and pipelines.
#include "bridge/opt_context.h"
#include "driver/model_kind.h"
#include "driver/output.h"
#include "ir/bytecode.h"
#include "ir/excess.h"
#include "ir/stored.h"
#include "passes/registry.h"
#include "plugin/plugins.h"
#include "support/file_kind.h"
#include "support/program.h"
#include "support/shell.h"
#include "support/spared_files.h"

#include <mlir-c/RegisterEverything.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char title[] =
    "Runs passes of npuc and of MLIR on text or bytecode.\n"
    "\n"
    "--plugin FILE loads a shared library that registers primitives, intrinsics, operators or\n"
    "passes. It may be repeated.\n"
    "\n"
    "Examples:\n"
    "  npu-opt model.mlir --graph-fuse\n"
    "  npu-opt kernel.mlir --convert-te-to-loop --loop-tile='stage=C sizes=8,16'\n"
    "  npu-opt model.mlir --lower-to-llvm=target=x86-64-v3 | mlir-translate --mlir-to-llvmir\n";

// Plugins add options, so they are loaded, and their flags removed, before MLIR reads the rest.
static NpucError *take_plugins(Arena *arena, Plugins *plugins, int *argc, char **argv) {
  static const char joined[] = "--plugin=";
  NpucError *error = NULL;
  int kept = 1;
  for (int i = 1; !error && i < *argc; i++) {
    if (strncmp(argv[i], joined, strlen(joined)) == 0)
      error = plugins_add(arena, plugins, argv[i] + strlen(joined));
    else if (strcmp(argv[i], "--plugin") != 0)
      argv[kept++] = argv[i];
    else if (++i < *argc)
      error = plugins_add(arena, plugins, argv[i]);
    else
      error = error_new("--plugin needs a FILE");
  }
  *argc = kept;
  return error;
}

static bool report(NpucError *error) { return program_succeeded("npu-opt", error); }

// A callback can reach nothing else.
static MlirDialectRegistry registry;

static NpucError *check_bytecode(Arena *arena, const char *path, MlirStringRef content) {
  MlirContext context = bridge_opt_context_create(registry);
  const char *problem = bytecode_rehearse(arena, context, content);
  mlirContextDestroy(context);
  return problem ? error_new("%s: %s", path, problem) : NULL;
}

static NpucError *check_text(Arena *arena, const char *path, MlirStringRef content) {
  TextExcess excess = find_text_excess(arena, content);
  return excess.problem
             ? error_new("%s:%d:%d: %s", path, excess.line, excess.column, excess.problem)
             : NULL;
}

// MLIR's parser would quote a line of the binary file.
static bool check_input(const char *path, MlirStringRef content) {
  MappedFile file = {.bytes = (const unsigned char *)content.data, .size = content.length};
  Arena arena = {0};
  NpucError *error = file_refuse_misfit(&file, FILE_AS_MODEL);
  if (!error && model_is_onnx(path, &file))
    error = error_new("this is not MLIR; if it is an ONNX model, convert it with: "
                      "npu-compile %s --emit graph -o model.mlir",
                      shell_path(&arena, path));
  error = error_wrap(error ? error : stored_ir_check_version(&file), "%s", path);
  if (!error)
    error = source_is_bytecode(content) ? check_bytecode(&arena, path, content)
                                        : check_text(&arena, path, content);
  arena_free(&arena);
  return report(error);
}

static NpucError *check_output(const char *path) {
  if (output_is_stream(path))
    return NULL;
  return file_has_mark(path, "\177ELF")
             ? error_new("cannot write '%s': it would replace a plugin or other compiled code; "
                         "give the output another name",
                         path)
             : file_spare_source(path, false);
}

static bool write_output(const char *path, MlirStringRef content) {
  // A limit on file size is then a failed write.
  signal(SIGXFSZ, SIG_IGN);
  Output output;
  if (!report(check_output(path)) || !report(output_open(path, &output)))
    return false;
  output_append(content, &output);
  return report(output_close(&output, NULL));
}

static const BridgeOptTool tool = {title, "npu-opt " NPUC_VERSION, check_input, write_output};

static int run(Arena *arena, const Plugins *plugins, int argc, char **argv) {
  registry = mlirDialectRegistryCreate();
  mlirRegisterAllDialects(registry);
  plugins_add_dialects(plugins, registry);
  registry_add_passes();
  pipelines_register(arena, plugins->placements);
  int status = bridge_opt_main(argc, argv, &tool, registry);
  mlirDialectRegistryDestroy(registry);
  return status;
}

int main(int argc, char **argv) {
  Arena arena = {0};
  Plugins plugins = {0};
  bool ready = report(take_plugins(&arena, &plugins, &argc, argv));
  int status = ready ? run(&arena, &plugins, argc, argv) : EXIT_FAILURE;
  arena_free(&arena);
  return status;
}
