#include "tuning_db/record.h"

#include "support/json.h"
#include "support/json_number.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *const status_names[] = {
    [TUNING_TRIAL] = "trial", [TUNING_WINNER] = "winner", [TUNING_REJECTED] = "rejected"};
static const char *const unit_names[] = {[TUNING_NANOSECONDS] = "ns", [TUNING_CYCLES] = "cycles"};

bool json_is_tuning_record(const json_t *json) {
  const char *format = json_string_value(json_object_get(json, "format"));
  return format && strcmp(format, "npuc-tuning") == 0;
}

typedef struct {
  Arena *arena;
  json_t *json;
  const char *problem; // the first
} Fields;

static void want(Fields *fields, const char *key, const char *what) {
  if (!fields->problem)
    fields->problem = arena_printf(fields->arena, "needs %s as its '%s'", what, key);
}

// Tools that pass a table through write null for a key that a row lacks.
static json_t *field(const Fields *fields, const char *key) {
  json_t *value = json_object_get(fields->json, key);
  return json_is_null(value) ? NULL : value;
}

static int64_t read_count(Fields *fields, const char *key, int64_t least) {
  int64_t value;
  if (!json_whole_number(field(fields, key), &value) || value < least)
    want(fields, key, least ? "a positive whole number" : "a whole number");
  return value;
}

static double read_amount(Fields *fields, const char *key) {
  json_t *value = field(fields, key);
  if (value && (!json_is_number(value) || json_number_value(value) < 0))
    want(fields, key, "a number that is not negative");
  return json_number_value(value);
}

static const char *read_optional_text(Fields *fields, const char *key, const char *absent) {
  json_t *value = field(fields, key);
  if (json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value))
    return arena_string(fields->arena, json_string_value(value), json_string_length(value));
  if (value)
    want(fields, key, "a string");
  return absent;
}

static const char *read_text(Fields *fields, const char *key) {
  if (!field(fields, key))
    want(fields, key, "a string");
  return read_optional_text(fields, key, "");
}

static int read_choice(Fields *fields, const char *key, const char *const *names, int count) {
  const char *text = read_text(fields, key);
  Text choices = {.arena = fields->arena};
  for (int i = 0; i < count; i++)
    if (strcmp(text, names[i]) == 0)
      return i;
  for (int i = 0; i < count; i++)
    text_printf(&choices, "%s\"%s\"", i ? " or " : "", names[i]);
  want(fields, key, text_string(&choices));
  return 0;
}

static Decisions read_decisions(Fields *fields) {
  Decisions decisions = {0};
  json_t *object = field(fields, "decisions");
  bool is_sound = !object || json_is_object(object);
  for (void *item = json_object_iter(object); item; item = json_object_iter_next(object, item)) {
    const char *name = json_object_iter_key(item);
    Decision decision = {.name = arena_string(fields->arena, name, strlen(name))};
    is_sound &= json_whole_number(json_object_iter_value(item), &decision.value);
    VEC_PUSH(fields->arena, &decisions, decision);
  }
  if (!is_sound)
    want(fields, "decisions", "an object of whole numbers");
  return decisions;
}

const char *tuning_record_read(Arena *arena, json_t *json, TuningRecord *record) {
  Fields fields = {.arena = arena, .json = json};
  int64_t version = read_count(&fields, "version", 1);
  if (version > TUNING_DB_VERSION)
    return arena_printf(arena, "has version %" PRId64 ", which needs a newer npuc", version);
  *record = (TuningRecord){0};
  record->kernel = read_text(&fields, "kernel");
  record->target = read_text(&fields, "target");
  record->threads = read_count(&fields, "threads", 0);
  record->name = read_optional_text(&fields, "name", "");
  record->status = read_choice(&fields, "status", status_names, COUNT_OF(status_names));
  record->unit = read_choice(&fields, "unit", unit_names, COUNT_OF(unit_names));
  record->cost = read_amount(&fields, "cost");
  record->default_cost = read_amount(&fields, "default_cost");
  record->failure = read_optional_text(&fields, "failure", NULL);
  record->unix_time = read_amount(&fields, "unix_time");
  record->decisions = read_decisions(&fields);
  record->script = read_text(&fields, "script");
  if (record->status == TUNING_TRIAL && !record->failure && !record->cost)
    want(&fields, "cost", "a positive number");
  if (!fields.problem && record->status == TUNING_WINNER && record->failure)
    return "is both a winner and a failure";
  return fields.problem;
}

static void write_string(Text *text, const char *key, const char *value) {
  text_printf(text, ",\"%s\":", key);
  json_append_string(text, value ? value : "");
}

static void write_amount(Text *text, const char *key, double value) {
  if (value > 0 && isfinite(value)) {
    text_printf(text, ",\"%s\":", key);
    json_append_number(text, value);
  }
}

void tuning_record_write(Text *text, const TuningRecord *record) {
  text_printf(text, RECORD_START ",\"version\":%d", TUNING_DB_VERSION);
  write_string(text, "kernel", record->kernel);
  write_string(text, "target", record->target);
  text_printf(text, ",\"threads\":%" PRId64, record->threads);
  write_string(text, "name", record->name);
  write_string(text, "status", status_names[record->status]);
  write_string(text, "unit", unit_names[record->unit]);
  write_amount(text, "cost", record->failure ? 0 : record->cost);
  write_amount(text, "default_cost", record->default_cost);
  if (record->failure)
    write_string(text, "failure", record->failure);
  write_amount(text, "unix_time", record->unix_time);
  text_printf(text, ",\"decisions\":{");
  for (int i = 0; i < record->decisions.count; i++) {
    text_printf(text, "%s", i ? "," : "");
    json_append_string(text, record->decisions.items[i].name);
    text_printf(text, ":%" PRId64, record->decisions.items[i].value);
  }
  text_printf(text, "}");
  write_string(text, "script", record->script);
  text_printf(text, "}\n");
}
