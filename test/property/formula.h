// Writing scalar arithmetic as text, such that every order of a reduction gives the same answer.
//
// Integers wrap, so any order suits them. Floats hold whole numbers, and each value carries a bound
// that keeps sums and products within the range where its type is exact.
#pragma once

#include "random.h"
#include "support/text.h"

#include <math.h>

typedef enum { F32, I32, I8, U8, BOOL, I64, F64, F16, BF16 } Element;

typedef struct {
  const char *in_tensor, *scalar;
  int bits;
  bool is_unsigned;
  double exact; // a float holds every whole number up to this; 0 for an integer
} ElementFacts;

extern const ElementFacts elements[];

static inline bool is_float(Element element) { return elements[element].exact > 0; }

// The magnitude of the numbers in an input.
enum { INPUT_BOUND = 7 };

typedef struct {
  const char *name;
  Element element;
  double bound; // on the magnitude of its finite values; may be INFINITY for an integer
} Scalar;

typedef struct {
  Random *random;
  Text text;
  int values;
} Formula;

// Writes `%name = ...`, and returns the name.
const char *formula_line(Formula *formula, const char *format, ...) PRINTF_LIKE(2);
Scalar formula_constant(Formula *formula, Element element, int value);
// A float result stays within `limit`, which is at least 1.
Scalar formula_convert(Formula *formula, Scalar value, Element element, double limit);
// Any operation on two values of one type.
Scalar formula_combine(Formula *formula, Scalar a, Scalar b, double limit);
// Their product, unless it could pass the limit.
Scalar formula_multiply(Formula *formula, Scalar a, Scalar b, double limit);
