#include "passes/partition/placement.h"

#include "dialects/graph/graph.h"

#include <string.h>

OpList floats_between_integers(Arena *arena, MlirOperation function, const ConstantSet *constants) {
  Map reached = {0}, needed = {0};
  OpList after = {0}, between = {0};
  FOR_EACH_OP (op, op_body(function)) {
    if (!graph_op(op) || constant_set_has(constants, op_result(op, 0)))
      continue;
    bool is_reached = op_is(op, "graph.dequantize");
    for (int i = 0; i < op_operand_count(op); i++)
      is_reached |= map_get(&reached, op_operand(op, i).ptr) != NULL;
    if (is_reached)
      VEC_PUSH(arena, &after, op);
    if (is_reached && !op_is(op, "graph.quantize"))
      map_put(arena, &reached, op_result(op, 0).ptr, op.ptr);
  }
  for (int k = after.count - 1; k >= 0; k--) {
    MlirOperation op = after.items[k];
    if (op_is(op, "graph.quantize"))
      map_put(arena, &needed, op_result(op, 0).ptr, op.ptr);
    for (int i = 0; map_get(&needed, op_result(op, 0).ptr) && i < op_operand_count(op); i++)
      map_put(arena, &needed, op_operand(op, i).ptr, op.ptr);
  }
  for (int k = 0; k < after.count; k++)
    if (map_get(&needed, op_result(after.items[k], 0).ptr))
      VEC_PUSH(arena, &between, after.items[k]);
  return between;
}

bool op_is_on_npu(MlirOperation op) {
  const char *device = op.ptr ? op_string(op, DEVICE_ATTRIBUTE) : NULL;
  return device && strcmp(device, "npu") == 0;
}

void op_place_on_npu(MlirOperation op) {
  op_set_attribute(op, DEVICE_ATTRIBUTE, string_attribute(op_context(op), "npu"));
}

static MlirAttribute field(MlirAttribute entry, const char *name) {
  return mlirDictionaryAttrGetElementByName(entry, string_ref(name));
}

static const char *text_field(MlirAttribute entry, const char *name) {
  const char *text = attribute_text(field(entry, name));
  return text ? text : "";
}

static int64_t count_field(MlirAttribute entry, const char *name) {
  MlirAttribute count = field(entry, name);
  return count.ptr && attribute_has_kind(count, ATTRIBUTE_INT) ? mlirIntegerAttrGetValueInt(count)
                                                               : 0;
}

NodePlacementList module_placement(Arena *arena, MlirOperation module) {
  NodePlacementList placement = {0};
  MlirAttribute entries = op_attribute(module, PLACEMENT_ATTRIBUTE);
  if (!entries.ptr || !mlirAttributeIsAArray(entries))
    return placement;
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(entries); i++) {
    MlirAttribute entry = mlirArrayAttrGetElement(entries, i);
    if (mlirAttributeIsADictionary(entry))
      VEC_PUSH(arena, &placement,
               (NodePlacement){.nodes = text_field(entry, "nodes"),
                               .kind = text_field(entry, "kind"),
                               .is_on_npu = strcmp(text_field(entry, "device"), "npu") == 0,
                               .reason = text_field(entry, "reason"),
                               .is_fallback = field(entry, "fallback").ptr != NULL,
                               .macs = count_field(entry, "macs")});
  }
  return placement;
}

static MlirAttribute with_text(MlirContext context, MlirAttribute entry, const char *name,
                               const char *text) {
  return *text ? dictionary_with(context, entry, name, string_attribute(context, text)) : entry;
}

void module_set_placement(Arena *arena, MlirOperation module, NodePlacementList placement) {
  MlirContext context = op_context(module);
  MlirAttribute *entries = ARENA_NEW(arena, MlirAttribute, placement.count);
  for (int i = 0; i < placement.count; i++) {
    NodePlacement node = placement.items[i];
    MlirAttribute entry = with_text(context, NO_ATTRIBUTE, "kind", node.kind);
    entry = with_text(context, entry, "device", node.is_on_npu ? "npu" : "host");
    if (node.is_fallback)
      entry = dictionary_with(context, entry, "fallback", mlirUnitAttrGet(context));
    if (node.macs)
      entry = dictionary_with(context, entry, "macs", int_attribute(context, node.macs));
    entry = with_text(context, entry, "reason", node.reason);
    entries[i] = with_text(context, entry, "nodes", node.nodes);
  }
  op_set_attribute(module, PLACEMENT_ATTRIBUTE,
                   mlirArrayAttrGet(context, placement.count, entries));
}

const char *node_placement_title(Arena *arena, const NodePlacement *node) {
  return *node->nodes ? arena_printf(arena, "the op '%s' within node '%s'", node->kind, node->nodes)
                      : arena_printf(arena, "an unnamed %s", node->kind);
}
