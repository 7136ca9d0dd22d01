#include "target/fields.h"

#include "support/cpu.h"
#include "support/parse.h"
#include "support/spelling.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
  FIELD_STRING,
  FIELD_INTEGER,
  FIELD_POWER_OF_TWO,
  FIELD_ISA,
  FIELD_VECTOR_OPS,
  FIELD_KIND,
  FIELD_HOST,
  FIELD_LAYOUTS,
} FieldType;

typedef struct {
  const char *key;
  size_t offset;
  bool is_in_machine; // the offset is one in a Machine, not in a Target
  FieldType type;
  int64_t minimum, maximum;
  NpucError *(*check)(const char *value);
} Field;

typedef struct {
  const Field *items;
  int count;
} Fields;

static const char *const isa_names[] = {[ISA_NPU] = "npu", [ISA_VTA] = "vta"};

static NpucError *check_not_empty(const char *value) {
  return *value ? NULL : error_new("must not be empty");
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

static const Field cpu_fields[] = {
    {MEMBER(version), .type = FIELD_INTEGER, .minimum = 1, .maximum = TARGET_VERSION},
    {MEMBER(name), .check = check_not_empty},
    {MEMBER(kind), .type = FIELD_KIND},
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

#define PART(path) .key = #path, .offset = offsetof(Machine, path), .is_in_machine = true
#define SRAM(name, memory)                                                                         \
  .key = "sram." name "_bytes", .offset = offsetof(Machine, sram_bytes[memory]),                   \
  .is_in_machine = true, .type = FIELD_INTEGER, .maximum = MAX_SRAM_BYTES

static const Field npu_fields[] = {
    {MEMBER(version), .type = FIELD_INTEGER, .minimum = 1, .maximum = TARGET_VERSION},
    {MEMBER(name), .check = check_not_empty},
    {MEMBER(kind), .type = FIELD_KIND},
    {PART(isa), .type = FIELD_ISA},
    {PART(queues.instructions), .type = FIELD_INTEGER, .minimum = 1, .maximum = 4096},
    {PART(queues.tokens), .type = FIELD_INTEGER, .minimum = 1, .maximum = 4096},
    {PART(matrix.size), .type = FIELD_POWER_OF_TWO, .minimum = 8, .maximum = 64},
    {PART(matrix.rows), .type = FIELD_INTEGER, .minimum = 1, .maximum = 64},
    {PART(matrix.fill_cycles), .type = FIELD_INTEGER, .maximum = 4096},
    {PART(vector.lanes), .type = FIELD_POWER_OF_TWO, .minimum = 1, .maximum = 256},
    {PART(vector.cycles_per_op), .type = FIELD_INTEGER, .minimum = 1, .maximum = 64},
    {PART(vector.fill_cycles), .type = FIELD_INTEGER, .maximum = 4096},
    {PART(vector.ops), .type = FIELD_VECTOR_OPS},
    {SRAM("activation", MEMORY_ACTIVATION), .minimum = 1},
    {SRAM("weight", MEMORY_WEIGHT), .minimum = 1},
    {SRAM("accumulator", MEMORY_ACCUMULATOR), .minimum = 1},
    {SRAM("micro_op", MEMORY_MICRO_OP)},
    {PART(dma.pad_bytes_per_cycle), .type = FIELD_INTEGER, .minimum = 1, .maximum = 4096},
    {PART(dram.bytes_per_cycle), .type = FIELD_INTEGER, .minimum = 1, .maximum = 4096},
    {PART(dram.burst_bytes), .type = FIELD_POWER_OF_TWO, .minimum = 1, .maximum = 4096},
    {PART(dram.latency_cycles), .type = FIELD_INTEGER, .maximum = 100000},
    {MEMBER(layouts), .type = FIELD_LAYOUTS},
    {MEMBER(host), .type = FIELD_HOST},
};

static Fields fields_of(const Target *target) {
  return target->npu ? (Fields){npu_fields, COUNT_OF(npu_fields)}
                     : (Fields){cpu_fields, COUNT_OF(cpu_fields)};
}

static void *member_of(const Target *target, const Field *field) {
  return (field->is_in_machine ? (char *)target->npu : (char *)target) + field->offset;
}

static uint64_t bit_of(const Target *target, const Field *field) {
  return UINT64_C(1) << (field - fields_of(target).items);
}

static const Field *find_field(const Target *target, const char *key) {
  Fields fields = fields_of(target);
  for (int i = 0; i < fields.count; i++)
    if (strcmp(fields.items[i].key, key) == 0)
      return &fields.items[i];
  return NULL;
}

static bool is_group(const Target *target, const char *key) {
  Fields fields = fields_of(target);
  size_t length = strlen(key);
  for (int i = 0; i < fields.count; i++)
    if (strncmp(fields.items[i].key, key, length) == 0 && fields.items[i].key[length] == '.')
      return true;
  return false;
}

static NpucError *unknown_key(Target *target, const char *key) {
  if (target->npu && find_field(&(Target){0}, key))
    return error_new("'%s' is a key of the CPU beside the NPU; write 'host.%s'", key, key);
  if (!target->npu && find_field(&(Target){.npu = &(Machine){0}}, key))
    return error_new("'%s' is a key of an NPU, and this target is a CPU; start from the target "
                     "'npu' or 'vta'",
                     key);
  Fields fields = fields_of(target);
  Suggestion suggestion = {.typed = key};
  Text keys = {.arena = &target->arena};
  for (int i = 0; i < fields.count; i++) {
    suggestion_offer(&suggestion, fields.items[i].key);
    text_printf(&keys, "%s%s", i ? ", " : "", fields.items[i].key);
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
  int count = (int)json_array_size(rows);
  TargetLayout *layouts = ARENA_NEW(&target->arena, TargetLayout, count);
  *(target->npu ? &target->npu_layout_count : &target->layout_count) = count;
  *(target->npu ? &target->npu_layouts : &target->layouts) = layouts;
  for (int i = 0; i < count; i++) {
    NpucError *error = read_layout(&target->arena, json_array_get(rows, (size_t)i), &layouts[i]);
    if (error)
      return error_wrap(error, "row %d", i);
  }
  return NULL;
}

static bool is_text(const json_t *value, const char *text) {
  return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

NpucError *target_set_kind(Target *target, const json_t *kind) {
  if (target->kind)
    return !kind || is_text(kind, target->kind)
               ? NULL
               : wrong_value(error_new("must stay \"%s\"", target->kind), kind);
  if (kind && !is_text(kind, "cpu") && !is_text(kind, "npu"))
    return wrong_value(error_new("must be \"cpu\" or \"npu\""), kind);
  target->npu = is_text(kind, "npu") ? ARENA_NEW(&target->arena, Machine, 1) : NULL;
  target->kind = target->npu ? "npu" : "cpu";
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
  bool power_of_two = field->type == FIELD_POWER_OF_TWO;
  int64_t read;
  if (!whole_number(value, &read) || read < field->minimum || read > field->maximum ||
      (power_of_two && (read & (read - 1))))
    return wrong_value(error_new("must be %s from %" PRId64 " to %" PRId64,
                                 power_of_two ? "a power of two" : "an integer", field->minimum,
                                 field->maximum),
                       value);
  *number = read;
  return NULL;
}

static NpucError *set_field(Target *target, const Field *field, json_t *value) {
  void *member = member_of(target, field);
  target->given_keys |= bit_of(target, field);
  switch (field->type) {
  case FIELD_STRING: {
    const char *string = copy_string(&target->arena, value);
    *(const char **)member = string;
    return string ? field->check(string)
                  : wrong_value(error_new("must be a string of UTF-8 text"), value);
  }
  case FIELD_ISA:
    return read_isa(value, member);
  case FIELD_VECTOR_OPS:
    return read_vector_ops(&target->arena, value, member);
  case FIELD_KIND:
    return target_set_kind(target, value);
  case FIELD_HOST:
    return NULL;
  case FIELD_LAYOUTS:
    return set_layouts(target, value);
  default:
    return read_number(field, value, member);
  }
}

NpucError *machine_check_ranges(const Machine *machine) {
  NpucError *error = NULL;
  for (int i = 0; !error && i < COUNT_OF(npu_fields); i++) {
    const Field *field = &npu_fields[i];
    if (!field->is_in_machine || !field->maximum)
      continue;
    int64_t number = *(const int64_t *)((const char *)machine + field->offset);
    json_t *value = json_integer(number);
    error = error_wrap(read_number(field, value, &number), "%s", field->key);
    json_decref(value);
  }
  return error;
}

static NpucError *apply_group(Target *target, const char *prefix, json_t *group) {
  const char *name;
  json_t *value;
  json_object_foreach(group, name, value) {
    const char *key = arena_printf(&target->arena, "%s%s", prefix, name);
    const Field *field = find_field(target, key);
    NpucError *error = NULL;
    if (field)
      error = error_wrap(set_field(target, field, value), "%s", key);
    else if (is_group(target, key) && json_is_object(value))
      error = apply_group(target, arena_printf(&target->arena, "%s.", key), value);
    else if (is_group(target, key))
      error = wrong_value(error_new("%s: must be an object", key), value);
    else if (strcmp(key, "extends") != 0)
      error = unknown_key(target, key);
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
  if (field->type == FIELD_STRING || field->type == FIELD_ISA || field->type == FIELD_KIND)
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
    return error_new("expected KEY=VALUE, such as %s",
                     target->npu ? "matrix.size=32" : "vector.bytes=32");
  const char *key = arena_string(&target->arena, setting, (size_t)(equals - setting));
  const Field *field = find_field(target, key);
  if (!field)
    return unknown_key(target, key);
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

static json_t *layouts_json(const Target *target) {
  json_t *rows = json_array();
  for (int i = 0; i < (target->npu ? target->npu_layout_count : target->layout_count); i++) {
    const TargetLayout *layout = &(target->npu ? target->npu_layouts : target->layouts)[i];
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
  const void *member = member_of(target, field);
  switch (field->type) {
  case FIELD_STRING:
  case FIELD_KIND:
    return json_string(*(const char *const *)member);
  case FIELD_ISA:
    return json_string(isa_names[*(const Isa *)member]);
  case FIELD_VECTOR_OPS:
    return vector_ops_json(*(const unsigned *)member);
  case FIELD_HOST:
    return target->host ? description_json(arena, target->host) : NULL;
  case FIELD_LAYOUTS:
    return target->npu && !target->host ? NULL : layouts_json(target);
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

const char *machine_json(Arena *arena, const Machine *machine) {
  Target target = {
      .version = TARGET_VERSION, .name = isa_names[machine->isa], .kind = "npu", .npu = machine};
  return target_json(arena, &target, TARGET_JSON_COMPACT);
}
