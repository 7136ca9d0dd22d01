// A step as plain data, which belongs to no context.
#include "plugin/step.h"

#include <string.h>

static const char *keep(NpucStep *step, const char *text) {
  return arena_printf(&step->arena, "%s", text ? text : "");
}

NpucStep *npuc_step_create(const char *kind) {
  Arena arena = {0};
  NpucStep *step = ARENA_NEW(&arena, NpucStep, 1);
  step->arena = arena;
  step->kind = keep(step, kind);
  return step;
}

void npuc_step_free(NpucStep *step) {
  if (!step)
    return;
  Arena arena = step->arena;
  arena_free(&arena);
}

void npuc_step_add_input(NpucStep *step, const char *handle) {
  VEC_PUSH(&step->arena, &step->inputs, keep(step, handle));
}

void npuc_step_add_output(NpucStep *step, const char *name) {
  VEC_PUSH(&step->arena, &step->outputs, name && *name ? keep(step, name) : NULL);
}

static StepAttribute *find(const NpucStep *step, const char *name) {
  for (int i = 0; name && i < step->attributes.count; i++)
    if (strcmp(step->attributes.items[i].name, name) == 0)
      return &step->attributes.items[i];
  return NULL;
}

static void set(NpucStep *step, const char *name, StepAttribute value) {
  value.name = keep(step, name);
  StepAttribute *earlier = find(step, value.name);
  if (earlier)
    *earlier = value;
  else
    VEC_PUSH(&step->arena, &step->attributes, value);
}

void npuc_step_set_int(NpucStep *step, const char *name, int64_t value) {
  set(step, name, (StepAttribute){.kind = NPUC_ATTRIBUTE_INT, .integer = value});
}

void npuc_step_set_ints(NpucStep *step, const char *name, const int64_t *values, int count) {
  StepAttribute attribute = {.kind = NPUC_ATTRIBUTE_INTS};
  for (int i = 0; i < count; i++)
    VEC_PUSH(&step->arena, &attribute.integers, values[i]);
  set(step, name, attribute);
}

void npuc_step_set_float(NpucStep *step, const char *name, double value) {
  set(step, name, (StepAttribute){.kind = NPUC_ATTRIBUTE_FLOAT, .real = value});
}

void npuc_step_set_text(NpucStep *step, const char *name, const char *text) {
  set(step, name, (StepAttribute){.kind = NPUC_ATTRIBUTE_STRING, .text = keep(step, text)});
}

const char *npuc_step_kind(const NpucStep *step) { return step->kind; }

static const char *name_at(NameList names, int position) {
  return position >= 0 && position < names.count ? names.items[position] : NULL;
}

int npuc_step_input_count(const NpucStep *step) { return step->inputs.count; }

const char *npuc_step_input(const NpucStep *step, int position) {
  return name_at(step->inputs, position);
}

int npuc_step_output_count(const NpucStep *step) { return step->outputs.count; }

const char *npuc_step_output(const NpucStep *step, int position) {
  return name_at(step->outputs, position);
}

int npuc_step_attribute_count(const NpucStep *step) { return step->attributes.count; }

const char *npuc_step_attribute_name(const NpucStep *step, int position) {
  return position >= 0 && position < step->attributes.count ? step->attributes.items[position].name
                                                            : NULL;
}

NpucAttributeKind npuc_step_attribute_kind(const NpucStep *step, const char *name) {
  const StepAttribute *attribute = find(step, name);
  return attribute ? attribute->kind : NPUC_ATTRIBUTE_ABSENT;
}

int64_t npuc_step_int(const NpucStep *step, const char *name, int64_t absent) {
  const StepAttribute *attribute = find(step, name);
  return attribute &&
                 (attribute->kind == NPUC_ATTRIBUTE_INT || attribute->kind == NPUC_ATTRIBUTE_BOOL)
             ? attribute->integer
             : absent;
}

const int64_t *npuc_step_ints(const NpucStep *step, const char *name, int *count) {
  const StepAttribute *attribute = find(step, name);
  *count = attribute ? attribute->integers.count : 0;
  return attribute ? attribute->integers.items : NULL;
}

double npuc_step_float(const NpucStep *step, const char *name, double absent) {
  const StepAttribute *attribute = find(step, name);
  return attribute && attribute->kind == NPUC_ATTRIBUTE_FLOAT ? attribute->real : absent;
}

const char *npuc_step_text(const NpucStep *step, const char *name) {
  const StepAttribute *attribute = find(step, name);
  return attribute ? attribute->text : NULL;
}
