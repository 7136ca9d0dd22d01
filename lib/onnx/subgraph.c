#include "onnx/subgraph.h"

#include "onnx/bounded.h"
#include "onnx/narrow.h"
#include "support/input_limits.h"

// Takes over all that belongs to one graph.
static void set_scope(Importer *importer, const Importer *source) {
  importer->graph = source->graph;
  importer->tensors_by_name = source->tensors_by_name;
  importer->tensors = source->tensors;
  importer->order = source->order;
  importer->depth = source->depth;
}

bool count_expansion(Importer *importer, size_t nodes, size_t bytes) {
  importer->nested_nodes += nodes;
  importer->nested_bytes += bytes;
  bool has_many = importer->model->graph->n_node + importer->nested_nodes > MOST_NODES;
  if (!importer->excess && (has_many || importer->nested_bytes > MOST_EXPANDED_BYTES))
    importer->excess = arena_printf(
        importer->arena,
        "the model's functions, branches and loops expand to more than %d %s, which is the limit",
        has_many ? MOST_NODES : MOST_EXPANDED_BYTES, has_many ? "nodes" : "bytes");
  return !importer->excess;
}

static void check_limits(OnnxNode *node, const GraphProto *graph) {
  Importer *importer = node->importer;
  if (importer->depth == DEEPEST_CALL)
    onnx_fail(node, "functions, branches and loops are nested more than %d deep", DEEPEST_CALL);
  if (importer->excess ||
      !count_expansion(importer, graph->n_node + 1, onnx__graph_proto__get_packed_size(graph)))
    onnx_fail(node, "%s", importer->excess);
}

static void import_in_own_scope(OnnxNode *node, const GraphProto *graph, const char *role,
                                ValueList arguments, ValueList results) {
  Importer *importer = node->importer, outer = *importer;
  NameList captured = captured_names(node->arena, graph);
  NamedTensor **sources = ARENA_NEW(node->arena, NamedTensor *, captured.count);
  for (int i = 0; i < captured.count; i++) {
    sources[i] = find_tensor(importer, captured.items[i]);
    if (sources[i])
      tensor_value(importer, sources[i]);
  }
  set_scope(importer, &(Importer){.graph = graph, .depth = outer.depth + 1});
  for (int i = 0; i < captured.count; i++)
    if (sources[i])
      define_tensor(importer, captured.items[i])->value = sources[i]->value;
  NpucError *error = index_graph(importer);
  if (error)
    onnx_fail(node, "in its %s, %s", role, npuc_error_message(error));
  npuc_error_free(error);
  for (int i = 0; !node->failed && i < arguments.count; i++)
    find_tensor(importer, graph->input[i]->name)->value = arguments.items[i];
  if (!node->failed)
    import_nodes(importer);
  for (int i = 0; !node->failed && i < results.count; i++) {
    results.items[i] = tensor_value(importer, find_tensor(importer, graph->output[i]->name));
    node->failed = !results.items[i].ptr; // the cause has been recorded
  }
  set_scope(importer, &outer);
}

ValueList import_graph(OnnxNode *node, const GraphProto *graph, const char *role,
                       ValueList arguments, int outputs) {
  ValueList results = {ARENA_NEW(node->arena, MlirValue, outputs + 1), outputs, outputs};
  if (graph->n_input != (size_t)arguments.count || graph->n_output != (size_t)outputs)
    onnx_fail(node, "its %s must have %d inputs and %d outputs, and has %zu and %zu", role,
              arguments.count, outputs, graph->n_input, graph->n_output);
  check_limits(node, graph);
  if (!node->failed)
    import_in_own_scope(node, graph, role, arguments, results);
  return results;
}

ValueList import_subgraph(OnnxNode *node, const char *attribute, ValueList arguments, int outputs) {
  return import_graph(node, onnx_attribute(node, attribute)->g, attribute, arguments, outputs);
}

void require_plain_results(OnnxNode *node, ValueList results) {
  for (int i = 0; i < results.count && !node->failed; i++) {
    const TrueSize *size = first_true_size(bounds_of(node->importer, results.items[i]));
    if (size)
      onnx_fail(node,
                "output %d of its graph has a size that depends on data, from node '%s'; it needs "
                "fixed sizes",
                i, size->origin);
    if (narrow_type_of(node->importer, results.items[i]))
      onnx_fail(node,
                "output %d of its graph is an 8-bit float or has fewer than 8 bits; cast it first",
                i);
  }
}

Trial trial_begin(OnnxNode *node) {
  Importer *importer = node->importer;
  // The problem of an initializer is recorded only once, so it must not be forgotten.
  NameList read = names_read(node->arena, node->proto);
  for (int i = 0; i < read.count; i++)
    tensor_value(importer, find_tensor(importer, read.items[i]));
  Trial trial = {importer->problems, importer->checks.count};
  importer->problems = (Problems){.arena = importer->arena};
  importer->open_trials++;
  return trial;
}

bool trial_end(OnnxNode *node, Trial trial) {
  Importer *importer = node->importer;
  bool succeeded = !node->failed && !importer->problems.groups.count;
  importer->open_trials--;
  importer->problems = trial.problems;
  node->failed = false;
  if (!succeeded)
    importer->checks.count = trial.checks;
  return succeeded;
}
