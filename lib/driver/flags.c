#include "driver/flags.h"

#include "passes/partition/placement.h"

#include <stdlib.h>
#include <string.h>

static void keep_math_strict(NpucCompileOptions *options, const char *value) {
  (void)value;
  npuc_compile_options_set_strict_math(options, true);
}

static void forbid_fallback(NpucCompileOptions *options, const char *value) {
  (void)value;
  npuc_compile_options_set_no_fallback(options, true);
}

// The parser has checked the number.
static void set_virtual_threads(NpucCompileOptions *options, const char *value) {
  npuc_compile_options_set_virtual_threads(options, (int)strtol(value, NULL, 10));
}

static const CompileFlag flags[] = {
    {{.name = "target",
      .value_name = "TARGET",
      .help = "host, a built-in name such as x86-64-v3, or a JSON description "
              "(default: an MLIR module's own target, or host)"},
     npuc_compile_options_set_target,
     true},
    {{.name = "set",
      .value_name = "KEY=VALUE",
      .repeatable = true,
      .help = "override one field of the target's description"},
     npuc_compile_options_add_target_setting,
     true},
    {{.name = "dim",
      .value_name = "NAME=N[,N...]",
      .repeatable = true,
      .help = "the value of a symbolic dimension; several give an entry point each"},
     npuc_compile_options_add_dim,
     true},
    {{.name = "input-shape",
      .value_name = "NAME=SHAPE",
      .repeatable = true,
      .help = "the shape of an input, such as 1x3x224x224"},
     npuc_compile_options_add_input_shape,
     true},
    {{.name = "const",
      .value_name = "[NAME=]FILE",
      .repeatable = true,
      .help = "fix an input's value, given as .npy, .npz or ONNX .pb; without a name, each "
              "input that an .npz holds"},
     npuc_compile_options_add_const,
     true},
    {{.name = "precision",
      .value_name = "TYPE",
      .choices = "f32,bf16",
      .help = "the operands of float32 convolutions and matmuls; bf16 halves their weights and "
              "loses accuracy (default: f32)"},
     npuc_compile_options_set_precision,
     true},
    {{.name = "strict-math",
      .help =
          "trade no accuracy for speed: no Winograd convolutions and no approximated activations"},
     keep_math_strict,
     true},
    {{.name = "output",
      .value_name = "NAME",
      .repeatable = true,
      .help = "make an inner tensor a further output"},
     npuc_compile_options_add_output,
     true},
    {{.name = "disable-pass",
      .value_name = "NAME",
      .repeatable = true,
      .help = "leave out an optional pass, such as graph-fuse, to see what it gains"},
     npuc_compile_options_add_disabled_pass,
     true},
    {{.name = "place",
      .value_name = "NODE=DEVICE",
      .repeatable = true,
      .help = "run a node on the host or on the npu"},
     npuc_compile_options_add_placement,
     true},
    {{.name = "no-fallback", .help = "refuse a model whose integer work would fall to the host"},
     forbid_fallback,
     true},
    {{.name = "virtual-threads",
      .value_name = "N",
      .minimum = 1,
      .maximum = MAX_VIRTUAL_THREADS,
      .help = "how many tiles an NPU works on at once, to hide latency; 1 turns that off"},
     set_virtual_threads,
     true},
    {{.name = "tuning",
      .value_name = "FILE",
      .help = "use the schedules that npu-tune has found and kept in this database"},
     npuc_compile_options_set_tuning,
     true},
    {{.name = "intrinsics",
      .value_name = "FILE",
      .repeatable = true,
      .help = "an MLIR file of intrinsics for schedule.tensorize"},
     npuc_compile_options_add_intrinsics,
     false},
    {{.name = "link",
      .value_name = "FILE",
      .repeatable = true,
      .help = "an object file or static library with functions that intrinsics call"},
     npuc_compile_options_add_link,
     false},
    {{.name = "plugin",
      .value_name = "FILE",
      .repeatable = true,
      .help = "load a shared library that registers primitives, intrinsics, "
              "operators or passes"},
     npuc_compile_options_add_plugin,
     false},
};

Command command_with_flags(Arena *arena, const Command *own) {
  Command whole = *own;
  whole.option_count += COUNT_OF(flags);
  CommandOption *options = ARENA_NEW(arena, CommandOption, whole.option_count);
  for (int i = 0; i < whole.option_count; i++)
    options[i] = i < own->option_count ? own->options[i] : flags[i - own->option_count].option;
  whole.options = options;
  return whole;
}

FlagValues flags_given(Arena *arena, const Command *own, const CommandLine *line) {
  FlagValues given = {0};
  for (int i = 0; i < COUNT_OF(flags); i++) {
    CommandValues values = line->options[own->option_count + i];
    for (int k = 0; k < values.count; k++)
      VEC_PUSH(arena, &given, (FlagValue){&flags[i], values.items[k]});
  }
  return given;
}

bool flags_have(FlagValues values, const char *name) {
  for (int i = 0; i < values.count; i++)
    if (strcmp(values.items[i].flag->option.name, name) == 0)
      return true;
  return false;
}

NpucCompileOptions *flags_to_options(FlagValues values, bool is_read) {
  NpucCompileOptions *options = npuc_compile_options_create();
  for (int i = 0; i < values.count; i++)
    if (!is_read || !values.items[i].flag->is_kept_in_module)
      values.items[i].flag->add(options, values.items[i].value);
  return options;
}
