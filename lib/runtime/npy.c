// An .npy file is a magic string, a version, the length of a header, the header, and the data. The
// header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
#include "runtime/tensor_file.h"

#include "support/element_type.h"
#include "support/integer.h"
#include "support/parse.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

enum {
  VERSION_OFFSET = sizeof NPY_MAGIC - 1,
  LENGTH_OFFSET = VERSION_OFFSET + 2,
  DATA_ALIGNMENT = 64,
};

static const char *const type_codes[] = {
    [NPUC_FLOAT32] = "f4",  [NPUC_UINT8] = "u1",   [NPUC_INT8] = "i1",   [NPUC_UINT16] = "u2",
    [NPUC_INT16] = "i2",    [NPUC_INT32] = "i4",   [NPUC_INT64] = "i8",  [NPUC_BOOL] = "b1",
    [NPUC_FLOAT16] = "f2",  [NPUC_FLOAT64] = "f8", [NPUC_UINT32] = "u4", [NPUC_UINT64] = "u8",
    [NPUC_BFLOAT16] = "V2",
};

typedef struct {
  Arena *arena;
  const char *next;
  const char *descriptor;
  bool has_order, has_shape, fortran_order;
  VEC(int64_t) shape;
} Header;

static bool accept(Header *header, const char *token) {
  header->next += strspn(header->next, " \t\r\n");
  bool found = strncmp(header->next, token, strlen(token)) == 0;
  if (found)
    header->next += strlen(token);
  return found;
}

static const char *parse_string(Header *header) {
  if (!accept(header, "'") && !accept(header, "\""))
    return NULL;
  const char *start = header->next, *end = strchr(start, start[-1]);
  if (!end)
    return NULL;
  header->next = end + 1;
  return arena_string(header->arena, start, (size_t)(end - start));
}

static bool parse_shape(Header *header) {
  if (header->has_shape || !accept(header, "("))
    return false;
  header->has_shape = true;
  while (!accept(header, ")")) {
    size_t digits = strspn(header->next, "0123456789");
    int64_t extent;
    if (!parse_integer_bytes(header->next, digits, &extent))
      return false;
    header->next += digits;
    VEC_PUSH(header->arena, &header->shape, extent);
    accept(header, "L"); // Python 2
    if (!accept(header, ","))
      return accept(header, ")");
  }
  return true;
}

static bool parse_item(Header *header) {
  const char *key = parse_string(header);
  if (!key || !accept(header, ":"))
    return false;
  if (strcmp(key, "descr") == 0) {
    header->descriptor = parse_string(header);
    return header->descriptor;
  }
  if (strcmp(key, "fortran_order") == 0) {
    header->has_order = true;
    header->fortran_order = accept(header, "True");
    return header->fortran_order || accept(header, "False");
  }
  return strcmp(key, "shape") == 0 && parse_shape(header);
}

static bool parse_dictionary(Header *header) {
  if (!accept(header, "{"))
    return false;
  while (!accept(header, "}")) {
    if (!parse_item(header))
      return false;
    accept(header, ",");
  }
  return header->descriptor && header->has_order && header->has_shape;
}

static bool find_type(const char *descriptor, NpucElementType *type) {
  const char *code = descriptor + (*descriptor && strchr("<>|=", *descriptor));
  for (int i = 0; i < COUNT_OF(type_codes); i++) {
    if (type_codes[i] && strcmp(type_codes[i], code) == 0) {
      *type = (NpucElementType)i;
      return true;
    }
  }
  return false;
}

static void copy_from_column_major(Tensor *tensor, const unsigned char *source) {
  size_t size = (size_t)element_type_bytes(tensor->type);
  size_t strides[MAX_RANK], stride = size;
  for (size_t axis = tensor->rank; axis-- > 0; stride *= (size_t)tensor->shape[axis])
    strides[axis] = stride;
  int64_t position[MAX_RANK] = {0};
  size_t destination = 0;
  for (size_t offset = 0; offset < tensor->bytes; offset += size) {
    memcpy((char *)tensor->data + destination, source + offset, size);
    for (size_t axis = 0; axis < tensor->rank; axis++) {
      destination += strides[axis];
      if (++position[axis] < tensor->shape[axis])
        break;
      destination -= strides[axis] * (size_t)position[axis];
      position[axis] = 0;
    }
  }
}

static void swap_bytes(Tensor *tensor) {
  size_t size = (size_t)element_type_bytes(tensor->type);
  for (size_t offset = 0; offset < tensor->bytes; offset += size) {
    unsigned char *low = (unsigned char *)tensor->data + offset;
    for (unsigned char *high = low + size - 1; low < high; low++, high--) {
      unsigned char byte = *low;
      *low = *high;
      *high = byte;
    }
  }
}

static NpucError *read_data(Header *header, const unsigned char *data, size_t available,
                            Tensor *tensor) {
  NpucElementType type;
  if (!parse_dictionary(header))
    return error_new("the .npy header is damaged, or describes an array of records");
  if (strcmp(header->descriptor, "|O") == 0)
    return error_new("the array holds pickled Python objects, as when a dictionary or lists of "
                     "several lengths are saved; save arrays of numbers, by name with numpy.savez");
  if (!find_type(header->descriptor, &type))
    return error_new("the NumPy type '%s' is not supported; save an array of real numbers or bools",
                     header->descriptor);
  size_t rank = (size_t)header->shape.count, bytes;
  if (rank > MAX_RANK)
    return error_new("the array has %zu dimensions, and the most is %d", rank, MAX_RANK);
  const char *shape = typed_shape_text(header->arena, type, header->shape.items, rank);
  if (!shape_bytes(type, header->shape.items, rank, &bytes))
    return error_new("the shape %s is impossible", shape);
  if (bytes != available)
    return error_new("the file is %s: %s takes %zu bytes, and it holds %zu",
                     bytes > available ? "truncated" : "too long", shape, bytes, available);
  NpucError *error = tensor_create(type, header->shape.items, rank, tensor);
  if (error)
    return error;
  if (header->fortran_order)
    copy_from_column_major(tensor, data);
  else
    memcpy(tensor->data, data, bytes);
  if (header->descriptor[0] == '>')
    swap_bytes(tensor);
  return NULL;
}

NpucError *npy_parse(const MappedFile *file, Tensor *tensor) {
  if (file->size < LENGTH_OFFSET + sizeof(uint32_t))
    return error_new("the file is truncated within its .npy header");
  int version = file->bytes[VERSION_OFFSET];
  if (version < 1 || version > 3)
    return error_new("version %d of the .npy format is not supported; 1 to 3 are", version);
  size_t length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  size_t start = LENGTH_OFFSET + length_bytes, length = 0;
  memcpy(&length, file->bytes + LENGTH_OFFSET, length_bytes);
  if (length > file->size - start)
    return error_new("the file is truncated within its .npy header");
  Arena arena = {0};
  Header header = {.arena = &arena,
                   .next = arena_string(&arena, (const char *)file->bytes + start, length)};
  NpucError *error =
      read_data(&header, file->bytes + start + length, file->size - start - length, tensor);
  arena_free(&arena);
  return error;
}

static Text header_text(Arena *arena, const Tensor *tensor) {
  Text text = {.arena = arena};
  text_append(&text, NPY_MAGIC "\x01\0\0\0", LENGTH_OFFSET + sizeof(uint16_t));
  size_t start = text.length;
  text_printf(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
              element_type_bytes(tensor->type) == 1 ? '|' : '<', type_codes[tensor->type]);
  for (size_t i = 0; i < tensor->rank; i++)
    text_printf(&text, "%s%" PRId64, i ? ", " : "", tensor->shape[i]);
  text_printf(&text, "%s), }", tensor->rank == 1 ? "," : "");
  int64_t used = (int64_t)text.length + 1;
  text_printf(&text, "%*s\n", (int)(round_up(used, DATA_ALIGNMENT) - used), "");
  uint16_t length = (uint16_t)(text.length - start);
  memcpy(text.bytes + LENGTH_OFFSET, &length, sizeof length);
  return text;
}

NpucError *npy_prepare(const char *path, const Tensor *tensor, OutputFile **output) {
  NpucError *error = output_file_open(path, output);
  if (error)
    return error;
  Arena arena = {0};
  Text header = header_text(&arena, tensor);
  error = output_file_write(*output, header.bytes, header.length);
  arena_free(&arena);
  if (!error)
    error = output_file_write(*output, tensor->data, tensor->bytes);
  return error ? error : output_file_finish(*output);
}

NpucError *npy_write(const char *path, const Tensor *tensor) {
  OutputFile *output;
  NpucError *error = npy_prepare(path, tensor, &output);
  if (!error)
    return output_file_commit(output);
  output_file_discard(output);
  return error;
}
