// --npuc-set-target records the target for the passes that follow.
//
//   module {...}   ->   module attributes {npuc.target = "x86-64-v3"} {...}
#include "passes/module_target.h"

#include "passes/passes.h"

#include <string.h>

static Target *load(MlirOperation module, const char *spec) {
  Target *target = NULL;
  NpucError *error = target_load(spec, NULL, 0, &target);
  if (error)
    ir_error(op_location(module), "%s", npuc_error_message(error));
  npuc_error_free(error);
  return target;
}

Target *module_target(MlirOperation module) {
  const char *spec = op_string(module, TARGET_ATTRIBUTE);
  return load(module, spec ? spec : "host");
}

bool module_is_for_gpu(MlirOperation module) {
  const char *spec = op_string(module, TARGET_ATTRIBUTE);
  Target *target = NULL;
  if (spec)
    npuc_error_free(target_load(spec, NULL, 0, &target));
  bool is_for_gpu = target && target->gpu;
  target_free(target);
  return is_for_gpu;
}

static bool is_described_by(Arena *arena, const char *json, const char *name) {
  Target *named = NULL;
  npuc_error_free(target_load(name, NULL, 0, &named));
  bool same = named && strcmp(json, target_json(arena, named, TARGET_JSON_COMPACT)) == 0;
  target_free(named);
  return same;
}

void module_set_target(MlirOperation module, const Target *target) {
  Arena arena = {0};
  const char *spec = target_json(&arena, target, TARGET_JSON_COMPACT);
  if (is_described_by(&arena, spec, target->name))
    spec = target->name;
  else if (is_described_by(&arena, spec, "host"))
    spec = "host";
  op_set_attribute(module, TARGET_ATTRIBUTE, string_attribute(op_context(module), spec));
  arena_free(&arena);
}

static bool run(PassRun *run) {
  const char *spec = pass_option(run, "target");
  if (!*spec && !op_attribute(run->module, TARGET_ATTRIBUTE).ptr)
    spec = pass_option(run, "default");
  Target *target = *spec ? load(run->module, spec) : module_target(run->module);
  if (!target)
    return false;
  module_set_target(run->module, target);
  target_free(target);
  return true;
}

const PassDef set_target_pass = {
    .name = "npuc-set-target",
    .summary = "Records in the module the target that later passes compile for.",
    PASS_OPTIONS(
        {"target", "A built-in name or a JSON file; otherwise the module's own target.", NULL},
        {"default", "For a module that has none.", "host"}),
    .run = run,
};
