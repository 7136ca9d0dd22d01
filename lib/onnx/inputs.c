// The inputs and initializers of a graph, as arguments and constants.
#include "ir/constant.h"
#include "ir/function.h"
#include "onnx/input_flags.h"
#include "onnx/narrow.h"
#include "onnx/tensor_data.h"
#include "support/shell.h"

#include <inttypes.h>

// From this version of the format, an input's initializer is a default. Before, it is a constant.
enum { FIRST_IR_VERSION_WITH_DEFAULTS = 4 };

static MlirAttribute load_initializer(Importer *importer, NamedTensor *tensor) {
  MlirAttribute elements = NO_ATTRIBUTE;
  const char *problem = tensor->is_sparse
                            ? "sparse tensors are not supported"
                            : onnx_tensor_constant(&importer->files, importer->builder.context,
                                                   tensor->initializer, tensor->name, &elements);
  if (problem)
    problems_add(&importer->problems, "initializer", tensor->name, problem);
  tensor->is_reported = problem != NULL;
  return elements;
}

// A constant is no node, so it has no name to add to the location of a kernel.
static MlirValue unnamed_constant(Importer *importer, MlirAttribute elements) {
  Builder b = importer->builder;
  b.location = mlirLocationUnknownGet(b.context);
  return elements.ptr ? ir_tensor_constant(&b, elements) : NO_VALUE;
}

MlirValue tensor_value(Importer *importer, NamedTensor *tensor) {
  if (tensor->value.ptr || !tensor->initializer || tensor->is_reported)
    return tensor->value;
  tensor->value = unnamed_constant(importer, load_initializer(importer, tensor));
  if (tensor->value.ptr && narrow_type(tensor->initializer->data_type))
    map_put(importer->arena, &importer->narrow_types, tensor->value.ptr,
            (void *)narrow_type(tensor->initializer->data_type));
  return tensor->value;
}

MlirValue add_argument(Importer *importer, MlirType type, Argument argument) {
  VEC_PUSH(importer->arena, &importer->arguments, argument);
  return mlirBlockAddArgument(op_body(importer->function), type,
                              mlirLocationUnknownGet(importer->builder.context));
}

static const char *shape_option(Arena *arena, const ValueInfoProto *input, const char *shape) {
  return shell_option(arena, "input-shape", arena_printf(arena, "%s=%s", input->name, shape));
}

static const char *open_shape_problem(Arena *arena, const ValueInfoProto *input,
                                      const InputFlags *flags) {
  const Onnx__TensorShapeProto *shape = declared_shape(input);
  Text dims = {.arena = arena}, sizes = {.arena = arena};
  Map mentioned = {0};
  bool has_unnamed = false;
  for (size_t i = 0; i < shape->n_dim; i++) {
    const char *name = dimension_name(shape->dim[i]);
    int64_t size = dimension_size(shape->dim[i]);
    text_printf(&sizes, "%s%s", i ? "x" : "",
                size < 0 ? "SIZE" : arena_printf(arena, "%" PRId64, size));
    has_unnamed |= size < 0 && !name;
    if (name && !map_get_string(&flags->dims, name) && !map_get_string(&mentioned, name)) {
      text_printf(&dims, " %s", shell_option(arena, "dim", arena_printf(arena, "%s=SIZE", name)));
      map_put_string(arena, &mentioned, name, (void *)name);
    }
  }
  return arena_printf(
      arena, "the shape %s has an open dimension; pass%s", declared_shape_text(arena, shape),
      has_unnamed ? arena_printf(arena, " %s", shape_option(arena, input, text_string(&sizes)))
                  : text_string(&dims));
}

static const char *input_type(Importer *importer, const InputFlags *flags, size_t position,
                              MlirType *type) {
  Arena *arena = importer->arena;
  const ValueInfoProto *input = importer->graph->input[position];
  const GivenInput *given = &flags->inputs[position];
  if (!declared_tensor(input))
    return "it is not declared as a tensor; sequences, maps and optionals are not supported";
  MlirType element;
  const char *problem = onnx_element_type(arena, importer->builder.context,
                                          declared_tensor(input)->elem_type, &element);
  if (problem)
    return problem;
  if (given->flag)
    return onnx_tensor_type(arena, given->shape.dims, (size_t)given->shape.rank, element, type);
  const Onnx__TensorShapeProto *shape = declared_shape(input);
  if (!shape)
    return arena_printf(arena, "it has no shape; pass one, such as %s",
                        shape_option(arena, input, "1x3x224x224"));
  int64_t *dims = ARENA_NEW(arena, int64_t, shape->n_dim);
  for (size_t i = 0; i < shape->n_dim; i++) {
    const char *name = dimension_name(shape->dim[i]);
    const int64_t *bound = name ? map_get_string(&flags->dims, name) : NULL;
    dims[i] = bound ? *bound : dimension_size(shape->dim[i]);
    if (dims[i] < 0)
      return open_shape_problem(arena, input, flags);
  }
  return onnx_tensor_type(arena, dims, shape->n_dim, element, type);
}

// The default gives the input its type, unless the flags ask for another.
static const char *import_input_with_default(Importer *importer, const InputFlags *flags,
                                             size_t position, NamedTensor *tensor) {
  MlirAttribute elements = load_initializer(importer, tensor);
  if (!elements.ptr)
    return NULL;
  MlirType type = mlirAttributeGetType(elements), wanted = NO_TYPE;
  tensor->value = add_argument(importer, type, (Argument){tensor, .default_value = elements});
  if (input_type(importer, flags, position, &wanted) || mlirTypeEqual(type, wanted))
    return NULL;
  return arena_printf(importer->arena, "it is %s, but its initializer is %s",
                      onnx_type_text(importer->arena, wanted),
                      onnx_type_text(importer->arena, type));
}

static const char *import_input(Importer *importer, const InputFlags *flags, size_t position) {
  NamedTensor *tensor = find_tensor(importer, importer->graph->input[position]->name);
  const GivenInput *given = &flags->inputs[position];
  if (tensor->initializer && importer->model->ir_version < FIRST_IR_VERSION_WITH_DEFAULTS)
    return given->flag ? arena_printf(importer->arena,
                                      "%s does not apply: before IR version 4, an input that has "
                                      "an initializer is a constant",
                                      given->flag)
                       : NULL;
  if (given->constant.ptr) {
    tensor->value = unnamed_constant(importer, given->constant);
    return NULL;
  }
  // A caller could not pass a narrow type, so such a default is a constant.
  if (tensor->initializer && narrow_type(tensor->initializer->data_type))
    return NULL;
  if (tensor->initializer)
    return import_input_with_default(importer, flags, position, tensor);
  MlirType type = NO_TYPE;
  const char *problem = input_type(importer, flags, position, &type);
  if (!problem)
    tensor->value = add_argument(importer, type, (Argument){.tensor = tensor});
  return problem;
}

NpucError *import_inputs(Importer *importer) {
  InputFlags flags;
  NpucError *error = read_input_flags(importer, &flags);
  for (size_t i = 0; !error && i < importer->graph->n_input; i++) {
    const char *problem = import_input(importer, &flags, i);
    if (problem)
      problems_add(&importer->problems, "input", importer->graph->input[i]->name, problem);
  }
  return error;
}

void finish_inputs(Importer *importer) {
  MlirContext context = importer->builder.context;
  VEC(MlirAttribute) dictionaries = {0};
  for (int i = 0; i < importer->arguments.count; i++) {
    const Argument *argument = &importer->arguments.items[i];
    if (argument->is_fixed) {
      mlirBlockEraseArgument(op_body(importer->function), (unsigned)dictionaries.count);
      continue;
    }
    MlirAttribute dictionary = dictionary_with(context, NO_ATTRIBUTE, NAME_ATTRIBUTE,
                                               string_attribute(context, argument->tensor->name));
    if (argument->default_value.ptr)
      dictionary = dictionary_with(context, dictionary, DEFAULT_ATTRIBUTE, argument->default_value);
    VEC_PUSH(importer->arena, &dictionaries, dictionary);
  }
  function_update_type(importer->function);
  function_set_dictionaries(importer->function, "arg_attrs", dictionaries.items,
                            dictionaries.count);
}
