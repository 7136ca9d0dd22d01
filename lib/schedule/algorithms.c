// Decisions about algorithms, and the points that passes have met, as attributes of the module.
#include "schedule/space.h"

#include "ir/dialect.h"
#include "ir/function.h"

// {KEY = VALUE, ...}
#define DECISIONS_ATTRIBUTE "npuc.algorithms"
// {KEY = {chosen = VALUE, nodes = "NAMES", values = [VALUE, ...]}, ...}
#define POINTS_ATTRIBUTE "npuc.algorithm_points"

static bool is_dictionary(MlirAttribute attribute) {
  return attribute.ptr && mlirAttributeIsADictionary(attribute);
}

// Null unless there is such an entry of that kind.
static MlirAttribute entry_of(MlirAttribute dictionary, const char *name, AttributeKind kind) {
  MlirAttribute entry = is_dictionary(dictionary)
                            ? mlirDictionaryAttrGetElementByName(dictionary, string_ref(name))
                            : NO_ATTRIBUTE;
  return entry.ptr && attribute_has_kind(entry, kind) ? entry : NO_ATTRIBUTE;
}

void module_decide_algorithms(MlirOperation module, Decisions decisions) {
  MlirContext context = op_context(module);
  MlirAttribute all = op_attribute(module, DECISIONS_ATTRIBUTE);
  if (!is_dictionary(all))
    all = mlirDictionaryAttrGet(context, 0, NULL);
  for (int i = 0; i < decisions.count; i++)
    all = dictionary_with(context, all, decisions.items[i].name,
                          int_attribute(context, decisions.items[i].value));
  op_set_attribute(module, DECISIONS_ATTRIBUTE, all);
}

bool module_decides_algorithms(MlirOperation module) {
  return is_dictionary(op_attribute(module, DECISIONS_ATTRIBUTE));
}

AlgorithmPoints module_algorithm_points(Arena *arena, MlirOperation module) {
  AlgorithmPoints points = {0};
  MlirAttribute all = op_attribute(module, POINTS_ATTRIBUTE);
  for (intptr_t i = 0; is_dictionary(all) && i < mlirDictionaryAttrGetNumElements(all); i++) {
    MlirNamedAttribute entry = mlirDictionaryAttrGetElement(all, i);
    MlirAttribute values = entry_of(entry.attribute, "values", ATTRIBUTE_INTS);
    MlirAttribute chosen = entry_of(entry.attribute, "chosen", ATTRIBUTE_INT);
    MlirAttribute nodes = entry_of(entry.attribute, "nodes", ATTRIBUTE_STRING);
    if (values.ptr && chosen.ptr && nodes.ptr)
      VEC_PUSH(arena, &points,
               (AlgorithmPoint){{mlirIdentifierStr(entry.name).data, attribute_ints(arena, values),
                                 mlirIntegerAttrGetValueInt(chosen)},
                                attribute_text(nodes)});
  }
  return points;
}

void module_forget_algorithms(MlirOperation module) {
  op_set_attribute(module, DECISIONS_ATTRIBUTE, NO_ATTRIBUTE);
  op_set_attribute(module, POINTS_ATTRIBUTE, NO_ATTRIBUTE);
}

static void note_point(MlirOperation module, SamplingPoint point, const char *nodes) {
  MlirContext context = op_context(module);
  MlirAttribute all = op_attribute(module, POINTS_ATTRIBUTE);
  if (entry_of(all, point.name, ATTRIBUTE_ANY).ptr)
    return;
  MlirAttribute entry =
      dictionary_with(context, NO_ATTRIBUTE, "chosen", int_attribute(context, point.chosen));
  entry = dictionary_with(context, entry, "nodes", string_attribute(context, nodes));
  entry = dictionary_with(context, entry, "values",
                          ints_attribute(context, point.values.items, point.values.count));
  op_set_attribute(
      module, POINTS_ATTRIBUTE,
      dictionary_with(context, is_dictionary(all) ? all : NO_ATTRIBUTE, point.name, entry));
}

int64_t sample_algorithm(Arena *arena, MlirOperation op, const char *key, int64_t usual,
                         IntList others) {
  MlirOperation module = op_enclosing(op, "builtin.module");
  if (!module_decides_algorithms(module))
    return usual;
  Sampler sampler = {0};
  MlirAttribute decided = entry_of(op_attribute(module, DECISIONS_ATTRIBUTE), key, ATTRIBUTE_INT);
  if (decided.ptr)
    VEC_PUSH(arena, &sampler.decisions, (Decision){key, mlirIntegerAttrGetValueInt(decided)});
  int64_t chosen = sampler_choose(&sampler, arena, key, usual, others);
  if (sampler.points.count)
    note_point(module, sampler.points.items[0], location_names(arena, op_location(op)));
  return chosen;
}
