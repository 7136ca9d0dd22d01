// The element types of fewer than 8 bits, and the 8-bit floats. The graph dialect has none of them:
// a tensor of one is held as i8, ui8 or f32 with the same values, and the importer remembers its
// type.
#pragma once

#include "onnx/node.h"

typedef enum {
  NARROW_SIGNED,
  NARROW_UNSIGNED,
  NARROW_FINITE,      // the rest are floats; this has neither NaN nor infinity
  NARROW_NAN_AT_TOP,  // its largest magnitude is NaN
  NARROW_NAN_AT_ZERO, // its negative zero is NaN
  NARROW_IEEE,
  NARROW_POWER_OF_TWO, // no sign and no zero; all ones are NaN
} NarrowKind;

typedef struct {
  int code; // ONNX's
  NarrowKind kind;
  int bits, mantissa_bits, bias;
  double largest;
} NarrowType;

// NULL for any other type.
const NarrowType *narrow_type(int64_t code);
static inline bool narrow_is_float(const NarrowType *type) { return type->kind >= NARROW_FINITE; }
MlirType narrow_holder(MlirContext context, const NarrowType *type);
// Widens `count` elements that lie `stride` bits apart, lowest bits first, into the holder's type.
void narrow_decode(const NarrowType *type, const unsigned char *packed, size_t stride, size_t count,
                   void *held);

//===--- In a graph (narrow_values.c) ---===//

// NULL for an ordinary tensor, and for a null value.
const NarrowType *narrow_type_of(const Importer *importer, MlirValue x);
// x as a tensor of that type, or as an ordinary one for NULL. Its values must be of the type.
MlirValue with_narrow_type(Importer *importer, Builder *b, MlirValue x, const NarrowType *type);
// What Cast makes of x, by the node's `saturate` and `round_mode`.
MlirValue emit_narrowed(OnnxNode *node, MlirValue x, const NarrowType *type);
// Before a node is imported: fails it if it cannot read such a tensor, and does.
void check_narrow_inputs(OnnxNode *node);
// After: an operator that only moves elements keeps their type.
void keep_narrow_type(OnnxNode *node);
