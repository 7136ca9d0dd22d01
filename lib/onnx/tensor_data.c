#include "onnx/tensor_data.h"

#include "ir/constant.h"
#include "onnx/narrow.h"
#include "support/element_type.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const data_type_names[] = {
    "undefined",      "float32",    "uint8",          "int8",       "uint16",     "int16",
    "int32",          "int64",      "string",         "bool",       "float16",    "float64",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",   "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",       "float4e2m1",
    "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2",
};

const char *onnx_data_type_name(int64_t data_type) { return data_type_names[data_type]; }

const char *onnx_element_type(Arena *arena, MlirContext context, int64_t data_type,
                              MlirType *element) {
  *element = element_type_is_valid(data_type)
                 ? element_from_code(context, (NpucElementType)data_type)
                 : NO_TYPE;
  if (element->ptr)
    return NULL;
  if (data_type >= 0 && data_type < COUNT_OF(data_type_names))
    return arena_printf(arena, "the element type %s is not supported", data_type_names[data_type]);
  return arena_printf(arena, "the element type number %" PRId64 " is not supported", data_type);
}

const char *onnx_tensor_type(Arena *arena, const int64_t *dims, size_t rank, MlirType element,
                             MlirType *type) {
  if (rank > MAX_RANK)
    return arena_printf(arena, "a tensor has %zu dimensions, and the most is %d", rank, MAX_RANK);
  Shape shape = {.rank = (int)rank};
  for (int i = 0; i < shape.rank; i++)
    if ((shape.dims[i] = dims[i]) < 0)
      return arena_printf(arena, "a tensor has the negative dimension %" PRId64, dims[i]);
  *type = tensor_type(shape, element);
  const char *problem = shaped_type_problem(*type);
  return problem ? arena_printf(arena, "%s %s", onnx_type_text(arena, *type), problem) : NULL;
}

const char *onnx_type_text(Arena *arena, MlirType tensor) {
  Shape shape = shape_of(tensor);
  Text text = {.arena = arena};
  text_printf(&text, "%s[", element_type_name(element_code(element_of(tensor))));
  for (int i = 0; i < shape.rank; i++)
    text_printf(&text, "%s%" PRId64, i ? "," : "", shape.dims[i]);
  text_printf(&text, "]");
  return text_string(&text);
}

// A bare identifier, whatever the tensor is called. MLIR tells equal ones apart.
static const char *resource_name(Arena *arena, const char *name) {
  char *identifier = arena_printf(arena, "%s%s", isalpha((unsigned char)*name) ? "" : "_", name);
  for (char *c = identifier; *c; c++)
    if (!isascii(*c) || (!isalnum((unsigned char)*c) && *c != '.'))
      *c = '_';
  return identifier;
}

// Each source element is `stride` bytes, of which the low ones are kept.
static const char *narrowed_constant(Arena *arena, MlirType type, const void *source, size_t stride,
                                     const char *name, MlirAttribute *elements) {
  size_t count = (size_t)shape_elements(shape_of(type));
  size_t width = (size_t)element_bytes(element_of(type));
  unsigned char *copy = malloc(count ? count * width : 1);
  if (!copy)
    return arena_printf(arena, "out of memory for %zu bytes", count * width);
  const unsigned char *bytes = source;
  if (type_is_bool(element_of(type)))
    for (size_t i = 0; i < count; i++)
      copy[i] = memcmp(bytes + (i * stride), &(uint64_t){0}, stride) != 0;
  else if (stride != width)
    for (size_t i = 0; i < count; i++)
      memcpy(copy + (i * width), bytes + (i * stride), width);
  else if (count)
    memcpy(copy, bytes, count * width);
  *elements = constant_attribute(type, resource_name(arena, name), copy, free, copy);
  return NULL;
}

const char *onnx_copied_constant(Arena *arena, MlirType type, const void *data, const char *name,
                                 MlirAttribute *elements) {
  return narrowed_constant(arena, type, data, (size_t)element_bytes(element_of(type)), name,
                           elements);
}

// Lets the kernel drop the pages behind a copy, so that the weights are in memory once.
static void evict_pages(const MappedFile *file, size_t offset, size_t size) {
  size_t into_page = offset % (size_t)sysconf(_SC_PAGESIZE);
  if (file->is_mapped)
    madvise((void *)(file->bytes + offset - into_page), size + into_page, MADV_DONTNEED);
}

static const char *constant_in_file(Arena *arena, MlirType type, SharedFile *shared, size_t offset,
                                    const char *name, MlirAttribute *elements) {
  const unsigned char *data = shared->file.bytes + offset;
  MlirType element = element_of(type);
  if (type_is_bool(element) || (uintptr_t)data % (uintptr_t)element_bytes(element)) {
    const char *problem = onnx_copied_constant(arena, type, data, name, elements);
    evict_pages(&shared->file, offset, (size_t)shaped_type_bytes(type));
    return problem;
  }
  shared_file_retain(shared);
  *elements =
      constant_attribute(type, resource_name(arena, name), data, shared_file_release, shared);
  return NULL;
}

typedef struct {
  const void *items;
  size_t count, stride;
} TypedField;

static TypedField typed_field(const TensorProto *tensor) {
  switch (tensor->data_type) {
  case NPUC_FLOAT32:
    return (TypedField){tensor->float_data, tensor->n_float_data, sizeof(float)};
  case NPUC_FLOAT64:
    return (TypedField){tensor->double_data, tensor->n_double_data, sizeof(double)};
  case NPUC_INT64:
    return (TypedField){tensor->int64_data, tensor->n_int64_data, sizeof(int64_t)};
  case NPUC_UINT32:
  case NPUC_UINT64:
    return (TypedField){tensor->uint64_data, tensor->n_uint64_data, sizeof(uint64_t)};
  default: // the 16-bit floats too, as their bits
    return (TypedField){tensor->int32_data, tensor->n_int32_data, sizeof(int32_t)};
  }
}

// A typed field has one byte of the packed data in each item, or else one element of 6 bits.
static const char *widened_constant(WeightFiles *files, MlirType type, const TensorProto *tensor,
                                    const char *name, MlirAttribute *elements) {
  Arena *arena = files->arena;
  const NarrowType *narrow = narrow_type(tensor->data_type);
  FileRange raw = raw_data_range(tensor);
  SharedFile *file = files->model;
  bool is_external = tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
  bool is_typed = !is_external && !raw.size;
  size_t count = (size_t)shape_elements(shape_of(type));
  size_t stride = is_typed && 8 % narrow->bits ? 8 : (size_t)narrow->bits,
         size = ((count * stride) + 7) / 8;
  size_t held = is_typed ? tensor->n_int32_data : raw.size;
  const char *problem = is_external && size
                            ? weight_files_find_external(files, tensor, size, &file, &raw.offset)
                            : NULL;
  if (problem)
    return problem;
  if (!is_external && held != size)
    return arena_printf(arena,
                        "the data is corrupt: %zu elements of %s take %zu bytes, and there are %zu",
                        count, data_type_names[narrow->code], size, held);
  unsigned char *typed = is_typed ? arena_alloc(arena, size, 1) : NULL;
  for (size_t i = 0; typed && i < size; i++)
    typed[i] = (unsigned char)tensor->int32_data[i];
  void *wide = malloc((size_t)shaped_type_bytes(type) + 1);
  if (!wide)
    return arena_printf(arena, "out of memory for %zu elements", count);
  narrow_decode(narrow, is_typed ? typed : file->file.bytes + raw.offset, stride, count, wide);
  *elements = constant_attribute(type, resource_name(arena, name), wide, free, wide);
  return NULL;
}

static const char *read_tensor(WeightFiles *files, MlirContext context, const TensorProto *tensor,
                               const char *name, MlirAttribute *elements) {
  Arena *arena = files->arena;
  const NarrowType *narrow = narrow_type(tensor->data_type);
  MlirType element = narrow ? narrow_holder(context, narrow) : NO_TYPE, type;
  const char *problem =
      narrow ? NULL : onnx_element_type(arena, context, tensor->data_type, &element);
  if (problem || (problem = onnx_tensor_type(arena, tensor->dims, tensor->n_dims, element, &type)))
    return problem;
  if (tensor->segment)
    return "a tensor in segments is not supported";
  if (narrow)
    return widened_constant(files, type, tensor, name, elements);
  size_t size = (size_t)shaped_type_bytes(type);
  if (size && tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) {
    SharedFile *side_file;
    size_t offset;
    problem = weight_files_find_external(files, tensor, size, &side_file, &offset);
    return problem ? problem : constant_in_file(arena, type, side_file, offset, name, elements);
  }
  FileRange raw = raw_data_range(tensor);
  TypedField typed = typed_field(tensor);
  size_t held = raw.size ? raw.size : typed.count * (size_t)element_bytes(element);
  if (held != size)
    return arena_printf(arena, "the data is corrupt: %s takes %zu bytes, and there are %zu",
                        onnx_type_text(arena, type), size, held);
  return raw.size ? constant_in_file(arena, type, files->model, raw.offset, name, elements)
                  : narrowed_constant(arena, type, typed.items, typed.stride, name, elements);
}

const char *onnx_tensor_constant(WeightFiles *files, MlirContext context, const TensorProto *tensor,
                                 const char *name, MlirAttribute *elements) {
  *elements = (MlirAttribute){map_get(&files->constants, tensor)};
  const char *problem = elements->ptr ? NULL : read_tensor(files, context, tensor, name, elements);
  if (!problem)
    map_put(files->arena, &files->constants, tensor, (void *)elements->ptr);
  return problem;
}
