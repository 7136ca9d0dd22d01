// Applying public steps to a kernel, and looking at it.
#include "plugin/step.h"

#include "ir/function.h"
#include "npuc/plugin.h"
#include "support/spelling.h"

#include <string.h>

// A script can only name what an earlier step has given. A stage is looked up on the way.
static bool require_handles(NpucSchedule *schedule, const Primitive *primitive, const Step *step) {
  Schedule *state = schedule->state;
  const Recorder *recorder = schedule->recorder;
  for (int i = 0; i < step->handles.count; i++) {
    const char *name = step->handles.items[i];
    bool is_loop = step_handle_kind(&primitive->step, i) == HANDLE_LOOP;
    if (!map_get_string(is_loop ? &state->loop_names : &state->stage_names, name))
      return refuse(state, "@%s has no %s '%s'", function_name(state->kernel),
                    is_loop ? "loop" : "stage", name);
    if (is_loop && recorder && !map_get_string(&recorder->loop_handles, name))
      return refuse(state, "no earlier step gave loop '%s'; apply 'loops' to a stage in it", name);
  }
  return true;
}

// Adds the lookups of stages that the recorder will put before the step.
static void trace_lookups(NpucSchedule *schedule, const Primitive *primitive, const Step *step) {
  Arena *arena = schedule->state->builder.arena;
  Map added = {0};
  for (int i = 0; i < step->handles.count; i++) {
    const char *name = step->handles.items[i];
    if (step_handle_kind(&primitive->step, i) == HANDLE_LOOP || map_get_string(&added, name) ||
        map_get_string(&schedule->recorder->stage_handles, name))
      continue;
    NpucStep *lookup = ARENA_NEW(arena, NpucStep, 1);
    lookup->kind = "stage";
    VEC_PUSH(arena, &lookup->outputs, name);
    VEC_PUSH(arena, &lookup->attributes,
             (StepAttribute){"text", NPUC_ATTRIBUTE_STRING, .text = name});
    map_put_string(arena, &added, name, lookup);
    VEC_PUSH(arena, &schedule->trace, lookup);
  }
}

const NpucStep *schedule_take_step(NpucSchedule *schedule, const Primitive *primitive, Step *step) {
  Arena *arena = schedule->state->builder.arena;
  if (!require_handles(schedule, primitive, step) ||
      !schedule_apply(schedule->state, primitive, step))
    return NULL;
  const NpucStep *applied = step_publish(arena, primitive, step, step->results);
  if (schedule->recorder) {
    trace_lookups(schedule, primitive, step);
    VEC_PUSH(arena, &schedule->trace, applied);
    recorder_append(schedule->recorder, &primitive->step, step);
  }
  return applied;
}

const char *npuc_schedule_primitive(const NpucSchedule *schedule, int position) {
  MlirContext context = schedule->state->builder.context;
  for (const OpTable *const *table = dialect_in(context, &schedule_dialect)->tables; *table;
       table++)
    for (int row = 0; row < (*table)->count; row++)
      if (row_is_primitive(op_table_row(*table, row)) && position-- == 0)
        return primitive_name((const Primitive *)op_table_row(*table, row));
  return NULL;
}

int npuc_schedule_primitive_count(const NpucSchedule *schedule) {
  int count = 0;
  while (npuc_schedule_primitive(schedule, count))
    count++;
  return count;
}

static NpucError *unknown_primitive(const NpucSchedule *schedule, const char *kind) {
  Suggestion suggestion = {.typed = kind};
  for (int i = 0; npuc_schedule_primitive(schedule, i); i++)
    suggestion_offer(&suggestion, npuc_schedule_primitive(schedule, i));
  if (suggestion.best)
    return error_new("there is no primitive '%s'; did you mean '%s'?", kind, suggestion.best);
  return error_new("there is no primitive '%s'; if it is a plugin's, load the plugin", kind);
}

static NpucError *add_point(NpucSchedule *schedule, const NpucStep *step,
                            const NpucStep **applied) {
  Arena *arena = schedule->state->builder.arena;
  const char *name = npuc_step_text(step, "text");
  int count;
  const int64_t *given = npuc_step_ints(step, "numbers", &count);
  if (!schedule->recorder)
    return error_new("schedule.sample: the schedule that a primitive is given has no trace");
  if (!name || !*name || strchr(name, ',') || !count || step->inputs.count ||
      step->attributes.count != 2)
    return error_new("schedule.sample: takes just a name without commas, and at least one value");
  if (map_get_string(&schedule->points, name))
    return error_new("schedule.sample: there is already a point '%s'", name);
  IntList values = {arena_copy(arena, given, (size_t)count, sizeof *given), count, count};
  map_put_string(arena, &schedule->points, name,
                 recorder_append_point(schedule->recorder, name, values, true).ptr);
  NpucStep *kept = ARENA_NEW(arena, NpucStep, 1);
  kept->kind = "sample";
  VEC_PUSH(arena, &kept->attributes,
           (StepAttribute){"numbers", NPUC_ATTRIBUTE_INTS, .integers = values});
  VEC_PUSH(arena, &kept->attributes,
           (StepAttribute){"text", NPUC_ATTRIBUTE_STRING, .text = arena_printf(arena, "%s", name)});
  VEC_PUSH(arena, &schedule->trace, kept);
  if (applied)
    *applied = kept;
  return NULL;
}

// For each of the step's numbers, the result of the point that it stands for, or null.
static bool find_points(NpucSchedule *schedule, const NpucStep *given, const Step *step,
                        ValueList *points) {
  Arena *arena = schedule->state->builder.arena;
  for (const char *at = npuc_step_text(given, NPUC_STEP_POINTS); at;) {
    const char *name = arena_string(arena, at, strcspn(at, ","));
    at = at[strlen(name)] ? at + strlen(name) + 1 : NULL;
    MlirOperation point = {map_get_string(&schedule->points, name)};
    if (points->count == step->numbers.count)
      return refuse(schedule->state, "names more points than it has numbers");
    if (*name && !point.ptr)
      return refuse(schedule->state, "no earlier step gave the point '%s'", name);
    if (*name &&
        attribute_ints(arena, step_numbers(point)).items[0] != step->numbers.items[points->count])
      return refuse(schedule->state, "the number for point '%s' must be its first value", name);
    VEC_PUSH(arena, points, *name ? op_result(point, 0) : NO_VALUE);
  }
  return true;
}

// Has the script's last step take its numbers from the points.
static void use_points(const Recorder *recorder, const Step *step, ValueList points) {
  const Builder *b = &recorder->script;
  MlirOperation last = mlirBlockGetFirstOperation(b->block);
  while (op_next(last).ptr)
    last = op_next(last);
  ValueList operands = op_operands(b->arena, last);
  MlirAttribute *numbers = ARENA_NEW(b->arena, MlirAttribute, step->numbers.count);
  for (int i = 0; i < step->numbers.count; i++) {
    bool is_open = i < points.count && points.items[i].ptr;
    numbers[i] =
        is_open ? mlirUnitAttrGet(b->context) : int_attribute(b->context, step->numbers.items[i]);
    if (is_open)
      VEC_PUSH(b->arena, &operands, points.items[i]);
  }
  mlirOperationSetOperands(last, operands.count, operands.items);
  op_set_attribute(last, "numbers", mlirArrayAttrGet(b->context, step->numbers.count, numbers));
  op_set_attribute(last, NPUC_STEP_POINTS, NO_ATTRIBUTE);
}

NpucError *npuc_schedule_apply(NpucSchedule *schedule, const NpucStep *step,
                               const NpucStep **applied) {
  if (applied)
    *applied = NULL;
  Schedule *state = schedule->state;
  if (strcmp(step->kind, "sample") == 0)
    return add_point(schedule, step, applied);
  const Primitive *primitive = primitive_find(&state->builder, step->kind);
  if (!primitive)
    return unknown_primitive(schedule, step->kind);
  Step converted = {0};
  ValueList points = {0};
  const NpucStep *result = step_convert(state, primitive, step, &converted) &&
                                   find_points(schedule, step, &converted, &points)
                               ? schedule_take_step(schedule, primitive, &converted)
                               : NULL;
  if (result && points.count && schedule->recorder)
    use_points(schedule->recorder, &converted, points);
  if (applied)
    *applied = result;
  return result ? NULL : error_new("%s: %s", primitive->step.op.name, state->refusal);
}

int npuc_schedule_stage_count(const NpucSchedule *schedule) {
  Arena arena = {0};
  int count = stages_within(&arena, schedule->state->kernel).count;
  arena_free(&arena);
  return count;
}

const char *npuc_schedule_stage(const NpucSchedule *schedule, int position) {
  Arena arena = {0};
  OpList stages = stages_within(&arena, schedule->state->kernel);
  const char *name =
      position >= 0 && position < stages.count ? stage_name(stages.items[position]) : NULL;
  arena_free(&arena);
  return name;
}

MlirOperation npuc_schedule_function(const NpucSchedule *schedule) {
  return schedule->state->kernel;
}

MlirOperation npuc_schedule_find_stage(const NpucSchedule *schedule, const char *name) {
  return name ? schedule_find_stage(schedule->state, name) : NO_OP;
}

MlirOperation npuc_schedule_find_loop(const NpucSchedule *schedule, const char *name) {
  return name ? schedule_find_loop(schedule->state, name) : NO_OP;
}

int64_t npuc_schedule_loop_extent(const NpucSchedule *schedule, const char *loop) {
  MlirOperation op = npuc_schedule_find_loop(schedule, loop);
  return op.ptr ? loop_extent(op) : -1;
}

const char *npuc_schedule_loop_kind(const NpucSchedule *schedule, const char *loop) {
  MlirOperation op = npuc_schedule_find_loop(schedule, loop);
  return op.ptr ? loop_kind_name(loop_kind(op)) : NULL;
}

bool npuc_schedule_loop_reduces(const NpucSchedule *schedule, const char *loop) {
  const Builder *b = &schedule->state->builder;
  MlirOperation op = npuc_schedule_find_loop(schedule, loop);
  OpList stages = op.ptr ? stages_within(b->arena, op) : (OpList){0};
  for (int i = 0; i < stages.count; i++)
    if (loop_role(b->indices, stages.items[i], op) == ROLE_REDUCED)
      return true;
  return false;
}
