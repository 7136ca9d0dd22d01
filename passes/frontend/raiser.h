// Building graph operators for the ops of another dialect.
//
// A scalar stands as a tensor of rank 0, and `index` as i64. Only the first error is reported.
// After it these functions build nothing, and return some tensor that means nothing.
#pragma once

#include "ir/constant.h"
#include "ops/ops.h"

typedef struct {
  MlirValue status;
  const char *message;
} RaisedCheck;

typedef struct {
  Builder b;        // before `op`
  MlirOperation op; // the one being raised
  Map tensors;      // from the function's values to what stands for them
  Map *symbols;     // the module's
  Arena *symbol_arena;
  VEC(RaisedCheck) checks;
  bool failed;
} Raiser;

// Reports an error in words that follow the op's name.
MlirValue raise_error(Raiser *r, const char *format, ...) PRINTF_LIKE(2);
// What stands for a value of the function.
MlirValue raised(Raiser *r, MlirValue value);
static inline MlirValue raised_operand(Raiser *r, int operand) {
  return raised(r, op_operand(r->op, operand));
}
// The element type that stands for a scalar's type, or for that of a tensor's elements.
MlirType raised_element(Raiser *r, MlirType type);
static inline MlirType value_element(MlirValue tensor) { return element_of(value_type(tensor)); }
// The items of a dense array of i32 or i64, an attribute of the op.
IntList raised_array(Raiser *r, const char *name);

MlirValue raise_operator(Raiser *r, OpSpec spec);
// RAISE(r, "graph.add", OPERANDS(x, y))
#define RAISE(r, op_name, ...) raise_operator(r, (OpSpec){.name = (op_name), __VA_ARGS__})
static inline MlirAttribute raise_list(Raiser *r, IntList list) {
  return ints_attribute(r->b.context, list.items, list.count);
}
#define INT_LIST(...)                                                                              \
  ((IntList){.items = (int64_t[]){__VA_ARGS__}, .count = COUNT_OF(((int64_t[]){__VA_ARGS__}))})

//===--- Constants ---===//

// `value` is a `dense` or `dense_resource` attribute, or one number.
MlirValue raise_constant(Raiser *r, MlirAttribute value);
MlirValue raise_number(Raiser *r, MlirType element, double value);
MlirValue raise_integers(Raiser *r, Shape shape, MlirType element, const int64_t *values);
// 0, step, 2 * step and so on, in i64.
MlirValue raise_positions(Raiser *r, int64_t count, int64_t step);
// The value of every element of a constant that has only one, or null.
MlirAttribute uniform_value(MlirValue tensor);
// The same as a number, which is rounded beyond 2^53. False when there is none.
bool uniform_number(MlirValue tensor, double *number);
// The elements of an integer tensor that depends on constants alone; false for any other.
bool raised_known(Raiser *r, MlirValue tensor, IntList *values);
// The same for a value of the function, which must be known and have `count` elements.
IntList raised_sizes(Raiser *r, MlirValue value, int count);

//===--- Operators that are left out where they would change nothing ---===//

MlirValue raise_reshape(Raiser *r, MlirValue x, Shape shape);
MlirValue raise_transpose(Raiser *r, MlirValue x, IntList order);
MlirValue raise_broadcast(Raiser *r, MlirValue x, Shape shape);
// The smallest tensor that is known to broadcast to `x`.
MlirValue raise_unbroadcast(Raiser *r, MlirValue x);
MlirValue raise_cast(Raiser *r, MlirValue x, MlirType element);
// The same bits as unsigned integers.
MlirValue raise_unsigned(Raiser *r, MlirValue x);
// `sizes` elements from `starts` on, which must lie within `x`. `steps` may be NULL.
MlirValue raise_slice(Raiser *r, MlirValue x, const int64_t *starts, Shape sizes,
                      const int64_t *steps);
// `pads` as graph.pad has them.
MlirValue raise_pad(Raiser *r, MlirValue x, IntList pads, MlirValue value);

//===--- Checks (checks.c) ---===//

// Makes a run fail unless each element lies in [least, most].
// `assertion` is the text of a cf.assert, or NULL for an index.
void raise_check(Raiser *r, MlirValue values, int64_t least, int64_t most, const char *assertion);
// Adds the checks to what the function returns, and sets its type.
void raise_return_checks(Raiser *r, MlirOperation function);

//===--- Scalar ops (scalars.c) ---===//

// Whether raise_scalar_op takes the op, be it on scalars or on whole tensors.
bool scalar_op_is_raised(MlirOperation op);
// `operands` broadcast.
MlirValue raise_scalar_op(Raiser *r, MlirOperation op, ValueList operands);
// TOSA's apply_scale, in i64.
MlirValue raise_scaling(Raiser *r, MlirValue x, MlirValue multiplier, MlirValue shift,
                        bool rounds_twice);
// Whether an attribute of the op is the case of an enumeration that has this name.
bool op_has_case(Arena *arena, MlirOperation op, const char *attribute, const char *name);

//===--- Tables of ops ---===//

// A table ends with a NULL name.
typedef struct {
  const char *name;
  // Gives what stands for the only result; null when the op is to be left as it is.
  MlirValue (*raise)(Raiser *r);
} RaiseRow;

const RaiseRow *raise_row_find(const RaiseRow *rows, MlirOperation op);

extern const RaiseRow tensor_rows[], tosa_layer_rows[];
