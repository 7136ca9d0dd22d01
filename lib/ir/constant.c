#include "ir/constant.h"

#include <stdlib.h>

enum { LARGEST_INLINE_ELEMENTS = 64 };

MlirAttribute constant_of(MlirValue tensor) {
  MlirOperation definition = value_definition(tensor);
  return op_is(definition, "arith.constant") ? op_attribute(definition, "value") : NO_ATTRIBUTE;
}

bool constant_is_splat(MlirAttribute elements) {
  return mlirAttributeIsADenseElements(elements) && mlirDenseElementsAttrIsSplat(elements);
}

bool constant_bytes(Arena *arena, MlirAttribute elements, MlirLocation location,
                    MlirStringRef *bytes) {
  MlirType type = mlirAttributeGetType(elements);
  int64_t count = constant_is_splat(elements) ? 1 : shape_elements(shape_of(type));
  size_t size = (size_t)(count * element_bytes(element_of(type)));
  if (mlirAttributeIsADenseResourceElements(elements)) {
    if (!bridge_resource_bytes(elements, bytes))
      return ir_error(location, "the data of this constant is missing; the text was printed "
                                "without its resources, or lost its end");
    if (bytes->length != size)
      return ir_error(location, "this constant has %zu bytes of data, but %s takes %zu",
                      bytes->length, type_text(arena, type), size);
    return true;
  }
  if (!mlirAttributeIsADenseElements(elements))
    return ir_error(location, "a constant must be written as 'dense' or 'dense_resource'");
  if (!type_is_bool(element_of(type))) {
    *bytes = mlirStringRefCreate(size ? mlirDenseElementsAttrGetRawData(elements) : "", size);
    return true;
  }
  // MLIR packs bools into bits.
  char *unpacked = arena_alloc(arena, size, 1);
  for (int64_t i = 0; i < count; i++)
    unpacked[i] = (char)mlirDenseElementsAttrGetBoolValue(elements, i);
  *bytes = mlirStringRefCreate(unpacked, size);
  return true;
}

typedef struct {
  void (*release)(void *owner);
  void *owner;
} Loan;

static void return_loan(void *data, const void *bytes, size_t size, size_t alignment) {
  (void)bytes, (void)size, (void)alignment;
  Loan *loan = data;
  if (loan->release)
    loan->release(loan->owner);
  free(loan);
}

static MlirAttribute inline_attribute(MlirType type, const void *data, int64_t count) {
  if (!type_is_bool(element_of(type)))
    return mlirDenseElementsAttrRawBufferGet(type, (size_t)shaped_type_bytes(type), data);
  int values[LARGEST_INLINE_ELEMENTS];
  for (int64_t i = 0; i < count; i++)
    values[i] = ((const char *)data)[i] != 0;
  return mlirDenseElementsAttrBoolGet(type, count, values);
}

MlirAttribute constant_attribute(MlirType type, const char *resource_name, const void *data,
                                 void (*release)(void *owner), void *owner) {
  int64_t count = shape_elements(shape_of(type));
  if (count <= LARGEST_INLINE_ELEMENTS) {
    MlirAttribute elements = inline_attribute(type, data, count);
    if (release)
      release(owner);
    return elements;
  }
  Loan *loan = malloc(sizeof *loan);
  if (!loan)
    abort();
  *loan = (Loan){release, owner};
  return mlirUnmanagedDenseResourceElementsAttrGet(
      type, string_ref(resource_name), (void *)data, (size_t)shaped_type_bytes(type),
      (size_t)element_bytes(element_of(type)), false, return_loan, loan);
}

MlirValue ir_tensor_constant(Builder *b, MlirAttribute elements) {
  return IR_VALUE(b, "arith.constant", RESULT(mlirAttributeGetType(elements)),
                  ATTRIBUTES({"value", elements}));
}
