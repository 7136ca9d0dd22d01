// npu-compile: compiles a model.
#include "npuc/compiler.h"

#include "driver/flags.h"
#include "ir/module_parse.h"
#include "support/file.h"
#include "support/program.h"

#include <stdlib.h>
#include <string.h>

enum {
  OPTION_OUT,
  OPTION_EMIT,
  OPTION_NAME,
  OPTION_REPORT,
  OPTION_PRINT_TARGET,
};

static const CommandOption options[] = {
    [OPTION_OUT] = {.short_name = 'o',
                    .value_name = "OUT",
                    .help = "the file to write; '-' prints text to standard output"},
    [OPTION_EMIT] = {.name = "emit",
                     .value_name = "KIND",
                     .choices = "so,static,c,graph,te,loop,npu,llvm,asm,source",
                     .help = "what to write: the artifact (so, the default), a static library or "
                             "portable C with a header and a sample, one level as text, or the "
                             "source of a GPU's kernels"},
    [OPTION_NAME] =
        {.name = "name",
         .value_name = "NAME",
         .help = "what the names in a static library or in C begin with (default: from OUT)"},
    [OPTION_REPORT] = {.name = "report",
                       .value_name = "FILE",
                       .help = "write a .json or .html report: kernels, fusion, layouts, memory, "
                               "placement, and where an NPU's cycles go"},
    [OPTION_PRINT_TARGET] = {.name = "print-target",
                             .help = "print the whole description, and compile nothing"},
};

static const Command command = {
    .name = "npu-compile",
    .usage = "MODEL -o OUT [options]",
    .summary = "Compiles a model (ONNX, MLIR text or MLIR bytecode) to one file that npu-run and "
               "the runtime load. A MODEL of '-' is standard input.",
    .options = options,
    .option_count = COUNT_OF(options),
    .positional_name = "MODEL",
    .maximum_positionals = 1,
    .examples = "npu-compile resnet18.onnx -o resnet18.so\n"
                "npu-compile model.onnx -o model.so --dim batch=8 --target x86-64-v3\n"
                "npu-compile int8.onnx -o int8.so --target npu --report int8.html\n"
                "npu-compile digits.onnx --emit static -o digits.a\n"
                "npu-compile digits.onnx --emit c -o digits.c\n"
                "npu-compile kernel.mlir --emit loop -o -\n"
                "npu-compile model.onnx --target cuda --emit source -o model.cu\n"
                "npu-compile --print-target --set cache.l2_bytes=524288\n",
};

static const char *const emit_names[] = {
    [NPUC_EMIT_SO] = "so",     [NPUC_EMIT_GRAPH] = "graph",   [NPUC_EMIT_TE] = "te",
    [NPUC_EMIT_LOOP] = "loop", [NPUC_EMIT_LLVM] = "llvm",     [NPUC_EMIT_ASM] = "asm",
    [NPUC_EMIT_NPU] = "npu",   [NPUC_EMIT_SOURCE] = "source", [NPUC_EMIT_STATIC] = "static",
    [NPUC_EMIT_C] = "c",
};

static NpucCompileOptions *compile_options(Arena *arena, const CommandLine *line) {
  NpucCompileOptions *result = flags_to_options(flags_given(arena, &command, line), false);
  for (int i = 0; i < COUNT_OF(emit_names); i++)
    if (strcmp(emit_names[i], command_line_string(line, OPTION_EMIT, "so")) == 0)
      npuc_compile_options_set_emit(result, (NpucEmit)i);
  npuc_compile_options_set_name(result, command_line_string(line, OPTION_NAME, NULL));
  npuc_compile_options_set_report(result, command_line_string(line, OPTION_REPORT, NULL));
  return result;
}

// NULL when the line is complete.
static const char *misuse(Arena *arena, const CommandLine *line) {
  if (command_line_has(line, OPTION_PRINT_TARGET))
    return NULL;
  if (!line->positionals.count)
    return command_misuse(arena, &command, "MODEL is missing");
  if (!command_line_has(line, OPTION_OUT))
    return command_misuse(arena, &command, "-o is missing: it names the file to write%s",
                          flags_have(flags_given(arena, &command, line), "output")
                              ? ", while --output names a tensor of the model"
                              : "");
  return NULL;
}

static NpucError *execute(Arena *arena, const CommandLine *line) {
  const char *model = line->positionals.count ? line->positionals.items[0] : NULL;
  NpucCompileOptions *chosen = compile_options(arena, line);
  npuc_compile_options_set_warning_handler(chosen, program_warn, (void *)command.name);
  NpucError *error;
  if (command_line_has(line, OPTION_PRINT_TARGET)) {
    if (!path_is_standard_output(command_line_string(line, OPTION_OUT, "-")))
      program_warn("--print-target writes to standard output, and not to -o", (void *)command.name);
    char *json;
    error = npuc_describe_target(model, chosen, &json);
    if (!error)
      error = program_print(arena_printf(arena, "%s\n", json));
    free(json);
  } else {
    error = npuc_compile(model, command_line_string(line, OPTION_OUT, NULL), chosen);
  }
  npuc_compile_options_free(chosen);
  return error;
}

static NpucError *act(Invocation *call) {
  call->complaint = misuse(call->arena, &call->line);
  return call->complaint ? NULL : execute(call->arena, &call->line);
}

int main(int argc, char **argv) {
  static const ProgramDef program = {.command = &command, .extend = command_with_flags, .act = act};
  module_parse_distrust_bytecode();
  return program_main(&program, argc, argv);
}
