// te.requantize: the one step from a 32-bit sum to an 8-bit element.
#pragma once

#include "ir/builder.h"
#include "ir/dialect.h"

enum { REQUANTIZE_MAX_SHIFT = 62 };

// What is added after the shift, and the bounds of the result. They are plain numbers, so that the
// same op gives signed and unsigned bytes.
typedef struct {
  int64_t zero_point, min, max;
} OutputRange;

// Of a te.requantize.
static inline OutputRange output_range_of(MlirOperation op) {
  return (OutputRange){op_int(op, "zero_point", 0), op_int(op, "min", 0), op_int(op, "max", 0)};
}

// Entries for ATTRIBUTES.
#define OUTPUT_RANGE_ATTRIBUTES(context, range)                                                    \
  {"zero_point", int_attribute(context, (range).zero_point)},                                      \
      {"min", int_attribute(context, (range).min)}, {                                              \
    "max", int_attribute(context, (range).max)                                                     \
  }

MlirValue te_requantize(Builder *b, MlirValue x, MlirValue bias, MlirValue multiplier,
                        MlirValue shift, OutputRange range);

extern const OpTable te_requantize_ops;
