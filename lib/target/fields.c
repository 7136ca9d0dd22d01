#include "target/fields.h"

#include "support/json_number.h"
#include "support/parse.h"
#include "support/text.h"
#include "target/identity.h"
#include "target/keys.h"
#include "target/layouts.h"
#include "target/values.h"

#include <string.h>

static const char *const isa_names[] = {[ISA_NPU] = "npu", [ISA_VTA] = "vta"};

static uint64_t bit_of(const Target *target, const Field *field) {
  return UINT64_C(1) << (field - fields_of(target).items);
}

static bool is_text(const json_t *value, const char *text) {
  return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

NpucError *target_set_kind(Target *target, const json_t *kind) {
  if (target->kind)
    return !kind || is_text(kind, target->kind)
               ? NULL
               : wrong_value(error_new("must stay \"%s\"", target->kind), kind);
  if (kind && !is_text(kind, "cpu") && !is_text(kind, "gpu") && !is_text(kind, "npu"))
    return wrong_value(error_new("must be \"cpu\", \"gpu\" or \"npu\""), kind);
  target->npu = is_text(kind, "npu") ? ARENA_NEW(&target->arena, Machine, 1) : NULL;
  target->gpu = is_text(kind, "gpu") ? ARENA_NEW(&target->arena, Gpu, 1) : NULL;
  target->kind = target->npu ? "npu" : target->gpu ? "gpu" : "cpu";
  return NULL;
}

static NpucError *read_isa(const json_t *value, Isa *isa) {
  for (int i = 0; i < COUNT_OF(isa_names); i++)
    if (is_text(value, isa_names[i])) {
      *isa = (Isa)i;
      return NULL;
    }
  return wrong_value(error_new("must be \"npu\" or \"vta\""), value);
}

static NpucError *read_language(const json_t *value, GpuLanguage *language) {
  for (int i = 0; i < GPU_LANGUAGE_COUNT; i++)
    if (is_text(value, gpu_language_name((GpuLanguage)i))) {
      *language = (GpuLanguage)i;
      return NULL;
    }
  return wrong_value(error_new("must be \"opencl\", \"cuda\" or \"metal\""), value);
}

static NpucError *read_vector_ops(Arena *arena, const json_t *list, unsigned *ops) {
  if (!json_is_array(list))
    return wrong_value(error_new("must be a list of names"), list);
  *ops = 0;
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *name = json_array_get(list, i);
    VectorOp op = json_is_string(name) ? vector_op_named(json_string_value(name)) : VECTOR_OP_COUNT;
    if (op == VECTOR_OP_COUNT) {
      Text names = {.arena = arena};
      for (int known = 0; known < VECTOR_OP_COUNT; known++)
        text_printf(&names, "%s%s", known ? ", " : "", vector_op_name((VectorOp)known));
      return wrong_value(error_new("each must be one of %s", text_string(&names)), name);
    }
    *ops |= 1U << op;
  }
  return NULL;
}

static NpucError *read_number(const Field *field, const json_t *value, int64_t *number) {
  int64_t read;
  if (!json_whole_number(value, &read) || !field_takes(field, read))
    return wrong_value(field_range_rule(field), value);
  *number = read;
  return NULL;
}

static NpucError *set_field(Target *target, const Field *field, json_t *value) {
  void *member = field_member(target, field);
  target->given_keys |= bit_of(target, field);
  switch (field->type) {
  case FIELD_STRING: {
    const char *string = string_from_json(&target->arena, value);
    *(const char **)member = string;
    if (!string)
      return wrong_value(error_new("must be a string of UTF-8 text"), value);
    return field->check ? field->check(string) : NULL;
  }
  case FIELD_ISA:
    return read_isa(value, member);
  case FIELD_LANGUAGE:
    return read_language(value, member);
  case FIELD_VECTOR_OPS:
    return read_vector_ops(&target->arena, value, member);
  case FIELD_KIND:
    return target_set_kind(target, value);
  case FIELD_HOST:
    return NULL;
  case FIELD_LAYOUTS:
    return target_set_layouts(target, value);
  default:
    return read_number(field, value, member);
  }
}

static NpucError *apply_group(Target *target, const char *prefix, json_t *group) {
  const char *name;
  json_t *value;
  json_object_foreach(group, name, value) {
    const char *key = arena_printf(&target->arena, "%s%s", prefix, name);
    const Field *field = field_named(target, key);
    NpucError *error = NULL;
    if (field)
      error = error_wrap(set_field(target, field, value), "%s", key);
    else if (key_is_group(target, key) && json_is_object(value))
      error = apply_group(target, arena_printf(&target->arena, "%s.", key), value);
    else if (key_is_group(target, key))
      error = wrong_value(error_new("%s: must be an object", key), value);
    else if (strcmp(key, "extends") != 0)
      error = unknown_key_error(target, key);
    if (error)
      return error;
  }
  return NULL;
}

NpucError *target_apply_json(Target *target, json_t *description) {
  return apply_group(target, "", description);
}

// A list of names needs no brackets and no quotes.
static json_t *setting_json(const Field *field, const char *text) {
  if (field->type == FIELD_STRING || field->type == FIELD_ISA || field->type == FIELD_LANGUAGE ||
      field->type == FIELD_KIND)
    return json_string(text);
  if (field->type != FIELD_VECTOR_OPS || *text == '[')
    return json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
  json_t *names = json_array();
  const char *name;
  size_t length;
  while (parse_list_item(&text, &name, &length))
    json_array_append_new(names, json_stringn_nocheck(name, length));
  return names;
}

NpucError *target_apply_setting(Target *target, const char *setting) {
  const char *equals = strchr(setting, '=');
  if (!equals)
    return error_new("expected KEY=VALUE, such as %s", target->npu   ? "matrix.size=32"
                                                       : target->gpu ? "threads.per_block=512"
                                                                     : "vector.bytes=32");
  const char *key = arena_string(&target->arena, setting, (size_t)(equals - setting));
  const Field *field = field_named(target, key);
  if (!field)
    return unknown_key_error(target, key);
  json_t *value = setting_json(field, equals + 1);
  NpucError *error = set_field(target, field, value);
  json_decref(value);
  return error;
}

NpucError *target_check_complete(const Target *target) {
  Arena arena = {0};
  Text missing = {.arena = &arena};
  Fields fields = fields_of(target);
  for (int i = 0; i < fields.count; i++) {
    const Field *field = &fields.items[i];
    bool is_optional = field->type == FIELD_LAYOUTS || field->type == FIELD_HOST;
    if (!is_optional && !(target->given_keys & bit_of(target, field)))
      text_printf(&missing, "%s%s", missing.length ? ", " : "", field->key);
  }
  NpucError *error = NULL;
  if (missing.length)
    error = error_new("the description lacks %s; give them, or start from a built-in target with "
                      "\"extends\"",
                      text_string(&missing));
  arena_free(&arena);
  return error;
}

static json_t *vector_ops_json(unsigned ops) {
  json_t *names = json_array();
  for (int op = 0; op < VECTOR_OP_COUNT; op++)
    if (ops & (1U << op))
      json_array_append_new(names, json_string(vector_op_name((VectorOp)op)));
  return names;
}

static json_t *description_json(Arena *arena, const Target *target);

// NULL leaves the key out.
static json_t *field_json(Arena *arena, const Target *target, const Field *field) {
  const void *member = field_member(target, field);
  switch (field->type) {
  case FIELD_STRING:
  case FIELD_KIND:
    return json_string(*(const char *const *)member);
  case FIELD_ISA:
    return json_string(isa_names[*(const Isa *)member]);
  case FIELD_LANGUAGE:
    return json_string(gpu_language_name(*(const GpuLanguage *)member));
  case FIELD_VECTOR_OPS:
    return vector_ops_json(*(const unsigned *)member);
  case FIELD_HOST:
    return target->host ? description_json(arena, target->host) : NULL;
  case FIELD_LAYOUTS:
    return target->npu && !target->host ? NULL : target_layouts_json(target);
  default:
    return json_integer(*(const int64_t *)member);
  }
}

// Jansson keeps the order of insertion.
static json_t *description_json(Arena *arena, const Target *target) {
  json_t *description = json_object();
  Fields fields = fields_of(target);
  for (int i = 0; i < fields.count; i++) {
    json_t *group = description;
    const char *key = fields.items[i].key;
    for (const char *dot = strchr(key, '.'); dot; key = dot + 1, dot = strchr(key, '.')) {
      const char *name = arena_string(arena, key, (size_t)(dot - key));
      if (!json_object_get(group, name))
        json_object_set_new(group, name, json_object());
      group = json_object_get(group, name);
    }
    json_t *value = field_json(arena, target, &fields.items[i]);
    if (value)
      json_object_set_new(group, key, value);
  }
  return description;
}

static int append_to_text(const char *bytes, size_t length, void *text) {
  text_append(text, bytes, length);
  return 0;
}

const char *target_json(Arena *arena, const Target *target, TargetJsonStyle style) {
  json_t *description = description_json(arena, target);
  Text text = {.arena = arena};
  json_dump_callback(description, append_to_text, &text,
                     style == TARGET_JSON_PRETTY ? JSON_INDENT(2) : JSON_COMPACT);
  json_decref(description);
  return text_string(&text);
}

const char *target_identity(Arena *arena, const Target *target) {
  Text text = {.arena = arena};
  Fields fields = fields_of(target);
  for (const Field *field = fields.items; field < fields.items + fields.count; field++) {
    if (field->is_advice)
      continue;
    json_t *value = field_json(arena, target, field);
    text_printf(&text, "%s=", field->key);
    json_dump_callback(value, append_to_text, &text, JSON_COMPACT | JSON_ENCODE_ANY);
    text_printf(&text, "\n");
    json_decref(value);
  }
  return text_string(&text);
}

const char *machine_json(Arena *arena, const Machine *machine) {
  Target target = {
      .version = TARGET_VERSION, .name = isa_names[machine->isa], .kind = "npu", .npu = machine};
  return target_json(arena, &target, TARGET_JSON_COMPACT);
}
