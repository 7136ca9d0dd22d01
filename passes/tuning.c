// --npuc-load-tuning copies a database's winners into the module, so that no later pass reads a
// file.
//
//   module   ->   module attributes {npuc.tuning = {KEY = [{script = "...", ...}]}}
#include "passes/tuning.h"

#include "bridge/warning.h"
#include "ir/dialect.h"
#include "ir/function.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "schedule/space.h"

#include <math.h>
#include <string.h>

#define WINNERS_ATTRIBUTE "npuc.tuning"
#define TUNED_ATTRIBUTE "npuc.tuned"

typedef VEC(MlirAttribute) Attributes;

static MlirAttribute with_text(MlirContext context, MlirAttribute dictionary, const char *name,
                               const char *text) {
  return dictionary_with(context, dictionary, name, string_attribute(context, text));
}

static MlirAttribute measurement(MlirContext context, const char *source, double speedup) {
  MlirAttribute number = mlirFloatAttrDoubleGet(context, mlirF64TypeGet(context), speedup);
  return with_text(context, dictionary_with(context, NO_ATTRIBUTE, "speedup", number), "source",
                   source);
}

// A module may come from a file, so these three take anything.
static MlirAttribute field(MlirAttribute dictionary, const char *name) {
  return dictionary.ptr && mlirAttributeIsADictionary(dictionary)
             ? mlirDictionaryAttrGetElementByName(dictionary, string_ref(name))
             : NO_ATTRIBUTE;
}

static const char *text_field(MlirAttribute dictionary, const char *name) {
  MlirAttribute text = field(dictionary, name);
  return text.ptr && mlirAttributeIsAString(text) ? attribute_text(text) : "";
}

static double speedup_field(MlirAttribute dictionary) {
  MlirAttribute number = field(dictionary, "speedup");
  return number.ptr && mlirAttributeIsAFloat(number) ? mlirFloatAttrGetValueDouble(number) : 0;
}

static Attributes items_of(Arena *arena, MlirAttribute list) {
  Attributes items = {0};
  if (list.ptr && mlirAttributeIsAArray(list))
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(list); i++)
      VEC_PUSH(arena, &items, mlirArrayAttrGetElement(list, i));
  return items;
}

static MlirAttribute winners_attribute(Arena *arena, MlirContext context, const char *path,
                                       TuningRecords records) {
  Attributes items = {0};
  for (int i = 0; i < records.count; i++) {
    const TuningRecord *record = &records.items[i];
    MlirAttribute item = measurement(context, arena_printf(arena, "%s:%d", path, record->line),
                                     record->cost > 0 ? record->default_cost / record->cost : 0);
    VEC_PUSH(arena, &items, with_text(context, item, "script", record->script));
  }
  return mlirArrayAttrGet(context, items.count, items.items);
}

static void add_algorithm(Arena *arena, const TuningRecord *record, Decisions *algorithms) {
  for (int i = 0; !*record->script && i < record->decisions.count; i++)
    if (strcmp(record->decisions.items[i].name, ALGORITHM_DECISION) == 0)
      VEC_PUSH(arena, algorithms, (Decision){record->kernel, record->decisions.items[i].value});
}

NpucError *module_load_tuning(Arena *arena, MlirOperation module, const char *path,
                              const Target *target, TuningWarnings *warnings) {
  TuningDb db = {0};
  NpucError *error = tuning_db_read(arena, path, &db);
  if (error)
    return error;
  *warnings = db.warnings;
  MlirContext context = op_context(module);
  const char *key = target_key(arena, target);
  VEC(MlirNamedAttribute) entries = {0};
  Decisions algorithms = {0};
  Map seen = {0};
  bool knows_target = false;
  for (int i = 0; i < db.records.count; i++) {
    const TuningRecord *record = &db.records.items[i];
    if (!tuning_same_target(record->target, key))
      continue;
    knows_target = true;
    if (record->status != TUNING_WINNER || !*record->kernel ||
        map_get_string(&seen, record->kernel))
      continue;
    map_put_string(arena, &seen, record->kernel, (void *)record);
    TuningRecords winners = tuning_db_winners(arena, &db, record->kernel, key, 0);
    if (!winners.count)
      continue;
    add_algorithm(arena, &winners.items[0], &algorithms);
    VEC_PUSH(arena, &entries,
             mlirNamedAttributeGet(mlirIdentifierGet(context, string_ref(record->kernel)),
                                   winners_attribute(arena, context, path, winners)));
  }
  if (!db.records.count)
    VEC_PUSH(arena, warnings, arena_printf(arena, "%s has no records, so nothing is tuned", path));
  else if (!knows_target)
    VEC_PUSH(arena, warnings,
             arena_printf(arena, "%s has no record for the target %s; its first is for %s", path,
                          key, db.records.items[0].target));
  if (entries.count)
    op_set_attribute(module, WINNERS_ATTRIBUTE,
                     mlirDictionaryAttrGet(context, entries.count, entries.items));
  if (algorithms.count)
    module_decide_algorithms(module, algorithms);
  return NULL;
}

bool module_has_winners(MlirOperation module) {
  return op_attribute(module, WINNERS_ATTRIBUTE).ptr;
}

Winners module_winners(Arena *arena, MlirOperation module, const char *key) {
  Attributes items = items_of(arena, field(op_attribute(module, WINNERS_ATTRIBUTE), key));
  Winners winners = {0};
  for (int i = 0; i < items.count; i++)
    VEC_PUSH(arena, &winners,
             (Winner){text_field(items.items[i], "script"), text_field(items.items[i], "source"),
                      speedup_field(items.items[i])});
  return winners;
}

void module_drop_winners(MlirOperation module) {
  op_set_attribute(module, WINNERS_ATTRIBUTE, NO_ATTRIBUTE);
}

void module_set_tuned(Arena *arena, MlirOperation module, TunedList tuned) {
  MlirContext context = op_context(module);
  Attributes items = {0};
  for (int i = 0; i < tuned.count; i++) {
    const Tuned *one = &tuned.items[i];
    MlirAttribute item = measurement(context, one->source, one->speedup);
    item = with_text(context, item, "kind", one->kind);
    item = with_text(context, item, "name", one->name);
    VEC_PUSH(arena, &items, with_text(context, item, "key", one->key));
  }
  op_set_attribute(module, TUNED_ATTRIBUTE,
                   items.count ? mlirArrayAttrGet(context, items.count, items.items)
                               : NO_ATTRIBUTE);
}

TunedList module_tuned(Arena *arena, MlirOperation module) {
  Attributes items = items_of(arena, op_attribute(module, TUNED_ATTRIBUTE));
  TunedList tuned = {0};
  for (int i = 0; i < items.count; i++) {
    MlirAttribute item = items.items[i];
    VEC_PUSH(arena, &tuned,
             (Tuned){text_field(item, "kind"), text_field(item, "name"), text_field(item, "key"),
                     text_field(item, "source"), speedup_field(item)});
  }
  return tuned;
}

const char *speedup_text(Arena *arena, const Tuned *tuned) {
  bool is_sane = tuned->speedup > 0 && tuned->speedup < 1e12;
  long long hundredths = is_sane ? llround(tuned->speedup * 100) : 0;
  return arena_printf(arena, "%lld.%02lld", hundredths / 100, hundredths % 100);
}

static bool run(PassRun *run) {
  const char *path = pass_option(run, "file");
  if (!*path)
    return ir_error(op_location(run->module), "--npuc-load-tuning needs the option 'file'");
  Target *target = module_target(run->module);
  if (!target)
    return false;
  TuningWarnings warnings = {0};
  NpucError *error = module_load_tuning(run->arena, run->module, path, target, &warnings);
  target_free(target);
  for (int i = 0; i < warnings.count; i++)
    bridge_emit_warning(op_location(run->module), warnings.items[i]);
  bool loaded = !error || ir_error(op_location(run->module), "%s", npuc_error_message(error));
  npuc_error_free(error);
  return loaded;
}

const PassDef load_tuning_pass = {
    .name = "npuc-load-tuning",
    .summary = "Copies a tuning database's winners for the module's target into the module.",
    PASS_OPTIONS({"file", "The database.", NULL}),
    .run = run,
};
