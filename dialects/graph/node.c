#include "dialects/graph/graph.h"

#include <assert.h>

const GraphOp *graph_op(MlirOperation op) {
  if (!op_in_dialect(op, "graph"))
    return NULL;
  const OpDef *def = op_def(op);
  return def && !def->regions && !(def->traits & BRIDGE_TERMINATOR) ? (const GraphOp *)def : NULL;
}

Node node_of(Arena *arena, MlirOperation op) {
  Node node = {.arena = arena,
               .context = op_context(op),
               .op = graph_op(op),
               .attributes = op_attribute_dictionary(arena, op)};
  for (int i = 0; i < op_operand_count(op); i++)
    VEC_PUSH(arena, &node.operands, value_type(op_operand(op, i)));
  return node;
}

MlirType node_refuse(Node *node, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!node->problem)
    node->problem = arena_vprintf(node->arena, format, arguments);
  va_end(arguments);
  return NO_TYPE;
}

MlirAttribute node_attribute(const Node *node, const char *name) {
  return mlirDictionaryAttrGetElementByName(node->attributes, string_ref(name));
}

int64_t node_int(const Node *node, const char *name, int64_t absent) {
  MlirAttribute value = node_attribute(node, name);
  return value.ptr ? mlirIntegerAttrGetValueInt(value) : absent;
}

double node_float(const Node *node, const char *name, double absent) {
  MlirAttribute value = node_attribute(node, name);
  return value.ptr ? mlirFloatAttrGetValueDouble(value) : absent;
}

bool node_flag(const Node *node, const char *name, bool absent) {
  MlirAttribute value = node_attribute(node, name);
  return value.ptr ? mlirBoolAttrGetValue(value) : absent;
}

IntList node_ints(const Node *node, const char *name) {
  return attribute_ints(node->arena, node_attribute(node, name));
}

void node_require_same_elements(Node *node, int first) {
  for (int i = first + 1; i < node->operands.count; i++)
    if (!mlirTypeEqual(node_element(node, i), node_element(node, first)))
      node_refuse(node, "needs one element type, but operand %d has %s and operand %d has %s",
                  first, type_text(node->arena, node_element(node, first)), i,
                  type_text(node->arena, node_element(node, i)));
}

// NULL, or the elements that are wanted instead.
static const char *wanted_elements(ElementClass elements, MlirType given) {
  switch (elements) {
  case ELEMENTS_NUMBERS:
    return type_is_bool(given) ? "numbers" : NULL;
  case ELEMENTS_FLOATS:
    return mlirTypeIsAFloat(given) ? NULL : "floats";
  case ELEMENTS_INTEGERS:
    return mlirTypeIsAFloat(given) || type_is_bool(given) ? "integers" : NULL;
  case ELEMENTS_BOOLS:
    return type_is_bool(given) ? NULL : "bools (i1)";
  default:
    return NULL;
  }
}

MlirType node_infer(Node *node) {
  Arena *arena = node->arena;
  const char *problem = operand_count_problem(arena, &node->op->def, node->operands.count);
  if (!problem)
    problem = attributes_problem(arena, &node->op->def, node->attributes);
  if (problem)
    return node_refuse(node, "%s", problem);
  for (int i = 0; i < node->operands.count; i++) {
    problem = graph_type_problem(node->operands.items[i]);
    if (problem)
      return node_refuse(node, "operand %d, %s, %s", i, type_text(arena, node->operands.items[i]),
                         problem);
  }
  assert(node->operands.count > 0);
  const char *wanted = wanted_elements(node->op->elements, node_element(node, 0));
  if (wanted)
    return node_refuse(node, "works on %s, not on %s", wanted,
                       type_text(arena, node_element(node, 0)));
  MlirType result = node->op->infer(node);
  if (node->problem)
    return NO_TYPE;
  problem = graph_type_problem(result);
  return problem ? node_refuse(node, "would give %s, which %s", type_text(arena, result), problem)
                 : result;
}

MlirValue graph_build(Builder *b, const GraphOp *op, OpSpec spec, const char **problem) {
  VEC(MlirNamedAttribute) entries = {0};
  for (int i = 0; i < spec.attribute_count; i++) {
    NamedValue given = spec.attributes[i];
    if (given.value.ptr)
      VEC_PUSH(b->arena, &entries,
               mlirNamedAttributeGet(mlirIdentifierGet(b->context, string_ref(given.name)),
                                     given.value));
  }
  Node node = {.arena = b->arena,
               .context = b->context,
               .op = op,
               .attributes = mlirDictionaryAttrGet(b->context, entries.count, entries.items)};
  for (int i = 0; i < spec.operand_count; i++)
    VEC_PUSH(b->arena, &node.operands, value_type(spec.operands[i]));
  MlirType result = node_infer(&node);
  *problem = node.problem;
  if (!result.ptr)
    return NO_VALUE;
  spec.name = op->def.name;
  spec.results = &result;
  spec.result_count = 1;
  return op_result(ir_op(b, spec), 0);
}
