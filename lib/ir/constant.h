// The data of constant tensors: row-major, little-endian, one byte for a bool.
#pragma once

#include "ir/builder.h"

// The `value` of the arith.constant that defines a tensor, or null.
MlirAttribute constant_of(MlirValue tensor);

// Whether a `dense` attribute holds one value for all of its elements.
bool constant_is_splat(MlirAttribute elements);

// Gives the bytes of a `dense` or `dense_resource` attribute whose type is supported. A splat
// gives its one element. They are not copied unless they must be, and last at least as long as the
// arena. Reports an error at `location` when the data is missing or has the wrong size.
bool constant_bytes(Arena *arena, MlirAttribute elements, MlirLocation location,
                    MlirStringRef *bytes);

// Makes an attribute of `type` over `data`. Small tensors are copied into a readable `dense`; large
// ones become a resource that is not copied. `release(owner)` is called once the data is no longer
// needed, perhaps at once; it may be NULL for data that outlives the context.
MlirAttribute constant_attribute(MlirType type, const char *resource_name, const void *data,
                                 void (*release)(void *owner), void *owner);

MlirValue ir_tensor_constant(Builder *b, MlirAttribute elements);
