// Shapes and element types.
//
// Signedness lives in the element type of a tensor or buffer: `ui8` is unsigned, `i8` is signed and
// `i1` is bool. A scalar in a formula is signless, as `arith` demands, so a formula picks the
// signed or the unsigned op by the tensors that it reads.
#pragma once

#include "ir/ir.h"
#include "npuc/types.h"
#include "support/tensor_limits.h"

// No index, size or offset that follows from a legal shape comes near overflow.
#define MAX_ELEMENTS ((int64_t)1 << 40)

#define ELEMENT_TYPE_NAMES "f16, bf16, f32, f64, i1, i8 to i64 or ui8 to ui64"

typedef struct {
  int rank;
  int64_t dims[MAX_RANK];
} Shape;

// NULL for a tensor or memref type that npuc can compile; otherwise what is wrong with it, in words
// that follow the type. The other functions here take only types that pass.
const char *shaped_type_problem(MlirType type);

Shape shape_of(MlirType type);
static inline Shape value_shape(MlirValue value) { return shape_of(value_type(value)); }
bool shape_equal(Shape a, Shape b);
// Saturates above MAX_ELEMENTS.
int64_t shape_elements(Shape shape);
// The distance in elements between neighbours along each dimension, in row-major order.
Shape shape_strides(Shape shape);
// Such as "1x3x224x224"; "scalar" for rank 0.
const char *shape_text(Arena *arena, Shape shape);

static inline MlirType element_of(MlirType type) { return mlirShapedTypeGetElementType(type); }
// The signless type in which a formula holds an element.
MlirType scalar_type(MlirType element);
static inline MlirType value_scalar_type(MlirValue shaped) {
  return scalar_type(element_of(value_type(shaped)));
}
bool type_is_bool(MlirType element);
// f16 or bf16.
bool type_is_half(MlirType element);
// f32 for those two, and otherwise the type itself.
MlirType type_widened(MlirType element);
// Bool counts as unsigned.
bool type_is_unsigned(MlirType element);
int64_t element_bytes(MlirType element);
int64_t shaped_type_bytes(MlirType type);

// 0 for a type that has no code.
NpucElementType element_code(MlirType element);
// Null for a code that has no type.
MlirType element_from_code(MlirContext context, NpucElementType code);

MlirType tensor_type(Shape shape, MlirType element);
// With a new first dimension. The slice's rank is below MAX_RANK.
MlirType stacked_type(int64_t steps, MlirType slice);
// `scope` is NULL for the device's main memory.
MlirType buffer_type(Shape shape, MlirType element, const char *scope);
const char *buffer_scope(MlirType type);
