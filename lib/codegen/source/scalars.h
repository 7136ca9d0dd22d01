// Expressions on scalars that avoid C's traps.
//
// An integer of the IR has a number of bits and no sign. Its node has a C type and a range, and the
// two values are equal modulo two to the bits. So a truncation is no code, a sum is a plain `int`
// sum when its range allows, and only an op that needs a sign converts its operands.
#pragma once

#include "codegen/source/code.h"
#include "ir/arith.h"

static inline bool range_is_bounded(Range range) {
  return range.low > -INDEX_UNBOUNDED && range.high < INDEX_UNBOUNDED;
}

//===--- Literals (literals.c) ---===//

// The low bits of `bits`, as an integer type or bool.
Node *c_literal(Code *code, CType type, uint64_t bits);
// In the first of int and long that holds it.
Node *c_integer(Code *code, int64_t value);
static inline Node *c_truth(Code *code, bool value) { return c_literal(code, C_BOOL, value); }
Node *c_float(Code *code, CType type, uint64_t bits);
// These give a finite float's text in any locale. The first has the fewest digits that give it
// back.
const char *c_decimal_text(Arena *arena, double value, bool is_f32);
void c_append_hexadecimal(Text *text, double value, bool is_f32);

//===--- Integers (integers.c) ---===//

// As C converts. An integer becomes a bool by its lowest bit.
Node *c_convert(Code *code, Node *x, CType type);
// Whether the type holds every value that `x` may have.
bool c_fits(const Node *x, CType type);
// The number that the bits of `x` stand for.
Node *c_signed(Code *code, Node *x, int bits);
Node *c_unsigned(Code *code, Node *x, int bits);
// The first of the types of 32 and 64 bits that holds both, or else the last.
CType c_common_type(const Node *x, const Node *y);

// `symbol` is '+', '-' or '*'. The result wraps.
Node *c_arithmetic(Code *code, char symbol, Node *x, Node *y, int bits);
// `symbol` is '&', '|' or '^'.
Node *c_bitwise(Code *code, char symbol, Node *x, Node *y, int bits);
// The amount is a number below `bits`. A right shift divides the number `x`.
Node *c_shift_left(Code *code, Node *x, Node *amount, int bits);
Node *c_shift_right(Code *code, Node *x, Node *amount, int bits);

// These take numbers, from c_signed or c_unsigned. `symbol` is '/' or '%'.
Node *c_divide(Code *code, char symbol, Node *x, Node *y, int bits);
Node *c_compare(Code *code, Comparison comparison, Node *x, Node *y);
Node *c_extreme(Code *code, bool greatest, Node *x, Node *y);
// The upper half of the product of two integers.
Node *c_high_product(Code *code, Node *x, Node *y, int bits, bool is_signed);

// These take floats too.
Node *c_choose(Code *code, Node *condition, Node *x, Node *y, int bits);
Node *c_to_bits(Code *code, Node *x);
Node *c_from_bits(Code *code, Node *bits, CType type);
// Calls a function of our own, of two values `a` and `b` of one type.
Node *c_call_helper(Code *code, const char *name, const char *result, Node *a, Node *b);

//===--- Index expressions (indices.c) ---===//

// What a number equals: an expression if that is known, and otherwise a variable of its own.
Index c_index_of(Code *code, Node *number);
// The expression of a number that is a literal or has one, and is bounded; otherwise false.
bool c_known_index(const Node *number, Index *index);
Node *c_index(Code *code, Index index);
// Whether the index is at least zero, however large its terms are.
Node *c_condition(Code *code, Index condition);
Node *c_conditions(Code *code, IndexList conditions);

//===--- The language's own vectors (native_vectors.c) ---===//

Node *c_lane(Code *code, Node *vector, int lane);
// The vector whose lanes these are, all of them and in order, or NULL.
Node *c_whole_vector(Node *const *lanes, int count);
bool c_all_same(Node *const *lanes, int count);
Node *c_vector(Code *code, CType type, Node *const *lanes, int count);
