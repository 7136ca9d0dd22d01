#include "runtime/tensor.h"

#include "support/element_type.h"
#include "support/half.h"
#include "support/integer.h"
#include "support/random.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { TENSOR_ALIGNMENT = 64 };

bool shape_bytes(NpucElementType type, const int64_t *shape, size_t rank, size_t *bytes) {
  int64_t size = element_type_bytes(type);
  for (size_t i = 0; i < rank; i++)
    if (shape[i] < 0 || !checked_mul(size, shape[i], &size))
      return false;
  *bytes = (size_t)size;
  return true;
}

const char *typed_shape_text(Arena *arena, NpucElementType type, const int64_t *shape,
                             size_t rank) {
  Text text = {.arena = arena};
  text_printf(&text, "%s[", element_type_name(type));
  for (size_t i = 0; i < rank; i++)
    text_printf(&text, "%s%" PRId64, i ? "," : "", shape[i]);
  text_printf(&text, "]");
  return text_string(&text);
}

NpucError *tensor_create(NpucElementType type, const int64_t *shape, size_t rank, Tensor *tensor) {
  *tensor = (Tensor){0};
  size_t bytes;
  if (rank > MAX_RANK || !shape_bytes(type, shape, rank, &bytes))
    return error_new("the tensor has an impossible shape");
  void *data;
  if (posix_memalign(&data, TENSOR_ALIGNMENT, bytes ? bytes : 1) != 0)
    return error_new("cannot allocate a tensor of %zu bytes", bytes);
  *tensor = (Tensor){.type = type, .rank = rank, .data = data, .bytes = bytes};
  for (size_t i = 0; i < rank; i++)
    tensor->shape[i] = shape[i];
  return NULL;
}

void tensor_free(Tensor *tensor) {
  free(tensor->data);
  *tensor = (Tensor){0};
}

bool element_type_is_float(NpucElementType type) {
  return type == NPUC_FLOAT32 || type == NPUC_FLOAT64 || type == NPUC_FLOAT16 ||
         type == NPUC_BFLOAT16;
}

size_t tensor_element_count(const Tensor *tensor) {
  return tensor->bytes / (size_t)element_type_bytes(tensor->type);
}

// The low bytes of any member are the element's, since every supported machine is little-endian.
typedef union {
  uint64_t bits;
  float float32;
  double float64;
} Element;

long double tensor_element(const Tensor *tensor, size_t index) {
  size_t size = (size_t)element_type_bytes(tensor->type);
  Element element = {0};
  memcpy(&element, (const char *)tensor->data + (index * size), size);
  switch (tensor->type) {
  case NPUC_FLOAT32:
    return element.float32;
  case NPUC_FLOAT64:
    return element.float64;
  case NPUC_FLOAT16:
  case NPUC_BFLOAT16:
    return half_decode((uint16_t)element.bits, tensor->type == NPUC_BFLOAT16);
  case NPUC_INT8:
    return (int8_t)element.bits;
  case NPUC_INT16:
    return (int16_t)element.bits;
  case NPUC_INT32:
    return (int32_t)element.bits;
  case NPUC_INT64:
    return (int64_t)element.bits;
  default:
    return element.bits;
  }
}

void tensor_normalise_bools(Tensor *tensor) {
  unsigned char *bytes = tensor->data;
  for (size_t i = 0; tensor->type == NPUC_BOOL && i < tensor->bytes; i++)
    bytes[i] = bytes[i] != 0;
}

// A multiple of 2^-precision in [-1, 1), which a float with that many significant bits holds.
static double uniform(uint64_t random, int precision) {
  return ((double)(random >> (63 - precision)) / (double)(UINT64_C(1) << precision)) - 1;
}

static Element random_element(NpucElementType type, uint64_t random) {
  switch (type) {
  case NPUC_FLOAT32:
    return (Element){.float32 = (float)uniform(random, 24)};
  case NPUC_FLOAT64:
    return (Element){.float64 = uniform(random, 52)};
  case NPUC_FLOAT16:
    return (Element){.bits = half_encode(uniform(random, 11), false)};
  case NPUC_BFLOAT16:
    return (Element){.bits = half_encode(uniform(random, 8), true)};
  default:
    return (Element){.bits =
                         type == NPUC_BOOL || element_type_bytes(type) > 2 ? random & 1 : random};
  }
}

void tensor_fill_random(Tensor *tensor, uint64_t seed) {
  size_t size = (size_t)element_type_bytes(tensor->type);
  Random random = {seed};
  for (size_t offset = 0; offset < tensor->bytes; offset += size) {
    Element element = random_element(tensor->type, random_next(&random));
    memcpy((char *)tensor->data + offset, &element, size);
  }
}
