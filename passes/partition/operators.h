// What the partition and the legalisation both need to know about integer operators.
#pragma once

#include "dialects/graph/geometry.h"
#include "target/machine.h"

typedef enum {
  ROLE_NONE,
  ROLE_CONVOLUTION,
  ROLE_MATMUL,
  ROLE_SUM_POOL,
  ROLE_MAX_POOL,
  // From here to ROLE_LOOKUP, they are elementwise.
  ROLE_CAST,
  ROLE_ADD,
  ROLE_SUBTRACT,
  ROLE_MULTIPLY,
  ROLE_MIN,
  ROLE_MAX,
  ROLE_CLIP, // a relu too
  ROLE_REQUANTIZE,
  ROLE_LOOKUP,
  ROLE_CONCAT,
  ROLE_SLICE,
  ROLE_PAD,
  ROLE_GATHER,
  ROLE_UPSAMPLE,
  ROLE_INTERLEAVE,
  ROLE_RESHAPE,
  ROLE_TRANSPOSE,
} Role;

// ROLE_NONE for what no NPU can do, and for a null op.
Role op_role(MlirOperation op);
static inline bool role_is_elementwise(Role role) {
  return role >= ROLE_CAST && role <= ROLE_LOOKUP;
}
// Such an operator reads a window of its input.
static inline bool role_is_anchor(Role role) {
  return role >= ROLE_CONVOLUTION && role <= ROLE_MAX_POOL;
}

// Such an operator spreads its input over more positions.
static inline bool role_spreads(Role role) {
  return role == ROLE_UPSAMPLE || role == ROLE_INTERLEAVE;
}

// Whether this is a group on the NPU, or an operator there that has its layout. It stays as it is.
bool op_is_in_npu_form(MlirOperation op);

// Of i8 or ui8; and of i32.
bool value_is_narrow(MlirValue tensor);
bool value_is_wide(MlirValue tensor);
// What is added to an element to make it signed: -128 for ui8, and otherwise 0.
int64_t value_sign_offset(MlirValue tensor);

static inline bool machine_has(const Machine *machine, VectorOp op) {
  return machine->vector.ops >> op & 1;
}
// VTA's is made of its other ops.
static inline bool machine_can_requantize(const Machine *machine) {
  return machine->isa == ISA_VTA || machine_has(machine, VECTOR_REQUANTIZE);
}
// Whether it can move elements that lie at a distance from each other along a row.
static inline bool machine_can_stride(const Machine *machine) {
  return machine->isa != ISA_VTA && machine_has(machine, VECTOR_COPY);
}
// How many phases a layer can compute before it interleaves them, since a tile has them all.
int64_t machine_most_phases(const Machine *machine);
enum { MAX_SPREAD_FACTOR = 64 };
// The exponent of a power of two; -1 for any other number.
int exact_log2(int64_t number);
enum { MAX_SHIFT = 62 };

// The window of a convolution or a pool of one or two dimensions, as one of two. Its high padding
// is as much as the last position reaches.
Window plane_window(Arena *arena, MlirOperation op);
bool window_is_padded(const Window *window);

// How many matrices an operand of a matmul holds.
int64_t matrix_count(Shape operand);

// What a slice keeps of each dimension.
typedef struct {
  int64_t starts[MAX_RANK], steps[MAX_RANK];
} SliceSteps;

SliceSteps slice_steps(Arena *arena, MlirOperation slice);

// The bounds of a clip or a relu of integers; INT64_MIN and INT64_MAX where it has none.
void clip_bounds(MlirOperation op, int64_t *low, int64_t *high);

// The multiply-adds of a convolution or a matmul of any type; 0 for another operator.
int64_t operator_macs(MlirOperation op);
