// The functions that a model defines. A call is imported as a copy of the function's nodes, in
// which the call's attributes and omitted inputs have been filled in.
#include "onnx/operators.h"
#include "onnx/subgraph.h"

#include <inttypes.h>
#include <string.h>

typedef Onnx__FunctionProto FunctionProto;

typedef struct {
  const FunctionProto *proto;
  bool is_open, is_ambiguous;
} ModelFunction;

static const char *function_key(Arena *arena, const char *domain, const char *name,
                                const char *overload) {
  domain = is_default_domain(domain) ? "" : domain;
  return arena_printf(arena, "%zu %zu %s%s%s", strlen(domain), strlen(proto_string(name)), domain,
                      proto_string(name), proto_string(overload));
}

void index_functions(Importer *importer) {
  Arena *arena = importer->arena;
  for (size_t i = 0; i < importer->model->n_functions; i++) {
    const FunctionProto *proto = importer->model->functions[i];
    const char *key = function_key(arena, proto->domain, proto->name, proto->overload);
    ModelFunction function = {proto, .is_ambiguous = map_get_string(&importer->functions, key)};
    map_put_string(arena, &importer->functions, key,
                   arena_copy(arena, &function, 1, sizeof function));
  }
}

static ModelFunction *function_of(const OnnxNode *node) {
  const NodeProto *call = node->proto;
  return node->importer->model->n_functions
             ? map_get_string(
                   &node->importer->functions,
                   function_key(node->arena, call->domain, call->op_type, call->overload))
             : NULL;
}

bool calls_function(const OnnxNode *node) { return function_of(node) != NULL; }

typedef struct {
  OnnxNode *node;
  const FunctionProto *function;
  size_t label_length;
  Map omitted; // the names of inputs
} Call;

static const AttributeProto *default_attribute(const FunctionProto *function, const char *name) {
  for (size_t i = 0; i < function->n_attribute_proto; i++)
    if (strcmp(proto_string(function->attribute_proto[i]->name), name) == 0)
      return function->attribute_proto[i];
  return NULL;
}

static NodeProto **bound_nodes(const Call *call, NodeProto *const *nodes, size_t count);

// NULL for a reference to an attribute that has neither been given nor has a default.
static AttributeProto *bound_attribute(const Call *call, const AttributeProto *attribute) {
  Arena *arena = call->node->arena;
  const char *reference = proto_string(attribute->ref_attr_name);
  const AttributeProto *source = *reference ? onnx_attribute(call->node, reference) : attribute;
  if (!source)
    source = default_attribute(call->function, reference);
  if (!source)
    return NULL;
  AttributeProto *copy = arena_copy(arena, source, 1, sizeof *source);
  copy->name = attribute->name;
  if (!*reference && copy->g) {
    copy->g = arena_copy(arena, copy->g, 1, sizeof *copy->g);
    copy->g->node = bound_nodes(call, copy->g->node, copy->g->n_node);
  }
  return copy;
}

static NodeProto *bound_node(const Call *call, const NodeProto *node) {
  Arena *arena = call->node->arena;
  NodeProto *copy = arena_copy(arena, node, 1, sizeof *node);
  if (count_expansion(call->node->importer, 0, call->label_length))
    copy->name = arena_printf(arena, "%s/%s", call->node->label, node_label(arena, node));
  copy->input = ARENA_NEW(arena, char *, node->n_input);
  for (size_t i = 0; i < node->n_input; i++)
    copy->input[i] = map_get_string(&call->omitted, node->input[i]) ? "" : node->input[i];
  while (copy->n_input && !*copy->input[copy->n_input - 1])
    copy->n_input--;
  copy->attribute = ARENA_NEW(arena, AttributeProto *, node->n_attribute);
  copy->n_attribute = 0;
  for (size_t i = 0; i < node->n_attribute; i++) {
    AttributeProto *attribute = bound_attribute(call, node->attribute[i]);
    if (attribute)
      copy->attribute[copy->n_attribute++] = attribute;
  }
  return copy;
}

static NodeProto **bound_nodes(const Call *call, NodeProto *const *nodes, size_t count) {
  NodeProto **copies = ARENA_NEW(call->node->arena, NodeProto *, count);
  for (size_t i = 0; i < count; i++)
    copies[i] = bound_node(call, nodes[i]);
  return copies;
}

static ValueInfoProto *value_named(Arena *arena, char *name) {
  ValueInfoProto value = ONNX__VALUE_INFO_PROTO__INIT;
  value.name = name;
  return arena_copy(arena, &value, 1, sizeof value);
}

// With only the inputs and outputs that the call has.
static GraphProto bound_graph(Call *call, ValueList *arguments) {
  OnnxNode *node = call->node;
  const FunctionProto *function = call->function;
  GraphProto graph = ONNX__GRAPH_PROTO__INIT;
  graph.input = ARENA_NEW(node->arena, ValueInfoProto *, function->n_input);
  for (int i = 0; i < (int)function->n_input; i++) {
    if (!onnx_input(node, i).ptr) {
      map_put_string(node->arena, &call->omitted, function->input[i], call);
      continue;
    }
    graph.input[graph.n_input++] = value_named(node->arena, function->input[i]);
    VEC_PUSH(node->arena, arguments, onnx_input(node, i));
  }
  graph.output = ARENA_NEW(node->arena, ValueInfoProto *, function->n_output);
  for (int i = 0; i < (int)function->n_output; i++)
    if (onnx_has_output(node, i))
      graph.output[graph.n_output++] = value_named(node->arena, function->output[i]);
  graph.node = bound_nodes(call, function->node, function->n_node);
  graph.n_node = function->n_node;
  return graph;
}

static int64_t function_opset(OnnxNode *node, const FunctionProto *function) {
  int64_t version = node->opset;
  for (size_t i = 0; i < function->n_opset_import; i++) {
    if (!is_default_domain(function->opset_import[i]->domain))
      continue;
    version = function->opset_import[i]->version;
    if (version < OLDEST_OPSET || version > NEWEST_OPSET)
      onnx_fail(node, "its function uses opset %" PRId64 ", and opsets %d to %d are supported",
                version, OLDEST_OPSET, NEWEST_OPSET);
  }
  return version;
}

static void check_call(OnnxNode *node, const ModelFunction *function) {
  const FunctionProto *proto = function->proto;
  if (function->is_open)
    onnx_fail(node, "its function calls itself; a model cannot be recursive");
  if (function->is_ambiguous)
    onnx_fail(node, "the model defines its function twice");
  if (node->proto->n_input > proto->n_input || node->proto->n_output > proto->n_output)
    onnx_fail(node, "it has %zu inputs and %zu outputs, but its function has %zu and %zu",
              node->proto->n_input, node->proto->n_output, proto->n_input, proto->n_output);
}

MlirValue import_call(OnnxNode *node) {
  Importer *importer = node->importer;
  ModelFunction *function = function_of(node);
  check_call(node, function);
  int64_t opset = function_opset(node, function->proto);
  if (node->failed)
    return NO_VALUE;
  Call call = {node, function->proto, .label_length = strlen(node->label)};
  ValueList arguments = {0};
  GraphProto graph = bound_graph(&call, &arguments);
  // A function sees none of its caller's names.
  Map names = importer->tensors_by_name;
  importer->tensors_by_name = (Map){0};
  importer->opset = opset;
  function->is_open = true;
  ValueList results = import_graph(node, &graph, "function", arguments, (int)graph.n_output);
  function->is_open = false;
  importer->opset = node->opset;
  importer->tensors_by_name = names;
  for (int i = 0, next = 0; i < (int)node->proto->n_output; i++)
    if (onnx_has_output(node, i))
      node->outputs[i] = results.items[next++];
  return node->outputs[0];
}
