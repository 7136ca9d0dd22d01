#include "support/element_type.h"

#include "support/arena.h"

#include <assert.h>

static const struct {
  const char *name;
  int bytes;
} types[] = {
    [NPUC_FLOAT32] = {"float32", 4},   [NPUC_UINT8] = {"uint8", 1},
    [NPUC_INT8] = {"int8", 1},         [NPUC_UINT16] = {"uint16", 2},
    [NPUC_INT16] = {"int16", 2},       [NPUC_INT32] = {"int32", 4},
    [NPUC_INT64] = {"int64", 8},       [NPUC_BOOL] = {"bool", 1},
    [NPUC_FLOAT16] = {"float16", 2},   [NPUC_FLOAT64] = {"float64", 8},
    [NPUC_UINT32] = {"uint32", 4},     [NPUC_UINT64] = {"uint64", 8},
    [NPUC_BFLOAT16] = {"bfloat16", 2},
};

bool element_type_is_valid(int64_t number) {
  return number >= 0 && number < COUNT_OF(types) && types[number].name;
}

int element_type_bytes(NpucElementType type) {
  assert(element_type_is_valid(type));
  return types[type].bytes;
}

const char *element_type_name(NpucElementType type) {
  assert(element_type_is_valid(type));
  return types[type].name;
}
