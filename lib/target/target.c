// Finds a target's description and applies what it extends, itself, and the settings, in order.
#include "target/target.h"

#include "support/cpu.h"
#include "support/file.h"
#include "support/text.h"
#include "target/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  const char *name, *json;
} Builtin;

static const Builtin builtins[] = {
#include "builtin_targets.inc"
};

static NpucError *apply_named(Target *target, const char *name);

static const Builtin *find_builtin(const char *name) {
  for (int i = 0; i < COUNT_OF(builtins); i++)
    if (strcmp(builtins[i].name, name) == 0)
      return &builtins[i];
  return NULL;
}

static const char *builtin_names(Arena *arena) {
  Text names = {.arena = arena};
  text_printf(&names, "host");
  for (int i = 0; i < COUNT_OF(builtins); i++)
    text_printf(&names, ", %s", builtins[i].name);
  return text_string(&names);
}

static bool is_named(const char *name) { return strcmp(name, "host") == 0 || find_builtin(name); }

static NpucError *apply_description(Target *target, json_t *description) {
  if (!json_is_object(description))
    return error_new("a description must be a JSON object");
  // First, because a newer description may have keys that this release would call unknown.
  int64_t version;
  if (whole_number(json_object_get(description, "version"), &version) && version > TARGET_VERSION)
    return error_new("the description has version %" PRId64
                     ", and this release reads up to version %d; use a newer npuc",
                     version, TARGET_VERSION);
  json_t *base = json_object_get(description, "extends");
  if (base && (!json_is_string(base) || !is_named(json_string_value(base))))
    return wrong_value(error_new("extends: must be one of %s", builtin_names(&target->arena)),
                       base);
  NpucError *error = base ? apply_named(target, json_string_value(base)) : NULL;
  return error ? error : target_apply_json(target, description);
}

// `end` follows the token that Jansson did not expect.
static bool is_trailing_comma(const char *text, size_t length, size_t end) {
  if (!end || end > length || (text[end - 1] != '}' && text[end - 1] != ']'))
    return false;
  for (end--; end && isspace((unsigned char)text[end - 1]);)
    end--;
  return end && text[end - 1] == ',';
}

static NpucError *apply_text(Target *target, const char *text, size_t length) {
  static const char utf8_mark[] = "\xEF\xBB\xBF";
  if (length >= strlen(utf8_mark) && memcmp(text, utf8_mark, strlen(utf8_mark)) == 0) {
    text += strlen(utf8_mark);
    length -= strlen(utf8_mark);
  }
  if (length >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0))
    return error_new("the file is UTF-16; save it as UTF-8");
  json_error_t failure;
  json_t *description = json_loadb(text, length, JSON_REJECT_DUPLICATES, &failure);
  if (!description)
    return error_new("invalid JSON at line %d, column %d: %s", failure.line, failure.column,
                     json_error_code(&failure) == json_error_invalid_syntax &&
                             is_trailing_comma(text, length, (size_t)failure.position)
                         ? "a trailing comma stands before this bracket; remove it"
                         : failure.text);
  NpucError *error = apply_description(target, description);
  json_decref(description);
  return error ? error : target_check_complete(target);
}

// A size that the system does not know, or that is out of range, keeps the level's own value.
static void take_cache_sizes(Target *target) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  static const struct {
    const char *key;
    int query;
  } sizes[] = {{"cache.line_bytes", _SC_LEVEL1_DCACHE_LINESIZE},
               {"cache.l1_bytes", _SC_LEVEL1_DCACHE_SIZE},
               {"cache.l2_bytes", _SC_LEVEL2_CACHE_SIZE}};
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    const char *setting =
        arena_printf(&target->arena, "%s=%ld", sizes[i].key, sysconf(sizes[i].query));
    npuc_error_free(target_apply_setting(target, setting));
  }
#else
  (void)target;
#endif
}

static NpucError *apply_host(Target *target) {
  static const char *const levels[] = {"x86-64-v4", "x86-64-v3", "x86-64-v2"};
  for (int i = 0; i < COUNT_OF(levels); i++) {
    NpucError *error = apply_named(target, levels[i]);
    if (error)
      return error;
    if (!cpu_missing_features(&target->arena, target->required_features)) {
      target->name = "host";
      target->llvm.tune = "native";
      take_cache_sizes(target);
      return NULL;
    }
  }
  return error_new("the target 'host' needs an x86-64 CPU of level v2 or later, and this is not "
                   "one; name the machine to compile for, such as --target x86-64-v3");
}

static NpucError *apply_named(Target *target, const char *name) {
  const Builtin *builtin = find_builtin(name);
  return builtin ? apply_text(target, builtin->json, strlen(builtin->json)) : apply_host(target);
}

static NpucError *apply_spec(Target *target, const char *spec) {
  if (is_named(spec))
    return apply_named(target, spec);
  if (spec[strspn(spec, " \t\r\n")] == '{')
    return error_wrap(apply_text(target, spec, strlen(spec)), "target description");
  if (!strchr(spec, '/') && !strstr(spec, ".json") && access(spec, F_OK) != 0)
    return error_new("unknown target '%s'; use one of %s, or the path of a JSON description", spec,
                     builtin_names(&target->arena));
  MappedFile file;
  NpucError *error = file_map(spec, &file);
  if (!error)
    error = error_wrap(apply_text(target, (const char *)file.bytes, file.size), "%s", spec);
  file_unmap(&file);
  return error;
}

NpucError *target_load(const char *spec, const char *const *settings, int setting_count,
                       Target **target) {
  *target = NULL;
  Target *loaded = calloc(1, sizeof *loaded);
  if (!loaded)
    return error_new("out of memory");
  NpucError *error = apply_spec(loaded, spec);
  for (int i = 0; !error && i < setting_count; i++)
    error = error_wrap(target_apply_setting(loaded, settings[i]), "--set %s", settings[i]);
  if (error) {
    target_free(loaded);
    return error;
  }
  *target = loaded;
  return NULL;
}

void target_free(Target *target) {
  if (!target)
    return;
  arena_free(&target->arena);
  free(target);
}
