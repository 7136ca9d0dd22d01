#include "runtime/convert.h"

#include "support/element_type.h"
#include "support/half.h"

#include <math.h>
#include <string.h>

bool type_converts(NpucElementType from, NpucElementType to) {
  return from != NPUC_BOOL && to != NPUC_BOOL &&
         element_type_is_float(from) == element_type_is_float(to) &&
         (element_type_bytes(from) > 1 || element_type_bytes(to) > 1);
}

static void store(Tensor *tensor, size_t index, long double value) {
  union {
    uint64_t bits;
    float float32;
    double float64;
  } element;
  if (tensor->type == NPUC_FLOAT64)
    element.float64 = (double)value;
  else if (tensor->type == NPUC_FLOAT32)
    element.float32 = (float)value;
  else if (element_type_is_float(tensor->type))
    element.bits = half_encode(value, tensor->type == NPUC_BFLOAT16);
  else
    element.bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
  size_t size = (size_t)element_type_bytes(tensor->type);
  memcpy((char *)tensor->data + (index * size), &element, size);
}

NpucError *tensor_convert(const Tensor *tensor, NpucElementType type, Tensor *converted) {
  NpucError *error = tensor_create(type, tensor->shape, tensor->rank, converted);
  bool is_float = element_type_is_float(type);
  for (size_t i = 0; !error && i < tensor_element_count(tensor); i++) {
    long double value = tensor_element(tensor, i);
    store(converted, i, value);
    long double stored = tensor_element(converted, i);
    if (is_float ? isfinite(value) && !isfinite(stored) : stored != value)
      error = error_new("the value %.*Lg at index %zu is beyond the range of %s", is_float ? 6 : 20,
                        value, i, element_type_name(type));
  }
  return error;
}
