// A plugin's primitives: rows like the built-in ones, whose changes are checked and can be undone.
#include "plugin/registry.h"

#include "ir/capture.h"
#include "ir/function.h"
#include "plugin/step.h"
#include "schedule/checkpoint.h"

#include <string.h>

void npuc_schedule_add_result(NpucSchedule *schedule, const char *handle) {
  Arena *arena = schedule->state->builder.arena;
  VEC_PUSH(arena, &schedule->results, arena_printf(arena, "%s", handle ? handle : ""));
}

static void take_name(Arena *arena, Map *names, const char *name) {
  if (!map_get_string(names, name))
    unique_name(arena, names, name);
}

// The plugin may have rewritten the body, so all that primitives rely on is established again.
static bool accept_body(Schedule *schedule) {
  Arena *arena = schedule->builder.arena;
  const char *problem = op_problem(arena, schedule->kernel);
  if (problem)
    return refuse(schedule, "left invalid IR: %s", problem);
  OpList loops = op_collect(arena, schedule->kernel, "loop.for");
  Map seen = {0};
  for (int i = 0; i < loops.count; i++) {
    const char *name = loop_name(loops.items[i]);
    if (map_get_string(&seen, name))
      return refuse(schedule, "left two loops called '%s'", name);
    take_name(arena, &seen, name);
    take_name(arena, &schedule->loop_names, name);
  }
  Schedule reopened;
  if (!schedule_open(&reopened, &schedule->builder, schedule->kernel))
    return refuse(schedule, "left a kernel that cannot be scheduled: %s", reopened.refusal);
  OpList stages = stages_within(arena, schedule->kernel);
  for (int i = 0; i < stages.count; i++)
    take_name(arena, &schedule->stage_names, stage_name(stages.items[i]));
  return true;
}

static bool accept_results(Schedule *schedule, const StepDef *def, NameList results) {
  if (results.count && !def->op.results)
    return refuse(schedule, "gave a result, but is defined to have no outputs");
  bool are_loops = def->result_kind == HANDLE_LOOP;
  for (int i = 0; i < results.count; i++)
    if (!(are_loops ? schedule_find_loop : schedule_find_stage)(schedule, results.items[i]).ptr)
      return refuse(schedule, "gave '%s' as a result, which is no %s of the kernel",
                    results.items[i], are_loops ? "loop" : "stage");
  return true;
}

static bool apply(Schedule *schedule, OpList targets, Step *step) {
  (void)targets;
  Arena *arena = schedule->builder.arena;
  const PluginPrimitive *primitive = (const PluginPrimitive *)step->primitive;
  Checkpoint checkpoint = checkpoint_take(schedule);
  NpucSchedule view = {.state = schedule};
  NpucError *error = primitive->apply(
      &view, step_publish(arena, &primitive->row, step, step->wanted_names), primitive->data);
  bool applied =
      error ? refuse(schedule, "%s", take_message(arena, error))
            : accept_body(schedule) && accept_results(schedule, &primitive->row.step, view.results);
  if (applied)
    step->results = view.results;
  else
    checkpoint_restore(schedule, &checkpoint);
  checkpoint_free(&checkpoint);
  return applied;
}

static bool are_handle_letters(const char *inputs) {
  size_t letters = strspn(inputs, "sl");
  return !inputs[letters] || (letters && strcmp(inputs + letters, "+") == 0);
}

// The syntax gives some attributes a place of their own, in this order, and requires them there.
static NpucError *arrange_attributes(NpucRegistry *registry, const char *name,
                                     AttributeDefList given, AttributeDefList *arranged) {
  static const AttributeDef placed[] = {{.name = "numbers", .kind = ATTRIBUTE_INTS},
                                        {.name = "text", .kind = ATTRIBUTE_STRING},
                                        {.name = "map", .kind = ATTRIBUTE_MAP}};
  Map taken = {0};
  for (int k = 0; k < COUNT_OF(placed); k++)
    for (int i = 0; i < given.count; i++) {
      AttributeDef attribute = given.items[i];
      if (strcmp(attribute.name, placed[k].name) != 0)
        continue;
      bool is_numbers = placed[k].kind == ATTRIBUTE_INTS;
      bool fits = attribute.kind == placed[k].kind ||
                  (placed[k].kind == ATTRIBUTE_STRING && attribute.kind == ATTRIBUTE_SYMBOL);
      if (!fits || (attribute.optional && !is_numbers))
        return registry_refuse(registry, "primitive '%s': attribute '%s' must be %s%s", name,
                               attribute.name, attribute_kind_description(placed[k].kind),
                               is_numbers ? "" : ", and cannot be optional");
      // A number may be an SSA value, which verify_step allows for.
      attribute.kind = is_numbers ? ATTRIBUTE_ANY : attribute.kind;
      VEC_PUSH(&registry->arena, arranged, attribute);
      take_name(&registry->arena, &taken, attribute.name);
    }
  for (int i = 0; i < given.count; i++) {
    if (strcmp(given.items[i].name, "names") == 0)
      return registry_refuse(registry, "primitive '%s': the attribute 'names' is reserved", name);
    if (!map_get_string(&taken, given.items[i].name))
      VEC_PUSH(&registry->arena, arranged, given.items[i]);
  }
  return NULL;
}

NpucError *npuc_register_primitive(NpucRegistry *registry,
                                   const NpucPrimitiveDefinition *definition) {
  const char *name = definition->name, *inputs = definition->inputs ? definition->inputs : "";
  NpucError *error = registry_check_name(registry, "primitive", name, "_");
  if (error)
    return error;
  if (!definition->apply)
    return registry_refuse(registry, "primitive '%s' has no 'apply' function", name);
  if (!are_handle_letters(inputs))
    return registry_refuse(registry,
                           "primitive '%s': its inputs are '%s', but must be the letters 's' and "
                           "'l', and perhaps a final '+'",
                           name, inputs);
  if ((unsigned)definition->outputs > NPUC_HANDLE_LOOP)
    return registry_refuse(registry, "primitive '%s': its outputs are no NpucHandleKind", name);
  AttributeDefList given = {0}, attributes = {0};
  error = registry_copy_attributes(registry, name, definition->attributes, &given);
  if (!error)
    error = arrange_attributes(registry, name, given, &attributes);
  if (error)
    return error;
  if (definition->outputs)
    VEC_PUSH(&registry->arena, &attributes, (AttributeDef)STEP_NAMES);
  VEC_PUSH(&registry->arena, &attributes, (AttributeDef){0});
  OpDef op = {.name = arena_printf(&registry->arena, "schedule.%s", name),
              .summary = registry_keep(registry, definition->summary),
              .operands = "operands...",
              .results = definition->outputs ? "results..." : NULL,
              .attributes = attributes.items,
              .name_result = step_result_name};
  StepDef step = {op, registry_keep(registry, inputs),
                  definition->outputs == NPUC_HANDLE_STAGE ? HANDLE_STAGE : HANDLE_LOOP};
  VEC_PUSH(&registry->arena, &registry->primitives,
           (PluginPrimitive){{step, apply}, definition->apply, definition->data});
  return NULL;
}
