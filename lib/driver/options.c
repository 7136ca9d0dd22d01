#include "driver/options.h"

#include <string.h>

NpucCompileOptions *npuc_compile_options_create(void) {
  Arena arena = {0};
  NpucCompileOptions *options = ARENA_NEW(&arena, NpucCompileOptions, 1);
  options->arena = arena;
  return options;
}

void npuc_compile_options_free(NpucCompileOptions *options) {
  if (!options)
    return;
  Arena arena = options->arena;
  arena_free(&arena);
}

NpucCompileOptions options_copy(Arena *arena, const NpucCompileOptions *options) {
  NpucCompileOptions copy = *options;
  copy.arena = (Arena){0};
  copy.target = options->target ? arena_printf(arena, "%s", options->target) : NULL;
  copy.name = options->name ? arena_printf(arena, "%s", options->name) : NULL;
  copy.report = options->report ? arena_printf(arena, "%s", options->report) : NULL;
  copy.tuning = options->tuning ? arena_printf(arena, "%s", options->tuning) : NULL;
  copy.precision = options->precision ? arena_printf(arena, "%s", options->precision) : NULL;
  OptionValues *lists[] = {&copy.settings,       &copy.dims,    &copy.input_shapes,
                           &copy.constants,      &copy.outputs, &copy.intrinsic_files,
                           &copy.linked_files,   &copy.plugins, &copy.placements,
                           &copy.disabled_passes};
  for (int i = 0; i < COUNT_OF(lists); i++) {
    OptionValues original = *lists[i];
    *lists[i] = (OptionValues){0};
    for (int k = 0; k < original.count; k++)
      VEC_PUSH(arena, lists[i], arena_printf(arena, "%s", original.items[k]));
  }
  return copy;
}

static const char *keep(NpucCompileOptions *options, const char *text) {
  return arena_string(&options->arena, text, strlen(text));
}

static void add(NpucCompileOptions *options, OptionValues *values, const char *text) {
  VEC_PUSH(&options->arena, values, keep(options, text));
}

void npuc_compile_options_set_warning_handler(NpucCompileOptions *options,
                                              NpucWarningHandler handler, void *user_data) {
  options->warn = handler;
  options->warn_data = user_data;
}

void npuc_compile_options_set_emit(NpucCompileOptions *options, NpucEmit emit) {
  options->emit = emit;
}

void npuc_compile_options_set_target(NpucCompileOptions *options, const char *target) {
  options->target = target ? keep(options, target) : NULL;
}

void npuc_compile_options_set_name(NpucCompileOptions *options, const char *name) {
  options->name = name ? keep(options, name) : NULL;
}

void npuc_compile_options_set_report(NpucCompileOptions *options, const char *path) {
  options->report = path ? keep(options, path) : NULL;
}

void npuc_compile_options_set_tuning(NpucCompileOptions *options, const char *path) {
  options->tuning = path ? keep(options, path) : NULL;
}

void npuc_compile_options_add_target_setting(NpucCompileOptions *options, const char *setting) {
  add(options, &options->settings, setting);
}

void npuc_compile_options_add_dim(NpucCompileOptions *options, const char *dim) {
  add(options, &options->dims, dim);
}

void npuc_compile_options_add_input_shape(NpucCompileOptions *options, const char *shape) {
  add(options, &options->input_shapes, shape);
}

void npuc_compile_options_add_const(NpucCompileOptions *options, const char *constant) {
  add(options, &options->constants, constant);
}

void npuc_compile_options_add_output(NpucCompileOptions *options, const char *name) {
  add(options, &options->outputs, name);
}

void npuc_compile_options_add_disabled_pass(NpucCompileOptions *options, const char *name) {
  add(options, &options->disabled_passes, name);
}

void npuc_compile_options_add_placement(NpucCompileOptions *options, const char *placement) {
  add(options, &options->placements, placement);
}

void npuc_compile_options_set_precision(NpucCompileOptions *options, const char *precision) {
  options->precision = precision ? keep(options, precision) : NULL;
}

void npuc_compile_options_set_strict_math(NpucCompileOptions *options, bool strict_math) {
  options->strict_math = strict_math;
}

void npuc_compile_options_set_no_fallback(NpucCompileOptions *options, bool no_fallback) {
  options->no_fallback = no_fallback;
}

void npuc_compile_options_set_virtual_threads(NpucCompileOptions *options, int count) {
  options->virtual_threads = count;
}

void npuc_compile_options_add_plugin(NpucCompileOptions *options, const char *path) {
  add(options, &options->plugins, path);
}

void npuc_compile_options_add_intrinsics(NpucCompileOptions *options, const char *path) {
  add(options, &options->intrinsic_files, path);
}

void npuc_compile_options_add_link(NpucCompileOptions *options, const char *path) {
  add(options, &options->linked_files, path);
}
