#include "onnx/input_flags.h"

#include "ir/shape_flag.h"
#include "onnx/tensor_data.h"
#include "runtime/tensor_file.h"
#include "support/element_type.h"
#include "support/parse.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

const char *declared_shape_text(Arena *arena, const Onnx__TensorShapeProto *shape) {
  Text text = {.arena = arena};
  text_printf(&text, "[");
  for (size_t i = 0; i < shape->n_dim; i++) {
    const DimensionProto *dim = shape->dim[i];
    if (dimension_size(dim) >= 0)
      text_printf(&text, "%s%" PRId64, i ? "," : "", dimension_size(dim));
    else
      text_printf(&text, "%s%s", i ? "," : "", dimension_name(dim) ? dimension_name(dim) : "?");
  }
  text_printf(&text, "]");
  return text_string(&text);
}

// Returns the names as text, and adds them to `names`.
static const char *collect_dimension_names(const Importer *importer, Map *names) {
  Text text = {.arena = importer->arena};
  for (size_t i = 0; i < importer->graph->n_input; i++) {
    const Onnx__TensorShapeProto *shape = declared_shape(importer->graph->input[i]);
    for (size_t d = 0; shape && d < shape->n_dim; d++) {
      const char *name = dimension_name(shape->dim[d]);
      if (!name || map_get_string(names, name))
        continue;
      map_put_string(importer->arena, names, name, (void *)name);
      text_printf(&text, "%s'%s'", text.length ? ", " : "", name);
    }
  }
  return text_string(&text);
}

static NpucError *bind_dimension(Arena *arena, InputFlags *flags, const char *name, int64_t size) {
  const int64_t *earlier = map_get_string(&flags->dims, name);
  if (earlier && *earlier != size)
    return error_new("the dimension '%s' is given as both %" PRId64 " and %" PRId64, name, *earlier,
                     size);
  map_put_string(arena, &flags->dims, name, arena_copy(arena, &size, 1, sizeof size));
  return NULL;
}

static NpucError *read_dim(Importer *importer, InputFlags *flags, const char *text) {
  const char *equals = strrchr(text, '=');
  int64_t size;
  if (!equals || !parse_integer(equals + 1, &size) || size < 0)
    return error_new("expected NAME=N, where N is a size, such as batch=1");
  const char *name = arena_string(importer->arena, text, (size_t)(equals - text));
  Map names = {0};
  const char *known = collect_dimension_names(importer, &names);
  if (map_get_string(&names, name))
    return bind_dimension(importer->arena, flags, name, size);
  if (!names.count)
    return error_new("no input has a symbolic dimension, so none is called '%s'", name);
  return error_new("no input has a dimension called '%s'; the symbolic dimensions are %s", name,
                   known);
}

// Either side of NAME=VALUE may hold '=', so the longest name of an input wins.
static NpucError *split_at_input(const Importer *importer, const char *text, size_t *position,
                                 const char **value) {
  const GraphProto *graph = importer->graph;
  *value = NULL;
  for (size_t i = 0; i < graph->n_input; i++) {
    size_t length = strlen(graph->input[i]->name);
    if (strncmp(text, graph->input[i]->name, length) == 0 && text[length] == '=' &&
        (!*value || text + length >= *value)) {
      *position = i;
      *value = text + length + 1;
    }
  }
  if (*value)
    return NULL;
  Text names = {.arena = importer->arena};
  for (size_t i = 0; i < graph->n_input; i++)
    text_printf(&names, "%s '%s'", i ? "," : "the inputs are", graph->input[i]->name);
  const char *known = graph->n_input ? text_string(&names) : "the model has no inputs";
  if (!strchr(text, '='))
    return error_new("expected an input's name, '=' and a value; %s", known);
  return error_new("no input is called '%.*s'; %s", (int)strcspn(text, "="), text, known);
}

static NpucError *give_shape(Importer *importer, InputFlags *flags, size_t position,
                             const char *flag, Shape shape) {
  Arena *arena = importer->arena;
  const ValueInfoProto *input = importer->graph->input[position];
  GivenInput *given = &flags->inputs[position];
  if (given->flag && !shape_equal(given->shape, shape))
    return error_new("%s already gave '%s' the shape %s", given->flag, input->name,
                     shape_text(arena, given->shape));
  given->flag = flag;
  given->shape = shape;
  const Onnx__TensorShapeProto *declared = declared_shape(input);
  if (!declared)
    return NULL;
  bool fits = declared->n_dim == (size_t)shape.rank;
  for (int i = 0; fits && i < shape.rank; i++) {
    const DimensionProto *dim = declared->dim[i];
    fits = dimension_size(dim) < 0 || dimension_size(dim) == shape.dims[i];
    const char *name = dimension_name(dim);
    NpucError *error = name ? bind_dimension(arena, flags, name, shape.dims[i]) : NULL;
    if (error)
      return error;
  }
  return fits
             ? NULL
             : error_new("the shape %s does not fit the input '%s', which the model declares as %s",
                         shape_text(arena, shape), input->name,
                         declared_shape_text(arena, declared));
}

static NpucError *read_input_shape(Importer *importer, InputFlags *flags, const char *text) {
  size_t position = 0;
  const char *value;
  Shape shape;
  NpucError *error = split_at_input(importer, text, &position, &value);
  if (error)
    return error;
  error = shape_flag_parse(value, &shape);
  return error ? error : give_shape(importer, flags, position, "--input-shape", shape);
}

static NpucError *give_constant(Importer *importer, InputFlags *flags, size_t position,
                                TensorStore *store, FileTensor given) {
  Arena *arena = importer->arena;
  MlirContext context = importer->builder.context;
  const ValueInfoProto *input = importer->graph->input[position];
  MlirAttribute *constant = &flags->inputs[position].constant;
  if (constant->ptr)
    return error_new("the input '%s' is given twice", input->name);
  if (!declared_tensor(input))
    return error_new("the input '%s' is not a tensor", input->name);
  int32_t code = declared_tensor(input)->elem_type;
  const char *place = arena_printf(arena, "input '%s'", input->name);
  NpucError *error = element_type_is_valid(code)
                         ? tensor_store_convert(store, place, (NpucElementType)code, &given)
                         : NULL;
  if (error)
    return error;
  const Tensor *tensor = &given.tensor;
  MlirType element, type, declared;
  const char *problem = onnx_element_type(arena, context, tensor->type, &element);
  if (problem || (problem = onnx_element_type(arena, context, code, &declared)) ||
      (problem = onnx_tensor_type(arena, tensor->shape, tensor->rank, element, &type)) ||
      (problem = onnx_copied_constant(arena, type, tensor->data, input->name, constant)))
    return error_new("%s", problem);
  if (!mlirTypeEqual(element, declared))
    return error_new("%s holds %s, but the input '%s' takes %s; convert the array with astype",
                     given.origin, onnx_type_text(arena, type), input->name,
                     onnx_type_text(arena, tensor_type(shape_of(type), declared)));
  return give_shape(importer, flags, position, "--const", shape_of(type));
}

// `text` is NAME=FILE, or an archive of arrays under the inputs' names.
static NpucError *read_tensors(Importer *importer, const char *text, TensorStore *store,
                               FileTensors *tensors) {
  const GraphProto *graph = importer->graph;
  TensorPlaces places = {.noun = "input"};
  for (size_t i = 0; i < graph->n_input; i++)
    VEC_PUSH(importer->arena, &places.names, graph->input[i]->name);
  size_t position = 0;
  const char *path;
  NpucError *error = split_at_input(importer, text, &position, &path);
  if (!error)
    return tensor_file_read_named(store, path, graph->input[position]->name, &places, tensors);
  if (access(text, F_OK) != 0)
    return error;
  npuc_error_free(error);
  return tensor_file_read(store, text, &places, tensors);
}

static size_t position_of(const GraphProto *graph, const char *name) {
  size_t position = 0;
  while (strcmp(graph->input[position]->name, name) != 0)
    position++;
  return position;
}

static NpucError *read_constant(Importer *importer, InputFlags *flags, const char *text) {
  TensorStore store = {0};
  FileTensors tensors = {0};
  NpucError *error = read_tensors(importer, text, &store, &tensors);
  for (int i = 0; !error && i < tensors.count; i++) {
    FileTensor given = tensors.items[i];
    error = given.name ? give_constant(importer, flags, position_of(importer->graph, given.name),
                                       &store, given)
                       : error_new("%s has no input's name; write NAME=FILE", given.origin);
  }
  // Each specialisation reads the flags again.
  const OnnxOptions *options = importer->options;
  bool is_first = importer->dims.items == options->specializations[0].dims.items;
  for (int i = 0; is_first && options->warn && i < store.warnings.count; i++)
    options->warn(store.warnings.items[i], options->warn_data);
  tensor_store_free(&store);
  return error;
}

NpucError *read_input_flags(Importer *importer, InputFlags *flags) {
  const struct {
    const char *name;
    OnnxFlagValues values;
    NpucError *(*read)(Importer *importer, InputFlags *flags, const char *text);
  } kinds[] = {
      {"--dim", importer->dims, read_dim},
      {"--input-shape", importer->options->input_shapes, read_input_shape},
      {"--const", importer->options->constants, read_constant},
  };
  *flags = (InputFlags){.inputs = ARENA_NEW(importer->arena, GivenInput, importer->graph->n_input)};
  for (int k = 0; k < COUNT_OF(kinds); k++)
    for (int i = 0; i < kinds[k].values.count; i++) {
      const char *text = kinds[k].values.items[i];
      NpucError *error = kinds[k].read(importer, flags, text);
      if (error)
        return error_wrap(error, "%s %s", kinds[k].name, text);
    }
  return NULL;
}
