#include "ir/types.h"

#include "support/integer.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

static const struct {
  NpucElementType code;
  unsigned bits;
  bool is_unsigned;
} integer_codes[] = {
    {NPUC_BOOL, 1, false},   {NPUC_INT8, 8, false},   {NPUC_INT16, 16, false},
    {NPUC_INT32, 32, false}, {NPUC_INT64, 64, false}, {NPUC_UINT8, 8, true},
    {NPUC_UINT16, 16, true}, {NPUC_UINT32, 32, true}, {NPUC_UINT64, 64, true},
};

NpucElementType element_code(MlirType element) {
  if (mlirTypeIsAF32(element))
    return NPUC_FLOAT32;
  if (mlirTypeIsAF64(element))
    return NPUC_FLOAT64;
  if (type_is_half(element))
    return mlirTypeIsAF16(element) ? NPUC_FLOAT16 : NPUC_BFLOAT16;
  if (mlirTypeIsAInteger(element) && !mlirIntegerTypeIsSigned(element))
    for (int i = 0; i < COUNT_OF(integer_codes); i++)
      if (integer_codes[i].bits == mlirIntegerTypeGetWidth(element) &&
          integer_codes[i].is_unsigned == mlirIntegerTypeIsUnsigned(element))
        return integer_codes[i].code;
  return (NpucElementType)0; // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
}

MlirType element_from_code(MlirContext context, NpucElementType code) {
  if (code == NPUC_FLOAT32)
    return mlirF32TypeGet(context);
  if (code == NPUC_FLOAT64)
    return mlirF64TypeGet(context);
  if (code == NPUC_FLOAT16)
    return mlirF16TypeGet(context);
  if (code == NPUC_BFLOAT16)
    return mlirBF16TypeGet(context);
  for (int i = 0; i < COUNT_OF(integer_codes); i++)
    if (integer_codes[i].code == code)
      return integer_codes[i].is_unsigned
                 ? mlirIntegerTypeUnsignedGet(context, integer_codes[i].bits)
                 : mlirIntegerTypeGet(context, integer_codes[i].bits);
  return NO_TYPE;
}

const char *shaped_type_problem(MlirType type) {
  if (!mlirTypeIsARankedTensor(type) && !mlirTypeIsAMemRef(type))
    return "is not a tensor or a buffer of known rank";
  if (!mlirShapedTypeHasStaticShape(type))
    return "has an open dimension; shapes must be static";
  if (mlirShapedTypeGetRank(type) > MAX_RANK)
    return "has more than 12 dimensions";
  if (!element_code(element_of(type)))
    return "has an unsupported element type; use " ELEMENT_TYPE_NAMES;
  // An empty tensor's other dimensions still become strides and extents.
  Shape shape = shape_of(type);
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = max_i64(shape.dims[i], 1);
  if (shape_elements(shape) > MAX_ELEMENTS)
    return "has more than 2^40 elements";
  if (!mlirTypeIsAMemRef(type))
    return NULL;
  if (!mlirAffineMapIsIdentity(mlirMemRefTypeGetAffineMap(type)))
    return "has a layout; buffers are row-major";
  if (mlirMemRefTypeGetMemorySpace(type).ptr && !buffer_scope(type))
    return "has a memory space that is not the name of a scope, such as \"local\"";
  return NULL;
}

_Static_assert(MAX_RANK == 12, "shaped_type_problem states the limit");

Shape shape_of(MlirType type) {
  Shape shape = {.rank = (int)mlirShapedTypeGetRank(type)};
  assert(shape.rank <= MAX_RANK);
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = mlirShapedTypeGetDimSize(type, i);
  return shape;
}

bool shape_equal(Shape a, Shape b) {
  return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof a.dims[0]) == 0;
}

int64_t shape_elements(Shape shape) {
  int64_t count = 1;
  for (int i = 0; i < shape.rank; i++)
    if (!checked_mul(count, shape.dims[i], &count) || count > MAX_ELEMENTS)
      count = MAX_ELEMENTS + 1;
  return count;
}

Shape shape_strides(Shape shape) {
  Shape strides = {.rank = shape.rank};
  int64_t stride = 1;
  for (int i = shape.rank - 1; i >= 0; i--) {
    strides.dims[i] = stride;
    stride *= max_i64(shape.dims[i], 1);
  }
  return strides;
}

const char *shape_text(Arena *arena, Shape shape) {
  Text text = {.arena = arena};
  for (int i = 0; i < shape.rank; i++)
    text_printf(&text, mlirShapedTypeIsDynamicSize(shape.dims[i]) ? "%s?" : "%s%" PRId64,
                i ? "x" : "", shape.dims[i]);
  return shape.rank ? text_string(&text) : "scalar";
}

MlirType scalar_type(MlirType element) {
  if (!mlirTypeIsAInteger(element))
    return element;
  return mlirIntegerTypeGet(mlirTypeGetContext(element), mlirIntegerTypeGetWidth(element));
}

bool type_is_bool(MlirType element) {
  return mlirTypeIsAInteger(element) && mlirIntegerTypeGetWidth(element) == 1;
}

bool type_is_half(MlirType element) { return mlirTypeIsAF16(element) || mlirTypeIsABF16(element); }

MlirType type_widened(MlirType element) {
  return type_is_half(element) ? mlirF32TypeGet(mlirTypeGetContext(element)) : element;
}

bool type_is_unsigned(MlirType element) {
  return type_is_bool(element) ||
         (mlirTypeIsAInteger(element) && mlirIntegerTypeIsUnsigned(element));
}

int64_t element_bytes(MlirType element) {
  if (mlirTypeIsAIndex(element))
    return 8;
  return ceil_div(mlirTypeIsAInteger(element) ? mlirIntegerTypeGetWidth(element)
                                              : mlirFloatTypeGetWidth(element),
                  8);
}

int64_t shaped_type_bytes(MlirType type) {
  return shape_elements(shape_of(type)) * element_bytes(element_of(type));
}

MlirType tensor_type(Shape shape, MlirType element) {
  return mlirRankedTensorTypeGet(shape.rank, shape.dims, element, NO_ATTRIBUTE);
}

MlirType stacked_type(int64_t steps, MlirType slice) {
  Shape shape = shape_of(slice), stacked = {1, {steps}};
  for (int i = 0; i < shape.rank; i++)
    stacked.dims[stacked.rank++] = shape.dims[i];
  return tensor_type(stacked, element_of(slice));
}

MlirType buffer_type(Shape shape, MlirType element, const char *scope) {
  MlirAttribute space = scope ? string_attribute(mlirTypeGetContext(element), scope) : NO_ATTRIBUTE;
  return mlirMemRefTypeContiguousGet(element, shape.rank, shape.dims, space);
}

const char *buffer_scope(MlirType type) {
  return attribute_text(mlirMemRefTypeGetMemorySpace(type));
}
