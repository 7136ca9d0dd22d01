// Finds a target's description and applies what it extends, itself, and the settings, in order.
#include "target/target.h"

#include "support/cpu.h"
#include "support/encoding.h"
#include "support/file_kind.h"
#include "support/json_number.h"
#include "support/text.h"
#include "target/fields.h"
#include "target/values.h"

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

typedef struct {
  Target *target;
  bool skips_host;
  bool is_host; // the target must be a CPU
} Loader;

static NpucError *apply_named(Loader loader, const char *name);
static NpucError *apply_description(Loader loader, json_t *description);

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

// Gives an NPU or a GPU a new host: the one of that name, or with NULL an empty one.
static NpucError *replace_host(Target *target, const char *name) {
  if (name && !is_named(name))
    return error_new("unknown target '%s'; use a CPU among %s, or a description", name,
                     builtin_names(&target->arena));
  target_free(target->host);
  target->host = calloc(1, sizeof *target->host);
  if (!target->host)
    return error_new("out of memory");
  return name ? apply_named((Loader){target->host, .is_host = true}, name) : NULL;
}

static NpucError *require_host(Target *target) {
  return target->host ? NULL : replace_host(target, "host");
}

// An object that says neither what it extends nor its kind changes the host so far.
static NpucError *apply_host_key(Target *target, json_t *value) {
  if (json_is_string(value))
    return replace_host(target, json_string_value(value));
  if (!json_is_object(value))
    return wrong_value(error_new("must be the name or the description of a CPU"), value);
  bool is_new = json_object_get(value, "extends") || json_object_get(value, "kind");
  NpucError *error = is_new ? replace_host(target, NULL) : require_host(target);
  return error ? error : apply_description((Loader){target->host, .is_host = true}, value);
}

static NpucError *apply_keys(Loader loader, json_t *description) {
  Target *target = loader.target;
  NpucError *error =
      error_wrap(target_set_kind(target, json_object_get(description, "kind")), "kind");
  if (!error && loader.is_host && target_has_device(target))
    return error_new("must be a CPU, not %s", target_kind_phrase(target));
  if (!error)
    error = target_apply_json(target, description);
  json_t *host = json_object_get(description, "host");
  if (!error && host && !loader.skips_host)
    error = error_wrap(apply_host_key(target, host), "host");
  return error ? error : target_check_complete(target);
}

static NpucError *apply_description(Loader loader, json_t *description) {
  if (!json_is_object(description))
    return error_new("a description must be a JSON object");
  // First, because a newer description may have keys that this release would call unknown.
  int64_t version;
  if (json_whole_number(json_object_get(description, "version"), &version) &&
      version > TARGET_VERSION)
    return error_new("the description has version %" PRId64
                     ", and this release reads up to version %d; use a newer npuc",
                     version, TARGET_VERSION);
  json_t *base = json_object_get(description, "extends");
  if (base && (!json_is_string(base) || !is_named(json_string_value(base))))
    return wrong_value(
        error_new("extends: must be one of %s", builtin_names(&loader.target->arena)), base);
  NpucError *error = base ? apply_named(loader, json_string_value(base)) : NULL;
  return error ? error : apply_keys(loader, description);
}

// `end` follows the token that Jansson did not expect.
static bool is_trailing_comma(const char *text, size_t length, size_t end) {
  if (!end || end > length || (text[end - 1] != '}' && text[end - 1] != ']'))
    return false;
  for (end--; end && isspace((unsigned char)text[end - 1]);)
    end--;
  return end && text[end - 1] == ',';
}

static NpucError *apply_text(Loader loader, const char *text, size_t length) {
  json_error_t failure;
  json_t *description = json_loadb(text, length, JSON_REJECT_DUPLICATES, &failure);
  if (!description)
    return error_new("invalid JSON at line %d, column %d: %s", failure.line, failure.column,
                     json_error_code(&failure) == json_error_invalid_syntax &&
                             is_trailing_comma(text, length, (size_t)failure.position)
                         ? "a trailing comma stands before this bracket; remove it"
                         : failure.text);
  NpucError *error = apply_description(loader, description);
  json_decref(description);
  return error;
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

// No level includes them.
static void take_dot_products(Target *target) {
  static const char *const features[] = {"+avx512vnni", "+avxvnni"};
  int first = strstr(target->required_features, "avx512vl") ? 0
              : strstr(target->required_features, "avx2")   ? 1
                                                            : COUNT_OF(features);
  for (int i = COUNT_OF(features) - 1; i >= first; i--)
    if (!cpu_missing_features(&target->arena, features[i] + 1))
      target->llvm.features = features[i];
  if (first == 0 && !cpu_missing_features(&target->arena, "avx512vnni,avx512bf16"))
    target->llvm.features = "+avx512vnni,+avx512bf16";
}

static NpucError *apply_this_cpu(Loader loader) {
  Target *target = loader.target;
  static const char *const levels[] = {"x86-64-v4", "x86-64-v3", "x86-64-v2"};
  for (int i = 0; i < COUNT_OF(levels); i++) {
    NpucError *error = apply_named(loader, levels[i]);
    if (error)
      return error;
    if (!cpu_missing_features(&target->arena, target->required_features)) {
      target->name = "host";
      target->llvm.tune = "native";
      take_cache_sizes(target);
      take_dot_products(target);
      return NULL;
    }
  }
  return error_new("the target 'host' needs an x86-64 CPU of level v2 or later, and this is not "
                   "one; name the machine to compile for, such as --target x86-64-v3");
}

static NpucError *apply_named(Loader loader, const char *name) {
  const Builtin *builtin = find_builtin(name);
  return builtin ? apply_text(loader, builtin->json, strlen(builtin->json))
                 : apply_this_cpu(loader);
}

static NpucError *apply_file(Loader loader, MappedFile *file) {
  NpucError *error = file_decode_text(file);
  if (error)
    return error;
  return file_explain(apply_text(loader, (const char *)file->bytes, file->size), file,
                      FILE_AS_TARGET);
}

static NpucError *apply_spec(Loader loader, const char *spec) {
  if (is_named(spec))
    return apply_named(loader, spec);
  if (spec[strspn(spec, " \t\r\n")] == '{' && access(spec, F_OK) != 0)
    return error_wrap(apply_text(loader, spec, strlen(spec)), "target description");
  if (!strchr(spec, '/') && !strstr(spec, ".json") && access(spec, F_OK) != 0)
    return error_new("unknown target '%s'; use one of %s, or the path of a JSON description", spec,
                     builtin_names(&loader.target->arena));
  MappedFile file;
  NpucError *error = file_map(spec, &file);
  if (!error)
    error = error_wrap(apply_file(loader, &file), "%s", spec);
  file_unmap(&file);
  return error;
}

static NpucError *apply_setting(Loader loader, const char *setting) {
  Target *target = loader.target;
  bool replaces_host = strncmp(setting, "host=", strlen("host=")) == 0;
  if (!target_has_device(target) ||
      (!replaces_host && strncmp(setting, "host.", strlen("host.")) != 0))
    return target_apply_setting(target, setting);
  if (loader.skips_host)
    return NULL;
  const char *rest = setting + strlen("host.");
  if (replaces_host)
    return replace_host(target, rest);
  NpucError *error = require_host(target);
  return error ? error : target_apply_setting(target->host, rest);
}

static NpucError *load(Loader loader, const char *spec, const char *const *settings, int count) {
  NpucError *error = apply_spec(loader, spec);
  for (int i = 0; !error && i < count; i++)
    error = error_wrap(apply_setting(loader, settings[i]), "--set %s", settings[i]);
  // Last, since one setting may need another to make sense.
  const Target *target = loader.target;
  if (!error && target_has_device(target))
    error = error_wrap(target->npu ? machine_check(target->npu) : gpu_check(target->gpu), "%s",
                       strchr(spec, '{') ? "target description" : spec);
  return error;
}

static NpucError *adopt_host(Target *target) {
  NpucError *error = error_wrap(require_host(target), "host");
  if (error)
    return error;
  const Target *host = target->host;
  target->llvm = host->llvm;
  target->required_features = host->required_features;
  target->vector = host->vector;
  target->cache = host->cache;
  if (target->npu) {
    target->layouts = host->layouts;
    target->layout_count = host->layout_count;
  }
  return NULL;
}

NpucError *target_load(const char *spec, const char *const *settings, int setting_count,
                       Target **target) {
  *target = NULL;
  Target *loaded = calloc(1, sizeof *loaded);
  if (!loaded)
    return error_new("out of memory");
  NpucError *error = load((Loader){.target = loaded}, spec, settings, setting_count);
  if (!error && target_has_device(loaded))
    error = adopt_host(loaded);
  if (error) {
    target_free(loaded);
    return error;
  }
  *target = loaded;
  return NULL;
}

NpucError *machine_load(const char *spec, const char *const *settings, int setting_count,
                        Machine *machine) {
  Target target = {0};
  NpucError *error = load((Loader){&target, .skips_host = true}, spec, settings, setting_count);
  if (!error && target.npu)
    *machine = *target.npu;
  else if (!error)
    error = error_new("the target '%s' is %s; use npu, vta or the description of an NPU",
                      target.name, target_kind_phrase(&target));
  arena_free(&target.arena);
  return error;
}

void target_free(Target *target) {
  if (!target)
    return;
  target_free(target->host);
  arena_free(&target->arena);
  free(target);
}
