// A plugin's graph operators: rows like the built-in ones.
#include "plugin/operator.h"

#include "onnx/import.h"

#include <ctype.h>
#include <string.h>

int npuc_node_operand_count(const NpucNode *node) { return node->node->operands.count; }

MlirType npuc_node_operand_type(const NpucNode *node, int position) {
  TypeList operands = node->node->operands;
  return position >= 0 && position < operands.count ? type_without_layout(operands.items[position])
                                                    : NO_TYPE;
}

MlirAttribute npuc_node_attribute(const NpucNode *node, const char *name) {
  return node_attribute(node->node, name);
}

static MlirType infer(Node *node) {
  const PluginOperator *op = (const PluginOperator *)node->op;
  MlirType result = NO_TYPE;
  NpucError *error = op->infer(&(NpucNode){node}, &result, op->data);
  if (error)
    return node_refuse(node, "%s", take_message(node->arena, error));
  if (!result.ptr || !mlirTypeIsARankedTensor(result) ||
      mlirRankedTensorTypeGetEncoding(result).ptr)
    return node_refuse(node, "got no plain tensor type from its plugin's 'infer' function");
  return result;
}

static NpucError *check_onnx(NpucRegistry *registry, const GraphOp *op) {
  const char *name = graph_op_kind(op);
  OnnxOpTypes built_in = onnx_supported_op_types(&registry->arena);
  for (int i = 0; !op->onnx_domain && i < built_in.count; i++)
    if (strcmp(built_in.names[i], op->onnx) == 0)
      return registry_refuse(registry, "operator '%s': the ONNX operator %s is already imported",
                             name, op->onnx);
  for (const AttributeDef *def = op->def.attributes; def->name; def++)
    if (def->kind == ATTRIBUTE_SYMBOL || def->kind == ATTRIBUTE_MAP || def->kind == ATTRIBUTE_ANY)
      return registry_refuse(registry, "operator '%s': ONNX cannot give its attribute '%s', %s",
                             name, def->name, attribute_kind_description(def->kind));
  return NULL;
}

// NULL for ONNX's own.
static const char *onnx_domain(NpucRegistry *registry, const char *domain) {
  return domain && *domain && strcmp(domain, "ai.onnx") != 0 ? registry_keep(registry, domain)
                                                             : NULL;
}

NpucError *npuc_register_operator(NpucRegistry *registry,
                                  const NpucOperatorDefinition *definition) {
  static const FusionClass classes[] = {
      [NPUC_FUSION_OPAQUE] = FUSION_OPAQUE,       [NPUC_FUSION_ELEMENTWISE] = FUSION_ELEMENTWISE,
      [NPUC_FUSION_INJECTIVE] = FUSION_INJECTIVE, [NPUC_FUSION_REDUCTION] = FUSION_REDUCTION,
      [NPUC_FUSION_COMPLEX] = FUSION_COMPLEX,
  };
  const char *name = definition->name;
  NpucError *error = registry_check_name(registry, "operator", name, "_");
  if (error)
    return error;
  if (!definition->infer || !definition->define)
    return registry_refuse(registry, "operator '%s' needs an 'infer' and a 'define' function",
                           name);
  if ((unsigned)definition->fusion >= (unsigned)COUNT_OF(classes))
    return registry_refuse(registry, "operator '%s': its fusion class is no NpucFusionClass", name);
  AttributeDefList attributes = {0};
  error = registry_copy_attributes(registry, name, definition->attributes, &attributes);
  if (error)
    return error;
  VEC_PUSH(&registry->arena, &attributes, (AttributeDef){0});
  GraphOp op = {.def = {.name = arena_printf(&registry->arena, "graph.%s", name),
                        .summary = registry_keep(registry, definition->summary),
                        .operands = registry_keep(registry, definition->operands),
                        .results = "result",
                        .attributes = attributes.items,
                        .traits = BRIDGE_PURE},
                .onnx = registry_keep(registry, definition->onnx_op_type),
                .onnx_domain = onnx_domain(registry, definition->onnx_domain),
                .fusion = classes[definition->fusion],
                .keeps_dimensions = definition->keeps_dimensions,
                .infer = infer,
                .lower = lower_plugin_operator};
  if (!op.def.operands || !isalpha((unsigned char)*op.def.operands) ||
      !operand_count_problem(&registry->arena, &op.def, 0))
    return registry_refuse(registry, "operator '%s' must name at least one required operand", name);
  error = op.onnx ? check_onnx(registry, &op) : NULL;
  if (!error)
    VEC_PUSH(&registry->arena, &registry->operators,
             (PluginOperator){op, definition->infer, definition->define, definition->data});
  return error;
}
