// What the parts of --graph-lower-quantized share.
//
// Each part looks at a float value and builds its integer form just before the operator that gives
// it. Nothing is erased until the end, so a match that fails halfway leaves only dead code.
#pragma once

#include "dialects/te/requantize.h"
#include "ops/quantized.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/quantized/numbers.h"

typedef struct {
  Builder *builder;
  Arena *arena;
  ConstantSet constants;
  Map sources, sums; // what has been found, by value
  int depth;
} Rewriter;

// Bounds the recursion: more float operators than this in a row stay float.
enum { MAX_DEPTH = 64 };

static inline bool is_constant(const Rewriter *r, MlirValue value) {
  return constant_set_has(&r->constants, value);
}
// Not known for a value that is not constant.
static inline Numbers constant_numbers(const Rewriter *r, MlirValue value) {
  return is_constant(r, value) ? numbers_of(r->arena, value) : (Numbers){0};
}

// real = scale * (stored - zero_point), for a whole tensor.
typedef struct {
  MlirType element;
  double scale;
  int64_t zero_point;
} Quantization;

static inline bool quantization_equal(Quantization a, Quantization b) {
  return mlirTypeEqual(a.element, b.element) && a.scale == b.scale && a.zero_point == b.zero_point;
}

// The 8-bit tensor that is to be made of a float one.
typedef struct {
  Quantization quantization;
  int64_t min, max;
  MlirLocation location; // of the operators that it stands for so far
} Goal;

//===--- sources.c ---===//

// A float tensor that is exactly what 8-bit integers stand for.
typedef struct {
  MlirValue stored; // null when there is none
  Quantization quantization;
} Source;

// False unless the op is a quantize or a dequantize with one positive scale and one zero point.
bool quantization_of(const Rewriter *r, MlirOperation op, Quantization *quantization);
Source source_of(Rewriter *r, MlirValue real);
// Whether each element of the result is one of the first operand, or else a pad's value.
bool op_only_selects(Rewriter *r, MlirOperation op);
bool op_gathers(MlirOperation op);
// The same operator on other operands, giving their element type.
MlirValue rebuild(Builder *b, MlirOperation op, const MlirValue *operands, int count);
// Not known unless it is constant.
Numbers pad_value(const Rewriter *r, MlirOperation pad);
// How many taps of a pool lie in the input, or in it and its padding, at each position.
Numbers pool_taps(Arena *arena, MlirOperation pool, bool counts_padding);
MlirValue integer_constant(Builder *b, MlirType element, int64_t value);

//===--- sums.c ---===//

// A float tensor as scale * integers + offset.
typedef struct {
  MlirValue integers; // i32; null when there are none
  Numbers scale, offset;
  Numbers bound; // of the integers' magnitudes
  double error;  // the most by which this differs from the tensor
  MlirLocation location;
  bool overflows; // which is why there are no integers
} Sum;

// Whether operators of its kind have sums, given the right operands.
bool op_may_be_sum(MlirOperation op);

// A source is widened at `b`, and so named after its user.
Sum operand_sum(Rewriter *r, Builder *b, MlirValue real);
// x times whole numbers, unless they are all 1.
MlirValue multiplied(Builder *b, MlirValue x, Numbers factors);

//===--- phases.c ---===//

// The sums of a transposed convolution of the stored tensors, whose weight is constant and may have
// a zero point for each index of its second dimension. Null when that would be too large.
MlirValue convolve_phases(Builder *b, MlirOperation op, Source x, MlirValue weight,
                          Numbers weight_zero_point);
// Numbers for each channel of an interleave's result, as numbers for its operand. Not known when
// they vary otherwise.
Numbers numbers_before_interleave(Arena *arena, Numbers x, MlirOperation interleave);

//===--- rescale.c and tables.c: each gives null when it cannot reach the goal ---===//

MlirValue requantize_sum(Builder *b, Sum sum, const Goal *goal);
// With `only_merging`, only where the table replaces an earlier one too.
MlirValue tabulate(Rewriter *r, MlirValue real, const Goal *goal, bool only_merging);
// Whether it is an elementwise function of one source.
bool value_is_tabular(Rewriter *r, MlirValue value);

//===--- obstacles.c ---===//

// Notes on each quantize that still has floats between it and a dequantize why that is so.
void explain_floats(Rewriter *r, MlirOperation function);
