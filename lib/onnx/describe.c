// What a model declares about its inputs, and the side files that it needs.
#include "onnx/import.h"

#include "onnx/input_flags.h"
#include "support/json.h"

#include <inttypes.h>

static void describe_shape(Text *json, const Onnx__TensorShapeProto *shape) {
  text_printf(json, "[");
  for (size_t i = 0; i < shape->n_dim; i++) {
    text_printf(json, "%s", i ? ", " : "");
    if (dimension_size(shape->dim[i]) >= 0)
      text_printf(json, "%" PRId64, dimension_size(shape->dim[i]));
    else if (dimension_name(shape->dim[i]))
      json_append_string(json, dimension_name(shape->dim[i]));
    else
      text_printf(json, "null");
  }
  text_printf(json, "]");
}

static void describe_inputs(Text *json, const GraphProto *graph) {
  Map initializers = {0};
  for (size_t i = 0; i < graph->n_initializer; i++)
    map_put_string(json->arena, &initializers, proto_string(graph->initializer[i]->name),
                   graph->initializer[i]);
  for (size_t i = 0; i < graph->n_input; i++) {
    const ValueInfoProto *input = graph->input[i];
    text_printf(json, "%s{\"name\": ", i ? ", " : "");
    json_append_string(json, proto_string(input->name));
    text_printf(json, ", \"shape\": ");
    if (declared_shape(input))
      describe_shape(json, declared_shape(input));
    else
      text_printf(json, "null");
    text_printf(json, ", \"has_default\": %s}",
                map_get_string(&initializers, proto_string(input->name)) ? "true" : "false");
  }
}

static void describe_files(Text *json, PathList paths) {
  for (int i = 0; i < paths.count; i++) {
    text_printf(json, "%s", i ? ", " : "");
    json_append_string(json, paths.items[i]);
  }
}

NpucError *onnx_describe(const char *path, MappedFile *bytes, Text *json) {
  WeightFiles files = weight_files_open(json->arena, path, bytes);
  const ModelProto *model;
  NpucError *error = model_file_unpack(json->arena, &files.model->file, &model);
  if (!error) {
    text_printf(json, "{\"inputs\": [");
    describe_inputs(json, model->graph);
    text_printf(json, "], \"files\": [");
    describe_files(json, weight_files_list(&files, model));
    text_printf(json, "]}");
  }
  weight_files_close(&files);
  return error;
}
