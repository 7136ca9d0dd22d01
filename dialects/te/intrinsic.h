// te.intrinsic: a piece of code, and the formula that it computes. See docs/tensorize.md.
#pragma once

#include "ir/dialect.h"

// The regions. An intrinsic that does not reduce has its body in the place of the update.
typedef enum { INTRINSIC_FORMULA, INTRINSIC_RESET, INTRINSIC_UPDATE } IntrinsicPart;

enum { NO_PARAMETER = -1 };

// An extent or a stride: a parameter, or else the fixed value.
typedef struct {
  int parameter;
  int64_t fixed;
} Size;

typedef struct {
  const char *name;
  Range range;
} Parameter;

typedef struct {
  const char *name;
  Size extent;
} IntrinsicAxis;

typedef struct {
  const char *name;
  MlirType element;
  const char *scope; // empty for any
  Size *strides;     // in elements, one for each axis
  int64_t alignment; // in bytes, of the offset and of each stride but 1; 0 for none
} IntrinsicOperand;

// The reset and the update take each operand's memory and offset, and then the parameters.
typedef struct {
  MlirOperation op;
  const char *name;
  VEC(Parameter) parameters;
  VEC(IntrinsicAxis) axes; // the spatial ones first
  int spatial_count;
  const char *reducer;            // NULL when nothing is reduced
  VEC(IntrinsicOperand) operands; // the one that is written first
} Intrinsic;

extern const OpTable te_intrinsic_ops;

// `op` has been verified.
Intrinsic intrinsic_of(Arena *arena, MlirOperation op);
// The te.intrinsic of that name in the module, or null.
MlirOperation intrinsic_lookup(MlirOperation module, const char *name);
bool intrinsic_has_reset(MlirOperation op);
// The extents that an axis may have.
Range intrinsic_extents(const Intrinsic *intrinsic, int axis);
// Whether the axis may be made shorter without a change to any other extent or stride.
bool intrinsic_axis_is_free(const Intrinsic *intrinsic, int axis);
// The type in which the lowering sees a buffer of such elements.
MlirType intrinsic_memory_type(MlirType element);

void parse_intrinsic(Parser *parser);
void print_intrinsic(Printer *printer, MlirOperation op);
