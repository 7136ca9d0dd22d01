// Operators that the graph dialect has as they are. Their own rows there say what they take.
#include "onnx/emit.h"
#include "onnx/operators.h"
#include "ops/ops.h"

static MlirAttribute converted_attribute(const OnnxNode *node, const AttributeDef *def) {
  if (!onnx_attribute(node, def->name))
    return NO_ATTRIBUTE;
  switch (def->kind) {
  case ATTRIBUTE_INTS:
    return required_ints(node, onnx_ints(node, def->name));
  case ATTRIBUTE_FLOAT:
    return float32_attribute(node, onnx_float(node, def->name, 0));
  case ATTRIBUTE_BOOL:
    return mlirBoolAttrGet(node->b.context, onnx_int(node, def->name, 0) != 0);
  case ATTRIBUTE_STRING:
    return string_attribute(node->b.context, onnx_string(node, def->name, ""));
  default:
    return int_attribute(node->b.context, onnx_int(node, def->name, 0));
  }
}

MlirValue import_directly(OnnxNode *node) {
  const OpDef *def = &graph_op_in(node->b.context, node->op->graph_op)->def;
  VEC(NamedValue) attributes = {0};
  for (const AttributeDef *attribute = def->attributes; attribute && attribute->name; attribute++)
    VEC_PUSH(node->arena, &attributes,
             (NamedValue){attribute->name, converted_attribute(node, attribute)});
  ValueList operands = node->inputs;
  while (operands.count && !operands.items[operands.count - 1].ptr)
    operands.count--;
  return EMIT(node, def->name, OPERAND_LIST(operands), .attributes = attributes.items,
              .attribute_count = attributes.count);
}

static AttributeRule rule_for(const AttributeDef *def) {
  return (AttributeRule){
      .name = def->name,
      .kind = def->kind == ATTRIBUTE_INTS     ? ONNX_INTS
              : def->kind == ATTRIBUTE_FLOAT  ? ONNX_FLOAT
              : def->kind == ATTRIBUTE_STRING ? ONNX_STRING
                                              : ONNX_INT,
      .required = !def->optional,
      .choices = def->kind == ATTRIBUTE_BOOL ? "0,1" : NULL,
  };
}

const OnnxOperator *direct_operator(const OnnxNode *node) {
  Arena *arena = node->arena;
  const char *domain = is_default_domain(node->proto->domain) ? "" : node->proto->domain;
  const GraphOp *op =
      graph_op_for_onnx(node->b.context, domain, proto_string(node->proto->op_type));
  if (!op)
    return NULL;
  VEC(AttributeRule) rules = {0};
  for (const AttributeDef *def = op->def.attributes; def && def->name; def++)
    VEC_PUSH(arena, &rules, rule_for(def));
  VEC_PUSH(arena, &rules, (AttributeRule){0});
  // The graph operator counts its own operands.
  OnnxOperator row = {op->onnx,
                      1,
                      ANY_NUMBER,
                      .import = import_directly,
                      .graph_op = op->def.name,
                      .attributes = rules.items,
                      .operands = op->def.operands};
  return arena_copy(arena, &row, 1, sizeof row);
}
