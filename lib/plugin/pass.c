// A plugin's passes.
#include "plugin/registry.h"

#include <string.h>

struct NpucPassRun {
  const PassRun *run;
};

MlirOperation npuc_pass_module(const NpucPassRun *run) { return run->run->module; }

const char *npuc_pass_option(const NpucPassRun *run, const char *name) {
  for (const BridgeOption *option = run->run->def->options; option->name; option++)
    if (strcmp(option->name, name) == 0)
      return pass_option(run->run, name);
  return NULL;
}

static bool run_pass(PassRun *run) {
  const NpucPassDefinition *source = &((const PluginPass *)run->def)->source;
  NpucError *error = source->run(&(NpucPassRun){run}, source->data);
  return !error || ir_error(op_location(run->module), "%s: %s", run->def->name,
                            take_message(run->arena, error));
}

static bool is_taken(const NpucRegistry *registry, const char *name) {
  for (int i = 0; i < registry->passes.count; i++)
    if (strcmp(registry->passes.items[i]->def.name, name) == 0)
      return true;
  for (const PipelineDef *pipeline = npuc_pipelines; pipeline->name; pipeline++)
    if (strcmp(pipeline->name, name) == 0)
      return true;
  return strcmp(name, "plugin") == 0 || bridge_pass_name_is_taken(name);
}

static NpucError *copy_options(NpucRegistry *registry, const NpucPassDefinition *definition,
                               PassDef *def) {
  VEC(BridgeOption) options = {0};
  for (const NpucPassOption *option = definition->options; option && option->name; option++) {
    NpucError *error = registry_check_name(registry, "option", option->name, "-_");
    if (error)
      return error;
    for (int i = 0; i < options.count; i++)
      if (strcmp(options.items[i].name, option->name) == 0)
        return registry_refuse(registry, "pass '%s' has two options called '%s'", definition->name,
                               option->name);
    VEC_PUSH(&registry->arena, &options,
             (BridgeOption){registry_keep(registry, option->name),
                            registry_keep(registry, option->summary ? option->summary : ""),
                            registry_keep(registry, option->default_value)});
  }
  VEC_PUSH(&registry->arena, &options, (BridgeOption){0});
  def->options = options.items;
  return NULL;
}

NpucError *npuc_register_pass(NpucRegistry *registry, const NpucPassDefinition *definition) {
  NpucError *error = registry_check_name(registry, "pass", definition->name, "-_");
  if (error)
    return error;
  if (is_taken(registry, definition->name))
    return registry_refuse(registry, "there is already a pass or an option called '%s'",
                           definition->name);
  if (!definition->run)
    return registry_refuse(registry, "pass '%s' has no 'run' function", definition->name);
  PluginPass *pass = ARENA_NEW(&registry->arena, PluginPass, 1);
  *pass = (PluginPass){
      {.name = registry_keep(registry, definition->name),
       .summary = registry_keep(registry, definition->summary ? definition->summary : ""),
       .run = run_pass},
      {.after = registry_keep(registry, definition->after),
       .run = definition->run,
       .data = definition->data}};
  error = copy_options(registry, definition, &pass->def);
  if (!error)
    VEC_PUSH(&registry->arena, &registry->passes, pass);
  return error;
}
