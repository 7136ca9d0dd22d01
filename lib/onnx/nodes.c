// Imports the nodes in order, and carries on past those that fail.
#include "onnx/bounded.h"
#include "onnx/emit.h"
#include "onnx/input_flags.h"
#include "onnx/narrow.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"

// False when an input is unknown because of an earlier problem.
static bool gather_inputs(OnnxNode *node) {
  bool known = true;
  for (size_t i = 0; i < node->proto->n_input; i++) {
    const char *name = node->proto->input[i];
    MlirValue value =
        *name ? tensor_value(node->importer, find_tensor(node->importer, name)) : NO_VALUE;
    known &= value.ptr || !*name;
    VEC_PUSH(node->arena, &node->inputs, value);
  }
  return known;
}

// Null unless the model declares the tensor's whole type.
static MlirValue stand_in(Importer *importer, NamedTensor *tensor) {
  const Onnx__TensorShapeProto *shape = declared_shape(tensor->declared);
  if (!shape || importer->open_trials)
    return NO_VALUE;
  int64_t *dims = ARENA_NEW(importer->arena, int64_t, shape->n_dim);
  for (size_t i = 0; i < shape->n_dim; i++)
    dims[i] = dimension_size(shape->dim[i]);
  MlirType element, type;
  if (onnx_element_type(importer->arena, importer->builder.context,
                        declared_tensor(tensor->declared)->elem_type, &element) ||
      onnx_tensor_type(importer->arena, dims, shape->n_dim, element, &type))
    return NO_VALUE;
  return add_argument(importer, type, (Argument){.tensor = tensor, .is_stand_in = true});
}

// So that the result is rounded once, and no step on the way overflows.
static MlirValue import_widened(OnnxNode *node) {
  MlirType element = value_element(node->inputs.items[0]);
  if (!type_is_half(element))
    return node->op->import(node);
  for (int i = 0; i < node->inputs.count; i++) {
    MlirValue *input = &node->inputs.items[i];
    if (input->ptr && mlirTypeEqual(value_element(*input), element))
      *input = emit_cast(node, *input, type_widened(element));
  }
  MlirValue first = node->op->import(node);
  for (size_t i = 1; i < node->proto->n_output; i++)
    if (node->outputs[i].ptr && mlirTypeIsAFloat(value_element(node->outputs[i])))
      node->outputs[i] = emit_cast(node, node->outputs[i], element);
  return emit_cast(node, first, element);
}

static void import_outputs_of(OnnxNode *node) {
  check_narrow_inputs(node);
  if (!node->failed)
    node->outputs[0] = node->op->accumulates ? import_widened(node) : node->op->import(node);
  if (!node->failed)
    keep_narrow_type(node);
  follow_size_lists(node);
}

static void import_node(Importer *importer, const NodeProto *proto) {
  OnnxNode node = {
      .importer = importer,
      .arena = importer->arena,
      .b = importer->builder,
      .proto = proto,
      .label = node_label(importer->arena, proto),
      .opset = importer->opset,
      .outputs = ARENA_NEW(importer->arena, MlirValue, proto->n_output + 1),
  };
  node.b.location = location_named(node.b.context, node.label);
  match_operator(&node);
  if (!gather_inputs(&node))
    node.failed = true;
  if (!node.failed)
    import_with_bounds(&node, import_outputs_of);
  for (size_t i = 0; i < proto->n_output; i++) {
    NamedTensor *tensor = *proto->output[i] ? find_tensor(importer, proto->output[i]) : NULL;
    if (tensor)
      tensor->value = node.failed ? stand_in(importer, tensor) : node.outputs[i];
  }
}

void import_nodes(Importer *importer) {
  for (int i = 0; i < importer->order.count && !importer->excess; i++)
    import_node(importer, importer->graph->node[importer->order.items[i]]);
}
