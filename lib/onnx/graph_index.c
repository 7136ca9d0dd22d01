// What defines each name of a graph, and an order in which its nodes can be imported.
#include "onnx/importer.h"

const char *node_label(Arena *arena, const NodeProto *node) {
  if (*proto_string(node->name))
    return node->name;
  for (size_t i = 0; i < node->n_output; i++)
    if (*node->output[i])
      return arena_printf(arena, "%s_%s", proto_string(node->op_type), node->output[i]);
  return proto_string(node->op_type);
}

NameList names_read(Arena *arena, const NodeProto *node) {
  NameList names = {0};
  for (size_t i = 0; i < node->n_input; i++)
    if (*node->input[i])
      VEC_PUSH(arena, &names, node->input[i]);
  for (size_t i = 0; i < node->n_attribute; i++) {
    const GraphProto *branch = node->attribute[i]->g;
    NameList captured = branch ? captured_names(arena, branch) : (NameList){0};
    for (int k = 0; k < captured.count; k++)
      VEC_PUSH(arena, &names, captured.items[k]);
  }
  return names;
}

// False when the set had the name.
static bool add_name(Arena *arena, Map *set, const char *name) {
  if (map_get_string(set, proto_string(name)))
    return false;
  map_put_string(arena, set, proto_string(name), set);
  return true;
}

NameList captured_names(Arena *arena, const GraphProto *graph) {
  Map seen = {0};
  for (size_t i = 0; i < graph->n_input; i++)
    add_name(arena, &seen, graph->input[i]->name);
  for (size_t i = 0; i < graph->n_initializer; i++)
    add_name(arena, &seen, graph->initializer[i]->name);
  for (size_t i = 0; i < graph->n_sparse_initializer; i++)
    if (graph->sparse_initializer[i]->values)
      add_name(arena, &seen, graph->sparse_initializer[i]->values->name);
  for (size_t i = 0; i < graph->n_node; i++)
    for (size_t k = 0; k < graph->node[i]->n_output; k++)
      add_name(arena, &seen, graph->node[i]->output[k]);
  NameList captured = {0};
  for (size_t i = 0; i < graph->n_node; i++) {
    NameList read = names_read(arena, graph->node[i]);
    for (int k = 0; k < read.count; k++)
      if (add_name(arena, &seen, read.items[k]))
        VEC_PUSH(arena, &captured, read.items[k]);
  }
  for (size_t i = 0; i < graph->n_output; i++)
    if (add_name(arena, &seen, graph->output[i]->name))
      VEC_PUSH(arena, &captured, proto_string(graph->output[i]->name));
  return captured;
}

NamedTensor *define_tensor(Importer *importer, const char *name) {
  NamedTensor *tensor = ARENA_NEW(importer->arena, NamedTensor, 1);
  *tensor = (NamedTensor){.name = proto_string(name), .producer = NO_NODE};
  map_put_string(importer->arena, &importer->tensors_by_name, tensor->name, tensor);
  VEC_PUSH(importer->arena, &importer->tensors, tensor);
  return tensor;
}

static NpucError *define_inputs(Importer *importer) {
  const GraphProto *graph = importer->graph;
  for (size_t i = 0; i < graph->n_input; i++) {
    const char *name = proto_string(graph->input[i]->name);
    if (!*name)
      return error_new("input %zu of the graph has no name", i);
    if (find_tensor(importer, name))
      return error_new("two inputs are called '%s'", name);
    define_tensor(importer, name)->is_input = true;
  }
  return NULL;
}

static NpucError *define_initializer(Importer *importer, const TensorProto *initializer,
                                     bool is_sparse) {
  NamedTensor *tensor = find_tensor(importer, initializer->name);
  if (tensor && tensor->initializer)
    return error_new("two initializers are called '%s'", tensor->name);
  if (!tensor)
    tensor = define_tensor(importer, initializer->name);
  tensor->initializer = initializer;
  tensor->is_sparse = is_sparse;
  return NULL;
}

static NpucError *define_node_outputs(Importer *importer, int position) {
  const NodeProto *node = importer->graph->node[position];
  for (size_t i = 0; i < node->n_output; i++) {
    if (!*node->output[i])
      continue;
    if (find_tensor(importer, node->output[i]))
      return error_new("node '%s' defines '%s', which is already defined",
                       node_label(importer->arena, node), node->output[i]);
    define_tensor(importer, node->output[i])->producer = position;
  }
  return NULL;
}

static void note_declarations(Importer *importer, ValueInfoProto *const *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    NamedTensor *tensor = find_tensor(importer, values[i]->name);
    if (tensor)
      tensor->declared = values[i];
  }
}

static NpucError *define_tensors(Importer *importer) {
  const GraphProto *graph = importer->graph;
  NpucError *error = define_inputs(importer);
  for (size_t i = 0; !error && i < graph->n_initializer; i++)
    error = define_initializer(importer, graph->initializer[i], false);
  for (size_t i = 0; !error && i < graph->n_sparse_initializer; i++)
    if (graph->sparse_initializer[i]->values)
      error = define_initializer(importer, graph->sparse_initializer[i]->values, true);
  for (size_t i = 0; !error && i < graph->n_node; i++)
    error = define_node_outputs(importer, (int)i);
  for (size_t i = 0; !error && i < graph->n_output; i++) {
    if (!find_tensor(importer, graph->output[i]->name))
      return error_new("the output '%s' is not defined by any node, input or initializer",
                       proto_string(graph->output[i]->name));
  }
  note_declarations(importer, graph->value_info, graph->n_value_info);
  note_declarations(importer, graph->output, graph->n_output);
  return error;
}

typedef enum { UNSEEN, ON_PATH, PLACED } Progress;

typedef struct {
  int node;
  NameList inputs;
  int next_input;
} Visit;

static Visit visit_of(const Importer *importer, int node) {
  return (Visit){.node = node, .inputs = names_read(importer->arena, importer->graph->node[node])};
}

typedef VEC(Visit) Path;

static NpucError *cycle_error(const Importer *importer, const Path *path, int first) {
  Text text = {.arena = importer->arena};
  NodeProto *const *nodes = importer->graph->node;
  text_printf(&text, "'%s'", node_label(importer->arena, nodes[first]));
  for (int i = path->count - 1;; i--) {
    text_printf(&text, " -> '%s'", node_label(importer->arena, nodes[path->items[i].node]));
    if (path->items[i].node == first)
      return error_new("the graph has a cycle: %s", text_string(&text));
  }
}

// Depth first from each node in turn, so that a sorted graph keeps its order.
static NpucError *sort_nodes(Importer *importer) {
  Arena *arena = importer->arena;
  const GraphProto *graph = importer->graph;
  Progress *progress = ARENA_NEW(arena, Progress, graph->n_node);
  Path path = {0};
  for (int root = 0; root < (int)graph->n_node; root++) {
    if (progress[root] == UNSEEN)
      VEC_PUSH(arena, &path, visit_of(importer, root));
    while (path.count) {
      Visit *visit = &path.items[path.count - 1];
      const NodeProto *node = graph->node[visit->node];
      progress[visit->node] = ON_PATH;
      if (visit->next_input == visit->inputs.count) {
        progress[visit->node] = PLACED;
        VEC_PUSH(arena, &importer->order, visit->node);
        path.count--;
        continue;
      }
      const char *name = visit->inputs.items[visit->next_input++];
      NamedTensor *tensor = find_tensor(importer, name);
      if (!tensor)
        return error_new("node '%s' reads '%s', which is not defined by any node, input or "
                         "initializer",
                         node_label(arena, node), name);
      if (tensor->producer == NO_NODE || progress[tensor->producer] == PLACED)
        continue;
      if (progress[tensor->producer] == ON_PATH)
        return cycle_error(importer, &path, tensor->producer);
      VEC_PUSH(arena, &path, visit_of(importer, tensor->producer));
    }
  }
  return NULL;
}

NpucError *index_graph(Importer *importer) {
  NpucError *error = define_tensors(importer);
  return error ? error : sort_nodes(importer);
}
