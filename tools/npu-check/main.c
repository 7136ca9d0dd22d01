// npu-check: compares a compiled model with the reference interpreter, or with expected outputs.
#include "check/check.h"
#include "ir/module_parse.h"
#include "npuc/runtime.h"
#include "rpc/url.h"
#include "support/program.h"

#include <math.h>
#include <stdlib.h>

enum {
  OPTION_INPUT,
  OPTION_EXPECT,
  OPTION_EXPECT_TENSORS,
  OPTION_ENTRY,
  OPTION_THREADS,
  OPTION_DEVICE,
  OPTION_REMOTE,
  OPTION_TOLERANCE,
  OPTION_ABSOLUTE_TOLERANCE,
  OPTION_STEP_TOLERANCE,
  OPTION_REPRODUCER,
};

static const CommandOption options[] = {
    [OPTION_INPUT] = {.name = "input",
                      .value_name = "[NAME=]FILE",
                      .repeatable = true,
                      .help = "an input, as for npu-run; those not given get seeded values"},
    [OPTION_EXPECT] = {.name = "expect",
                       .value_name = "[NAME=]FILE...",
                       .repeatable = true,
                       .takes_list = true,
                       .help = "the expected outputs, any by name or all in the model's order, as "
                               ".npy, .npz or ONNX .pb"},
    [OPTION_EXPECT_TENSORS] =
        {.name = "expect-tensors",
         .value_name = "FILE",
         .help = "an .npz of an ONNX model's inputs and inner tensors by name, "
                 "from another implementation; names the first node that differs"},
    [OPTION_ENTRY] = {.name = "entry",
                      .value_name = "NAME",
                      .help = "the entry point (default: the first that the files fit; without "
                              "files, all)"},
    [OPTION_THREADS] = {.name = "threads",
                        .value_name = "N",
                        .maximum = NPUC_MAX_THREADS,
                        .help = "threads for the compiled program (default, or 0: the cores the "
                                "process may use)"},
    [OPTION_DEVICE] = {.name = "device",
                       .value_name = "N|NAME",
                       .help = "GPU: a device's number, or a part of its name, as for npu-run"},
    [OPTION_REMOTE] = {.name = "remote",
                       .value_name = "URL",
                       .help = "run the compiled program in an npu-rpc, as for npu-run"},
    [OPTION_TOLERANCE] = {.name = "tolerance",
                          .value_name = "FRACTION",
                          .help =
                              "the relative error allowed in floats: a fraction of the output's "
                              "largest magnitude (default: 1e-4 for float32)"},
    [OPTION_ABSOLUTE_TOLERANCE] = {.name = "absolute-tolerance",
                                   .value_name = "ERROR",
                                   .help = "a further error allowed, in integers too (default: 0)"},
    [OPTION_STEP_TOLERANCE] = {.name = "step-tolerance",
                               .value_name = "N",
                               .maximum = UINT16_MAX,
                               .help = "a further error allowed in quantised tensors, in steps: N "
                                       "in an integer, N times the scale in a float (default: 0)"},
    [OPTION_REPRODUCER] = {.name = "reproducer",
                           .needs_file = true,
                           .value_name = "DIR",
                           .help = "a directory for the reproducer: new, empty, or with an earlier "
                                   "one to replace (default: a temporary one)"},
};

static const Command own_command = {
    .name = "npu-check",
    .usage = "MODEL [options]",
    .summary = "Compiles and runs a model, and compares its outputs with the reference "
               "interpreter's or with files. On a difference it names the first wrong node and "
               "pass, writes a reproducer, and exits with 1.",
    .options = options,
    .option_count = COUNT_OF(options),
    .positional_name = "MODEL",
    .minimum_positionals = 1,
    .maximum_positionals = 1,
    .examples = "npu-check kernel.mlir\n"
                "npu-check model.onnx --dim batch=2 --input image.npy\n"
                "npu-check model.onnx --input input_0.pb --expect output_0.pb output_1.pb\n"
                "npu-check model.onnx --expect-tensors onnxruntime.npz\n"
                "npu-check model.onnx --target opencl --device 1\n"
                "npu-check model.onnx --target aarch64 --remote ssh://pi@board\n"
                "npu-check model.onnx --plugin ./my_pass.so --reproducer fault\n",
};

// NULL, or the complaint. Leaves `value` alone when the option is not given.
static const char *read_tolerance(Arena *arena, const CommandLine *line, int option, double limit,
                                  double *value) {
  const char *text = command_line_string(line, option, NULL);
  if (!text)
    return NULL;
  char *end;
  *value = strtod(text, &end);
  if (end != text && !*end && *value >= 0 && *value < limit)
    return NULL;
  const char *wanted = isinf(limit) ? "a number that is not negative"
                                    : "a fraction from 0 to below 1, such as 0.05 for 5%";
  return command_misuse(arena, &own_command, "--%s takes %s, not '%s'", options[option].name,
                        wanted, text);
}

static void print_warning(const char *message, void *unused) {
  (void)unused;
  program_warn(message, (void *)own_command.name);
}

static const char *read_request(Arena *arena, const CommandLine *line, CheckRequest *request) {
  *request =
      (CheckRequest){.model_path = line->positionals.items[0],
                     .flags = flags_given(arena, &own_command, line),
                     .inputs = line->options[OPTION_INPUT],
                     .expected = line->options[OPTION_EXPECT],
                     .expected_tensors = command_line_string(line, OPTION_EXPECT_TENSORS, NULL),
                     .entry_name = command_line_string(line, OPTION_ENTRY, NULL),
                     .threads = command_line_integer(line, OPTION_THREADS, 0),
                     .device = command_line_string(line, OPTION_DEVICE, NULL),
                     .remote = command_line_string(line, OPTION_REMOTE, NULL),
                     .tolerance = {.relative = -1},
                     .step_tolerance = command_line_integer(line, OPTION_STEP_TOLERANCE, 0),
                     .warn = print_warning,
                     .reproducer = command_line_string(line, OPTION_REPRODUCER, NULL)};
  const char *complaint = rpc_url_misuse(arena, &own_command, request->remote);
  // With a fraction of 1, an output of zeros would agree with any other.
  if (!complaint)
    complaint = read_tolerance(arena, line, OPTION_TOLERANCE, 1, &request->tolerance.relative);
  return complaint ? complaint
                   : read_tolerance(arena, line, OPTION_ABSOLUTE_TOLERANCE, INFINITY,
                                    &request->tolerance.absolute);
}

static NpucError *act(Invocation *call) {
  CheckRequest request;
  call->complaint = read_request(call->arena, &call->line, &request);
  bool agrees = true;
  NpucError *error = call->complaint ? NULL : check_model(&request, &call->report, &agrees);
  call->has_failed_check = !agrees;
  return error;
}

int main(int argc, char **argv) {
  static const ProgramDef program = {
      .command = &own_command, .extend = command_with_flags, .act = act};
  module_parse_distrust_bytecode();
  return program_main(&program, argc, argv);
}
