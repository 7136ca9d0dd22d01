// If, whose condition is evaluated at compile time, so that only one branch is imported.
#include "onnx/operators.h"
#include "onnx/tensor_data.h"

// Takes over all that belongs to one graph.
static void set_scope(Importer *importer, const Importer *source) {
  importer->graph = source->graph;
  importer->tensors_by_name = source->tensors_by_name;
  importer->tensors = source->tensors;
  importer->order = source->order;
}

static void import_branch(OnnxNode *node, const char *name) {
  Importer *importer = node->importer;
  const GraphProto *branch = onnx_attribute(node, name)->g;
  if (branch->n_input || branch->n_output != node->proto->n_output) {
    onnx_fail(node, "its %s must have no inputs and %zu outputs, and has %zu and %zu", name,
              node->proto->n_output, branch->n_input, branch->n_output);
    return;
  }
  NameList captured = captured_names(node->arena, branch);
  MlirValue *values = ARENA_NEW(node->arena, MlirValue, captured.count);
  for (int i = 0; i < captured.count; i++)
    values[i] = tensor_value(importer, find_tensor(importer, captured.items[i]));

  Importer outer = *importer;
  set_scope(importer, &(Importer){.graph = branch});
  for (int i = 0; i < captured.count; i++)
    define_tensor(importer, captured.items[i])->value = values[i];
  NpucError *error = index_graph(importer);
  if (error)
    onnx_fail(node, "in its %s, %s", name, npuc_error_message(error));
  else
    import_nodes(importer);
  npuc_error_free(error);
  for (size_t i = 0; !node->failed && i < branch->n_output; i++) {
    node->outputs[i] = tensor_value(importer, find_tensor(importer, branch->output[i]->name));
    node->failed = !node->outputs[i].ptr; // the cause has been recorded
  }
  set_scope(importer, &outer);
}

static MlirValue import_if(OnnxNode *node) {
  MlirValue condition = onnx_input(node, 0);
  if (!type_is_bool(value_element(condition)) || shape_elements(value_shape(condition)) != 1)
    return onnx_fail(node, "its condition must be one bool, not %s",
                     onnx_type_text(node->arena, value_type(condition)));
  condition = onnx_input_constant(node, 0, "condition");
  IntList holds = condition.ptr ? constant_ints(node, condition) : (IntList){0};
  if (holds.count)
    import_branch(node, holds.items[0] ? "then_branch" : "else_branch");
  return node->outputs[0];
}

const OnnxOperator onnx_branch_operators[] = {
    {"If", 1, 1, .import = import_if, .further_outputs = ANY_NUMBER,
     ACCEPTS({"then_branch", .kind = ONNX_GRAPH, .required = true},
             {"else_branch", .kind = ONNX_GRAPH, .required = true})},
    {0},
};
