// npu-lsp-server: MLIR's language server with npuc's dialects.
#include "bridge/language_server.h"
#include "plugin/plugins.h"
#include "screen.h"
#include "support/program.h"

#include <mlir-c/RegisterEverything.h>

enum { OPTION_PLUGIN, OPTION_LOG, OPTION_STDIO };

static const CommandOption options[] = {
    [OPTION_PLUGIN] = {.name = "plugin",
                       .value_name = "FILE",
                       .help = "load a shared library that registers operators or primitives",
                       .repeatable = true},
    [OPTION_LOG] = {.name = "log",
                    .value_name = "LEVEL",
                    .help = "what goes to standard error (default: error)",
                    .choices = "error,info,verbose"},
    [OPTION_STDIO] = {.name = "stdio", .help = "changes nothing; some editors pass it"},
};

static const Command command = {
    .name = "npu-lsp-server",
    .usage = "[options]",
    .summary =
        "Gives an editor diagnostics, hovers, completion and references for MLIR text with "
        "npuc's dialects. It speaks the Language Server Protocol on standard input and output.",
    .options = options,
    .option_count = COUNT_OF(options),
    .examples = "npu-lsp-server\n"
                "npu-lsp-server --plugin acme.so --log verbose\n",
};

static NpucError *act(Invocation *call) {
  Plugins plugins = {0};
  CommandValues paths = call->line.options[OPTION_PLUGIN];
  for (int i = 0; i < paths.count; i++) {
    NpucError *error = plugins_add(call->arena, &plugins, paths.items[i]);
    if (error)
      return error;
  }
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirRegisterAllDialects(registry);
  plugins_add_dialects(&plugins, registry);
  NpucError *error = screen_standard_input(registry);
  const char *log = command_line_string(&call->line, OPTION_LOG, "error");
  if (!error && !bridge_serve_language(registry, log))
    error = error_new("the session ended without the editor's 'shutdown' and 'exit'");
  mlirDialectRegistryDestroy(registry);
  return error;
}

int main(int argc, char **argv) {
  static const ProgramDef program = {.command = &command, .act = act};
  return program_main(&program, argc, argv);
}
