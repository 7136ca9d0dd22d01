// The results of @main: the outputs of the graph, then those of --output.
#include "ir/hidden_results.h"
#include "onnx/bounded.h"
#include "onnx/input_flags.h"
#include "onnx/narrow.h"
#include "onnx/tensor_data.h"
#include "support/spelling.h"

#include <string.h>

enum { MAX_LISTED_TENSORS = 200 };

static NpucError *unknown_tensor_error(const Importer *importer, const char *name) {
  Text text = {.arena = importer->arena};
  Suggestion suggestion = {.typed = name};
  const char *node_output = NULL;
  int count = 0;
  for (int i = 0; i < importer->tensors.count; i++) {
    const NamedTensor *tensor = importer->tensors.items[i];
    if (tensor->producer == NO_NODE)
      continue;
    const char *node_name = proto_string(importer->graph->node[tensor->producer]->name);
    if (!node_output && *name && strcmp(node_name, name) == 0)
      node_output = tensor->name;
    suggestion_offer(&suggestion, tensor->name);
    if (count++ < MAX_LISTED_TENSORS)
      text_printf(&text, "%s '%s'", text.length ? "," : "; the nodes' outputs are", tensor->name);
  }
  if (count > MAX_LISTED_TENSORS)
    text_printf(&text, " and %d more", count - MAX_LISTED_TENSORS);
  if (node_output)
    return error_new("--output %s: that is a node, and its output is called '%s'", name,
                     node_output);
  const char *hint = suggestion.best
                         ? arena_printf(importer->arena, " (did you mean '%s'?)", suggestion.best)
                         : "";
  return error_new("--output %s: no tensor is called '%s'%s%s", name, name, hint,
                   text_string(&text));
}

NpucError *read_output_flags(Importer *importer) {
  OnnxFlagValues names = importer->options->outputs;
  for (int i = 0; i < names.count; i++)
    if (!find_tensor(importer, names.items[i]))
      return unknown_tensor_error(importer, names.items[i]);
  return NULL;
}

// Tools write an empty shape or a size of 0 where they mean "unknown", so neither counts.
static bool shape_conflicts(const Onnx__TensorShapeProto *declared, Shape actual) {
  if (!declared || !declared->n_dim)
    return false;
  bool same_rank = declared->n_dim == (size_t)actual.rank;
  for (size_t i = 0; i < declared->n_dim; i++) {
    int64_t size = dimension_size(declared->dim[i]);
    if (size > 0 && (!same_rank || size != actual.dims[i]))
      return true;
  }
  return false;
}

static const char *declaration_problem(Importer *importer, const ValueInfoProto *output,
                                       MlirType actual) {
  Arena *arena = importer->arena;
  const Onnx__TypeProto__Tensor *declared = declared_tensor(output);
  if (!declared)
    return output->type && output->type->value_case ? "only tensors are supported" : NULL;
  if (declared->elem_type && declared->elem_type != (int)element_code(element_of(actual))) {
    MlirType element;
    const char *problem =
        onnx_element_type(arena, importer->builder.context, declared->elem_type, &element);
    return problem ? problem
                   : arena_printf(arena, "it is declared as %s, but the graph computes %s",
                                  onnx_type_text(arena, tensor_type(shape_of(actual), element)),
                                  onnx_type_text(arena, actual));
  }
  return NULL;
}

// Exporters get shapes wrong, as with ceil_mode, and the operators alone say what a model computes.
static void check_declared_shape(Importer *importer, const ValueInfoProto *output,
                                 MlirType actual) {
  Arena *arena = importer->arena;
  const OnnxOptions *options = importer->options;
  if (options->warn && shape_conflicts(declared_shape(output), shape_of(actual)))
    options->warn(arena_printf(arena,
                               "output '%s' is declared with the shape %s, but the graph computes "
                               "%s; the declaration is ignored",
                               proto_string(output->name),
                               declared_shape_text(arena, declared_shape(output)),
                               onnx_type_text(arena, actual)),
                  options->warn_data);
}

typedef struct {
  ValueList values;
  VEC(MlirAttribute) dictionaries;
  Map tensors;
  VEC(const TrueSize *) sizes; // each is named after its position
} Results;

static const char *size_name(Arena *arena, int position) {
  return arena_printf(arena, "size_%d", position);
}

// Null for a tensor of a fixed shape.
static MlirAttribute size_names(Importer *importer, Results *results, MlirValue value) {
  Bounds bounds = bounds_of(importer, value);
  if (!first_true_size(bounds))
    return NO_ATTRIBUTE;
  const char *names[MAX_RANK];
  int rank = value_shape(value).rank;
  for (int d = 0; d < rank; d++) {
    int position = 0;
    while (position < results->sizes.count && results->sizes.items[position] != bounds.sizes[d])
      position++;
    if (bounds.sizes[d] && position == results->sizes.count)
      VEC_PUSH(importer->arena, &results->sizes, bounds.sizes[d]);
    names[d] = bounds.sizes[d] ? size_name(importer->arena, position) : "";
  }
  return strings_attribute(importer->builder.context, names, rank);
}

static MlirValue add_result(Importer *importer, Results *results, NamedTensor *tensor) {
  MlirContext context = importer->builder.context;
  MlirValue value = tensor_value(importer, tensor);
  VEC_PUSH(importer->arena, &results->values, value);
  MlirAttribute named = dictionary_with(context, NO_ATTRIBUTE, NAME_ATTRIBUTE,
                                        string_attribute(context, tensor->name));
  VEC_PUSH(importer->arena, &results->dictionaries,
           dictionary_with(context, named, SIZES_ATTRIBUTE, size_names(importer, results, value)));
  const NarrowType *narrow = narrow_type_of(importer, value);
  if (narrow)
    problems_add(&importer->problems, "output", tensor->name,
                 arena_printf(importer->arena,
                              "the element type %s is not supported in an output; add a Cast",
                              onnx_data_type_name(narrow->code)));
  map_put(importer->arena, &results->tensors, tensor, tensor);
  return value;
}

static void add_hidden_result(Importer *importer, Results *results, MlirValue value,
                              const char *attribute, const char *text) {
  MlirContext context = importer->builder.context;
  VEC_PUSH(importer->arena, &results->values, value);
  VEC_PUSH(importer->arena, &results->dictionaries,
           dictionary_with(context, NO_ATTRIBUTE, attribute, string_attribute(context, text)));
}

void import_outputs(Importer *importer) {
  Results results = {0};
  for (size_t i = 0; i < importer->graph->n_output; i++) {
    const ValueInfoProto *output = importer->graph->output[i];
    NamedTensor *tensor = find_tensor(importer, output->name);
    MlirValue value = add_result(importer, &results, tensor);
    const char *problem = value.ptr && !narrow_type_of(importer, value)
                              ? declaration_problem(importer, output, value_type(value))
                              : NULL;
    if (problem)
      problems_add(&importer->problems, "output", tensor->name, problem);
    else if (value.ptr && !first_true_size(bounds_of(importer, value)))
      check_declared_shape(importer, output, value_type(value));
  }
  for (int i = 0; i < importer->options->outputs.count; i++) {
    NamedTensor *tensor = find_tensor(importer, importer->options->outputs.items[i]);
    if (!map_get(&results.tensors, tensor))
      add_result(importer, &results, tensor);
  }
  if (importer->problems.groups.count)
    return;
  for (int i = 0; i < results.sizes.count; i++)
    add_hidden_result(importer, &results, results.sizes.items[i]->count, SIZE_ATTRIBUTE,
                      size_name(importer->arena, i));
  for (int i = 0; i < importer->checks.count; i++)
    add_hidden_result(importer, &results, importer->checks.items[i].status, CHECK_ATTRIBUTE,
                      importer->checks.items[i].message);
  ir_return(&importer->builder, results.values);
  function_set_dictionaries(importer->function, "res_attrs", results.dictionaries.items,
                            results.dictionaries.count);
}
