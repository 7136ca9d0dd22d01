#include "tuning_db/scan.h"

#include "support/encoding.h"
#include "support/file_kind.h"

#include <string.h>
#include <sys/stat.h>

enum { MOST_WARNINGS = 5 };

typedef struct {
  const TuningScan *scan;
  const char *path, *at, *end;
  int line;
  int records, foreign_lines, first_foreign_line, warnings;
} Scanner;

static size_t remaining(const Scanner *s) { return (size_t)(s->end - s->at); }

static bool is_at(const Scanner *s, const char *prefix) {
  return remaining(s) >= strlen(prefix) && memcmp(s->at, prefix, strlen(prefix)) == 0;
}

static void advance(Scanner *s, size_t length) {
  for (; length; length--, s->at++)
    s->line += *s->at == '\n' || (*s->at == '\r' && !is_at(s, "\r\n"));
}

// `cat` leaves the mark of a second file in the middle.
static void skip_blanks(Scanner *s) {
  while (is_at(s, UTF8_BYTE_ORDER_MARK) || (remaining(s) && *s->at && strchr(" \t\r\n", *s->at)))
    advance(s, is_at(s, UTF8_BYTE_ORDER_MARK) ? strlen(UTF8_BYTE_ORDER_MARK) : 1);
}

static void warn(Scanner *s, const char *verb, const char *what, const char *problem) {
  Arena *arena = s->scan->arena;
  if (++s->warnings > MOST_WARNINGS)
    return;
  const char *text = arena_printf(arena, "%s:%d: %s %s%s", s->path, s->line, verb, what, problem);
  VEC_PUSH(arena, s->scan->warnings, text);
}

// Null unless a whole object begins here.
static json_t *parse_object(const Scanner *s, size_t *length) {
  if (*s->at != '{')
    return NULL;
  json_error_t error;
  size_t flags = JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL;
  json_t *json = json_loadb(s->at, remaining(s), flags, &error);
  // A key that is not ours may hold an integer of any size.
  if (!json && json_error_code(&error) == json_error_numeric_overflow)
    json = json_loadb(s->at, remaining(s), flags | JSON_DECODE_INT_AS_REAL, &error);
  *length = (size_t)error.position;
  return json;
}

static void take_record(Scanner *s, json_t *json, size_t length) {
  TuningRecord record;
  const char *problem = tuning_record_read(s->scan->arena, json, &record);
  record.line = s->line;
  if (problem)
    warn(s, s->scan->unusable_verb, "a record that ", problem);
  s->scan->visit(s->scan->data, &(ScannedRecord){s->at, length, json, problem ? NULL : &record});
  s->records++;
  advance(s, length);
}

// It ends with its line, or where `cat` has put another file's first record.
static void skip_damage(Scanner *s) {
  const char *start = s->at;
  do
    s->at++;
  while (remaining(s) && *s->at != '\n' && *s->at != '\r' && !is_at(s, RECORD_START));
  size_t length = (size_t)(s->at - start), known = strlen(RECORD_START);
  // Indented JSON of some other kind is known by its further lines.
  if (memcmp(start, RECORD_START, length < known ? length : known) == 0) {
    warn(s, "skipped", "a torn record", ", which is not valid JSON");
    return;
  }
  warn(s, "skipped", "text that is no record", "");
  if (!s->foreign_lines++)
    s->first_foreign_line = s->line;
}

static NpucError *scan_bytes(Scanner *s) {
  for (skip_blanks(s); remaining(s); skip_blanks(s)) {
    size_t length = 0;
    json_t *json = parse_object(s, &length);
    if (json_is_tuning_record(json))
      take_record(s, json, length);
    else
      skip_damage(s);
    json_decref(json);
  }
  if (s->foreign_lines > s->records)
    return error_new("this is not a tuning database: line %d is no record (a JSON object "
                     "whose \"format\" is \"npuc-tuning\")",
                     s->first_foreign_line);
  if (s->warnings > MOST_WARNINGS) {
    const char *text = arena_printf(s->scan->arena, "%s: %d more cannot be used", s->path,
                                    s->warnings - MOST_WARNINGS);
    VEC_PUSH(s->scan->arena, s->scan->warnings, text);
  }
  return NULL;
}

NpucError *tuning_scan(const TuningScan *scan, int descriptor, const char *path) {
  struct stat status;
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
    return NULL;
  MappedFile file;
  NpucError *error = file_map_descriptor(descriptor, path, &file);
  if (error)
    return error;
  const char *bytes = (const char *)file.bytes;
  error = scan_bytes(
      &(Scanner){.scan = scan, .path = path, .at = bytes, .end = bytes + file.size, .line = 1});
  error = error_wrap(file_explain(error, &file, FILE_AS_TUNING), "'%s'", path);
  file_unmap(&file);
  return error;
}
