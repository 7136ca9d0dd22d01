#include "target/fields.h"

#include "support/cpu.h"
#include "support/parse.h"
#include "support/spelling.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum { FIELD_STRING, FIELD_INTEGER, FIELD_POWER_OF_TWO, FIELD_LAYOUTS } FieldType;

typedef struct {
  const char *key;
  size_t offset;
  FieldType type;
  int64_t minimum, maximum; // the minimum is positive, so that 0 means "not given"
  NpucError *(*check)(const char *value);
} Field;

static NpucError *check_not_empty(const char *value) {
  return *value ? NULL : error_new("must not be empty");
}

static NpucError *check_kind(const char *value) {
  return strcmp(value, "cpu") == 0 ? NULL : error_new("must be \"cpu\", not \"%s\"", value);
}

static NpucError *check_llvm_features(const char *value) {
  const char *name;
  size_t length;
  while (parse_list_item(&value, &name, &length))
    if (length < 2 || (name[0] != '+' && name[0] != '-'))
      return error_new("'%.*s' must be a feature's name after + or -", (int)length, name);
  return NULL;
}

static NpucError *check_required_features(const char *value) {
  const char *name;
  size_t length;
  while (parse_list_item(&value, &name, &length))
    if (!cpu_feature_is_known(name, length))
      return error_new("the runtime cannot detect a feature named '%.*s'", (int)length, name);
  return NULL;
}

#define MEMBER(path) .key = #path, .offset = offsetof(Target, path)

static const Field fields[] = {
    {MEMBER(version), .type = FIELD_INTEGER, .minimum = 1, .maximum = TARGET_VERSION},
    {MEMBER(name), .check = check_not_empty},
    {MEMBER(kind), .check = check_kind},
    {MEMBER(llvm.triple), .check = check_not_empty},
    {MEMBER(llvm.cpu), .check = check_not_empty},
    {MEMBER(llvm.tune), .check = check_not_empty},
    {MEMBER(llvm.features), .check = check_llvm_features},
    {MEMBER(required_features), .check = check_required_features},
    {MEMBER(vector.bytes), .type = FIELD_POWER_OF_TWO, .minimum = 8, .maximum = 256},
    {MEMBER(vector.registers), .type = FIELD_INTEGER, .minimum = 4, .maximum = 256},
    {MEMBER(vector.fma_units), .type = FIELD_INTEGER, .minimum = 1, .maximum = 16},
    {MEMBER(vector.fma_latency), .type = FIELD_INTEGER, .minimum = 1, .maximum = 64},
    {MEMBER(vector.loads_per_cycle), .type = FIELD_INTEGER, .minimum = 1, .maximum = 16},
    {MEMBER(cache.line_bytes), .type = FIELD_POWER_OF_TWO, .minimum = 16, .maximum = 1024},
    {MEMBER(cache.l1_bytes), .type = FIELD_INTEGER, .minimum = 1024, .maximum = 1 << 30},
    {MEMBER(cache.l2_bytes), .type = FIELD_INTEGER, .minimum = 1024, .maximum = 1 << 30},
    {MEMBER(layouts), .type = FIELD_LAYOUTS},
};

static const char *string_of(const Target *target, const Field *field) {
  return *(const char *const *)((const char *)target + field->offset);
}

static int64_t integer_of(const Target *target, const Field *field) {
  return *(const int64_t *)((const char *)target + field->offset);
}

static const Field *find_field(const char *key) {
  for (int i = 0; i < COUNT_OF(fields); i++)
    if (strcmp(fields[i].key, key) == 0)
      return &fields[i];
  return NULL;
}

static bool is_group(const char *key) {
  size_t length = strlen(key);
  for (int i = 0; i < COUNT_OF(fields); i++)
    if (strncmp(fields[i].key, key, length) == 0 && fields[i].key[length] == '.')
      return true;
  return false;
}

static NpucError *unknown_key(Arena *arena, const char *key) {
  Suggestion suggestion = {.typed = key};
  Text keys = {.arena = arena};
  for (int i = 0; i < COUNT_OF(fields); i++) {
    suggestion_offer(&suggestion, fields[i].key);
    text_printf(&keys, "%s%s", i ? ", " : "", fields[i].key);
  }
  if (suggestion.best)
    return error_new("unknown key '%s'; did you mean '%s'?", key, suggestion.best);
  return error_new("unknown key '%s'; the keys are %s", key, text_string(&keys));
}

bool whole_number(const json_t *value, int64_t *number) {
  double real = json_real_value(value);
  *number = real > -0x1p63 && real < 0x1p63 && json_is_real(value) ? (int64_t)real
                                                                   : json_integer_value(value);
  return json_is_integer(value) || (json_is_real(value) && (double)*number == real);
}

NpucError *wrong_value(NpucError *rule, const json_t *value) {
  char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) : NULL;
  if (!text)
    return rule;
  NpucError *error = error_new("%s, not %s", npuc_error_message(rule), text);
  npuc_error_free(rule);
  free(text);
  return error;
}

// NULL unless the value is a string.
static const char *copy_string(Arena *arena, const json_t *value) {
  return json_is_string(value)
             ? arena_string(arena, json_string_value(value), json_string_length(value))
             : NULL;
}

static NpucError *read_if_constant(Arena *arena, json_t *list, TargetLayout *layout) {
  layout->if_constant_count = (int)json_array_size(list);
  int *positions = ARENA_NEW(arena, int, layout->if_constant_count);
  layout->if_constant = positions;
  bool valid = !list || json_is_null(list) || json_is_array(list);
  for (int i = 0; valid && i < layout->if_constant_count; i++) {
    int64_t position;
    valid = whole_number(json_array_get(list, (size_t)i), &position) && position >= 0 &&
            position < layout->operand_count;
    positions[i] = valid ? (int)position : 0;
  }
  return valid
             ? NULL
             : wrong_value(error_new("\"if_constant\" must be a list of positions in \"operands\""),
                           list);
}

static NpucError *read_layout(Arena *arena, json_t *row, TargetLayout *layout) {
  const char *key;
  json_t *value;
  json_object_foreach(row, key, value) {
    if (strcmp(key, "op") != 0 && strcmp(key, "operands") != 0 && strcmp(key, "result") != 0 &&
        strcmp(key, "if_constant") != 0)
      return error_new("unknown key '%s'; the keys are op, operands, result, if_constant", key);
  }
  layout->op = copy_string(arena, json_object_get(row, "op"));
  if (!layout->op || !*layout->op)
    return wrong_value(error_new("must be an object whose \"op\" names an operator"), row);

  json_t *result = json_object_get(row, "result");
  layout->result = copy_string(arena, result);
  if (result && !json_is_null(result) && !layout->result)
    return wrong_value(error_new("\"result\" must be a string or null"), result);

  json_t *operands = json_object_get(row, "operands");
  if (operands && !json_is_null(operands) && !json_is_array(operands))
    return wrong_value(error_new("\"operands\" must be a list"), operands);
  layout->operand_count = (int)json_array_size(operands);
  const char **maps = ARENA_NEW(arena, const char *, layout->operand_count);
  layout->operands = maps;
  for (int i = 0; i < layout->operand_count; i++) {
    json_t *operand = json_array_get(operands, (size_t)i);
    maps[i] = copy_string(arena, operand);
    if (!maps[i] && !json_is_null(operand))
      return wrong_value(error_new("operand %d must be a string or null", i), operand);
  }
  return read_if_constant(arena, json_object_get(row, "if_constant"), layout);
}

static NpucError *set_layouts(Target *target, json_t *rows) {
  if (!json_is_array(rows))
    return wrong_value(error_new("must be a list"), rows);
  target->layout_count = (int)json_array_size(rows);
  TargetLayout *layouts = ARENA_NEW(&target->arena, TargetLayout, target->layout_count);
  target->layouts = layouts;
  for (int i = 0; i < target->layout_count; i++) {
    NpucError *error = read_layout(&target->arena, json_array_get(rows, (size_t)i), &layouts[i]);
    if (error)
      return error_wrap(error, "row %d", i);
  }
  return NULL;
}

static NpucError *set_field(Target *target, const Field *field, json_t *value) {
  char *member = (char *)target + field->offset;
  if (field->type == FIELD_LAYOUTS)
    return set_layouts(target, value);
  if (field->type == FIELD_STRING) {
    const char *string = copy_string(&target->arena, value);
    *(const char **)member = string;
    return string ? field->check(string)
                  : wrong_value(error_new("must be a string of UTF-8 text"), value);
  }
  int64_t number;
  bool power_of_two = field->type == FIELD_POWER_OF_TWO;
  if (!whole_number(value, &number) || number < field->minimum || number > field->maximum ||
      (power_of_two && (number & (number - 1))))
    return wrong_value(error_new("must be %s from %" PRId64 " to %" PRId64,
                                 power_of_two ? "a power of two" : "an integer", field->minimum,
                                 field->maximum),
                       value);
  *(int64_t *)member = number;
  return NULL;
}

static NpucError *apply_group(Target *target, const char *prefix, json_t *group) {
  const char *name;
  json_t *value;
  json_object_foreach(group, name, value) {
    const char *key = arena_printf(&target->arena, "%s%s", prefix, name);
    const Field *field = find_field(key);
    NpucError *error = NULL;
    if (field)
      error = error_wrap(set_field(target, field, value), "%s", key);
    else if (is_group(key) && json_is_object(value))
      error = apply_group(target, arena_printf(&target->arena, "%s.", key), value);
    else if (is_group(key))
      error = wrong_value(error_new("%s: must be an object", key), value);
    else if (strcmp(key, "extends") != 0)
      error = unknown_key(&target->arena, key);
    if (error)
      return error;
  }
  return NULL;
}

NpucError *target_apply_json(Target *target, json_t *description) {
  return apply_group(target, "", description);
}

NpucError *target_apply_setting(Target *target, const char *setting) {
  const char *equals = strchr(setting, '=');
  if (!equals)
    return error_new("expected KEY=VALUE, such as vector.bytes=32");
  const char *key = arena_string(&target->arena, setting, (size_t)(equals - setting));
  const Field *field = find_field(key);
  if (!field)
    return unknown_key(&target->arena, key);
  json_t *value = field->type == FIELD_STRING
                      ? json_string(equals + 1)
                      : json_loads(equals + 1, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
  NpucError *error = set_field(target, field, value);
  json_decref(value);
  return error;
}

NpucError *target_check_complete(const Target *target) {
  Arena arena = {0};
  Text missing = {.arena = &arena};
  for (int i = 0; i < COUNT_OF(fields); i++) {
    const Field *field = &fields[i];
    if (field->type == FIELD_LAYOUTS)
      continue;
    if (field->type == FIELD_STRING ? !string_of(target, field) : !integer_of(target, field))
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

static json_t *layouts_json(const Target *target) {
  json_t *rows = json_array();
  for (int i = 0; i < target->layout_count; i++) {
    const TargetLayout *layout = &target->layouts[i];
    json_t *operands = json_array();
    for (int j = 0; j < layout->operand_count; j++)
      json_array_append_new(operands, json_pack("s?", layout->operands[j]));
    json_t *positions = layout->if_constant_count ? json_array() : NULL;
    for (int j = 0; j < layout->if_constant_count; j++)
      json_array_append_new(positions, json_integer(layout->if_constant[j]));
    json_array_append_new(rows,
                          json_pack("{s:s, s:o, s:s?, s:o*}", "op", layout->op, "operands",
                                    operands, "result", layout->result, "if_constant", positions));
  }
  return rows;
}

static json_t *field_json(const Target *target, const Field *field) {
  if (field->type == FIELD_LAYOUTS)
    return layouts_json(target);
  return field->type == FIELD_STRING ? json_string(string_of(target, field))
                                     : json_integer(integer_of(target, field));
}

static int append_to_text(const char *bytes, size_t length, void *text) {
  text_append(text, bytes, length);
  return 0;
}

const char *target_json(Arena *arena, const Target *target, TargetJsonStyle style) {
  json_t *description = json_object();
  for (int i = 0; i < COUNT_OF(fields); i++) {
    json_t *group = description;
    const char *key = fields[i].key;
    for (const char *dot = strchr(key, '.'); dot; key = dot + 1, dot = strchr(key, '.')) {
      const char *name = arena_string(arena, key, (size_t)(dot - key));
      if (!json_object_get(group, name))
        json_object_set_new(group, name, json_object());
      group = json_object_get(group, name);
    }
    json_object_set_new(group, key, field_json(target, &fields[i]));
  }
  // Jansson keeps the order of insertion.
  Text text = {.arena = arena};
  json_dump_callback(description, append_to_text, &text,
                     style == TARGET_JSON_PRETTY ? JSON_INDENT(2) : JSON_COMPACT);
  json_decref(description);
  return text_string(&text);
}
