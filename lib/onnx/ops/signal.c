// Fourier transforms, their windows, and the mel scale. All are computed in float64.
#include "onnx/checks.h"
#include "onnx/indices.h"
#include "onnx/operators.h"
#include "support/integer.h"

#include <math.h>

// A step of a transform is a product with a matrix of at most the first size, or of a prime size up
// to the second.
enum { LARGEST_RADIX = 32, LARGEST_PRIME_RADIX = 256, LONGEST_TRANSFORM = 1 << 24 };

typedef struct {
  MlirValue real, imaginary; // the second is null for real numbers
} Complex;

// `op` is a product: graph.mul or graph.matmul. Only `b` may be real.
static Complex complex_product(OnnxNode *node, const char *op, Complex a, Complex b) {
  Complex c = {.real = emit_binary(node, op, a.real, b.real)};
  c.imaginary = emit_binary(node, op, a.imaginary, b.real);
  if (b.imaginary.ptr) {
    c.real = emit_sub(node, c.real, emit_binary(node, op, a.imaginary, b.imaginary));
    c.imaginary = emit_add(node, c.imaginary, emit_binary(node, op, a.real, b.imaginary));
  }
  return c;
}

static Complex complex_reshaped(OnnxNode *node, Complex x, Shape shape) {
  x.real = emit_reshape(node, x.real, shape);
  if (x.imaginary.ptr)
    x.imaginary = emit_reshape(node, x.imaginary, shape);
  return x;
}

static Complex complex_transposed(OnnxNode *node, Complex x, Shape order) {
  x.real = emit_permuted(node, x.real, order);
  if (x.imaginary.ptr)
    x.imaginary = emit_permuted(node, x.imaginary, order);
  return x;
}

// Cuts dimension 0 short, or adds zeros to its end.
static MlirValue with_length(OnnxNode *node, MlirValue x, int64_t length) {
  Shape shape = shape_or_scalar(x);
  if (!x.ptr || shape.dims[0] == length)
    return x;
  IntList pads = int_repeated(node->arena, 0, 2 * shape.rank);
  pads.items[shape.rank] = length - shape.dims[0];
  return EMIT(node, "graph.pad", OPERANDS(x), ATTRIBUTES({"pads", required_ints(node, pads)}));
}

static Complex complex_with_length(OnnxNode *node, Complex x, int64_t length) {
  x.real = with_length(node, x.real, length);
  x.imaginary = with_length(node, x.imaginary, length);
  return x;
}

// exp(2 pi i * sign * turns / period)
static Complex rotations(OnnxNode *node, MlirValue turns, int64_t period, int sign) {
  turns = emit_as_f64(node, emit_with_number(node, "graph.mod", turns, (double)period));
  MlirValue angles = emit_scale(node, turns, sign * 2 * M_PI / (double)period);
  MlirValue cosines = emit_unary(node, "graph.cos", angles);
  return (Complex){cosines, emit_unary(node, "graph.sin", angles)};
}

// The rotations by row * column, in dimensions 0 and 1.
static Complex rotation_table(OnnxNode *node, int rank, int64_t rows, int64_t columns,
                              int64_t period, int sign) {
  MlirValue row = emit_iota(node, rank, 0, rows);
  return rotations(node, emit_mul(node, row, emit_iota(node, rank, 1, columns)), period, sign);
}

// 0 when every factor is too large.
static int64_t radix_of(int64_t length) {
  for (int64_t radix = LARGEST_RADIX; radix > 1; radix--)
    if (length % radix == 0)
      return radix;
  for (int64_t radix = LARGEST_RADIX + 1; radix <= LARGEST_PRIME_RADIX; radix++)
    if (length % radix == 0)
      return radix;
  return 0;
}

static Complex transform(OnnxNode *node, Complex x, int sign);

// Bluestein's algorithm: a convolution with a chirp, by transforms whose length is a power of two.
static Complex transform_by_chirp(OnnxNode *node, Complex x, int64_t length, int sign) {
  int64_t padded = 1;
  while (padded < (2 * length) - 1)
    padded *= 2;
  MlirValue at = emit_iota(node, 2, 0, length);
  Complex chirp = rotations(node, emit_mul(node, at, at), 2 * length, sign);
  at = emit_iota(node, 2, 0, padded);
  at = emit_binary(node, "graph.min", at, emit_affine(node, at, -1, (double)padded));
  Complex filter = transform(node, rotations(node, emit_mul(node, at, at), 2 * length, -sign), -1);
  x = complex_with_length(node, complex_product(node, "graph.mul", chirp, x), padded);
  x = transform(node, complex_product(node, "graph.mul", filter, transform(node, x, -1)), 1);
  chirp.real = emit_scale(node, chirp.real, 1 / (double)padded);
  chirp.imaginary = emit_scale(node, chirp.imaginary, 1 / (double)padded);
  return complex_product(node, "graph.mul", chirp, complex_with_length(node, x, length));
}

// Transforms each column of a matrix, by the algorithm of Cooley and Tukey.
static Complex transform(OnnxNode *node, Complex x, int sign) {
  if (node->failed)
    return x;
  Shape shape = value_shape(x.real);
  int64_t length = shape.dims[0], columns = shape.dims[1];
  int64_t radix = length == 1 ? 1 : radix_of(length);
  if (!radix)
    return transform_by_chirp(node, x, length, sign);
  int64_t rest = length / radix;
  x = complex_reshaped(node, x, SIZES(radix, rest * columns));
  x = complex_product(node, "graph.matmul", rotation_table(node, 2, radix, radix, radix, sign), x);
  if (rest == 1)
    return x;
  x = complex_reshaped(node, x, SIZES(radix, rest, columns));
  x = complex_product(node, "graph.mul", rotation_table(node, 3, radix, rest, length, sign), x);
  x = complex_transposed(node, x, SIZES(1, 0, 2));
  x = transform(node, complex_reshaped(node, x, SIZES(rest, radix * columns)), sign);
  return complex_reshaped(node, x, shape);
}

// The spectrum of `length` real numbers, from its first half.
static Complex mirror_spectrum(OnnxNode *node, Complex half, int64_t length) {
  half = complex_with_length(node, half, (length / 2) + 1);
  MlirValue at = emit_iota(node, 2, 0, length);
  MlirValue source = emit_binary(node, "graph.min", at, emit_affine(node, at, -1, (double)length));
  Complex whole = {.real = emit_take(node, half.real, source, 0)};
  if (half.imaginary.ptr) {
    MlirValue part = emit_take(node, half.imaginary, source, 0);
    MlirValue is_own = emit_binary(node, "graph.equal", at, source);
    whole.imaginary = emit_select(node, is_own, part, emit_unary(node, "graph.neg", part));
  }
  return whole;
}

typedef struct {
  int axis;
  int64_t length;
  bool is_inverse, is_one_sided;
} Fourier;

// The last dimension of x has its real part, and perhaps its imaginary part.
static MlirValue emit_fourier(OnnxNode *node, MlirValue x, Fourier how) {
  Shape shape = shape_or_scalar(x);
  int last = shape.rank - 1;
  if (last < 1 || how.axis >= last || shape.dims[last] < 1 || shape.dims[last] > 2)
    return onnx_fail(node, "its input must end with a dimension of 1 or 2 numbers, after its axis");
  if (how.length < 1 || how.length > LONGEST_TRANSFORM)
    return onnx_fail(node, "the length of its transform must be from 1 to 2^24");
  if (how.is_one_sided && !how.is_inverse && shape.dims[last] == 2)
    return onnx_fail(node, "a one-sided transform needs a real input");
  int64_t outer = shape_span(shape, 0, how.axis), inner = shape_span(shape, how.axis + 1, last);
  Complex z = {.real = emit_as_f64(node, emit_part(node, x, last, 0, 1))};
  if (shape.dims[last] == 2)
    z.imaginary = emit_as_f64(node, emit_part(node, x, last, 1, 1));
  z = complex_reshaped(node, z, SIZES(outer, shape.dims[how.axis], inner));
  z = complex_transposed(node, z, SIZES(1, 0, 2));
  z = complex_reshaped(node, z, SIZES(shape.dims[how.axis], outer * inner));
  bool gives_reals = how.is_inverse && how.is_one_sided;
  z = gives_reals ? mirror_spectrum(node, z, how.length) : complex_with_length(node, z, how.length);
  z = transform(node, z, how.is_inverse ? 1 : -1);

  int64_t length = how.is_one_sided && !how.is_inverse ? (how.length / 2) + 1 : how.length;
  z = complex_reshaped(node, complex_with_length(node, z, length), SIZES(length, outer, inner, 1));
  MlirValue y = gives_reals ? z.real
                            : EMIT(node, "graph.concat", OPERANDS(z.real, z.imaginary),
                                   ATTRIBUTES({"axis", int_attribute(node->b.context, 3)}));
  if (how.is_inverse)
    y = emit_with_number(node, "graph.div", y, (double)how.length);
  shape.dims[how.axis] = length;
  shape.dims[last] = gives_reals ? 1 : 2;
  return emit_reshape(node, emit_permuted(node, emit_as(node, y, x), SIZES(1, 0, 2, 3)), shape);
}

static MlirValue dft_along(OnnxNode *node, int axis) {
  MlirValue x = onnx_input_of_floats(node, 0, "input");
  Fourier how = {axis, shape_or_scalar(x).dims[axis], onnx_int(node, "inverse", 0) != 0,
                 onnx_int(node, "onesided", 0) != 0};
  if (onnx_input(node, 1).ptr)
    how.length = onnx_input_size(node, 1, "dft_length", 1);
  else if (how.is_inverse && how.is_one_sided)
    how.length = 2 * (how.length - 1);
  return emit_fourier(node, x, how);
}

static MlirValue import_dft(OnnxNode *node) {
  int rank = value_shape(onnx_input(node, 0)).rank;
  int64_t axis = onnx_int(node, "axis", node->opset < 20 ? 1 : -2);
  if (onnx_input(node, 2).ptr && !onnx_input(node, 1).ptr && !onnx_int(node, "onesided", 0))
    return emit_for_axis_input(node, 2, rank - 1, dft_along);
  if (onnx_input(node, 2).ptr)
    axis = onnx_input_size(node, 2, "axis", -rank);
  return dft_along(node, onnx_axis(node, axis, rank));
}

static MlirValue import_stft(OnnxNode *node) {
  onnx_input_of_floats(node, 0, "signal");
  MlirValue signal = onnx_input_of_rank(node, 0, "signal", 3), window = onnx_input(node, 2);
  Shape shape = shape_or_scalar(signal);
  int64_t step = onnx_input_size(node, 1, "frame_step", 1);
  int64_t length = window.ptr ? shape_elements(value_shape(window)) : shape.dims[1];
  if (onnx_input(node, 3).ptr)
    length = onnx_input_size(node, 3, "frame_length", 1);
  require_sizes(node, window, SIZES(length), "window");
  if (node->failed || length > shape.dims[1])
    return onnx_fail(node, "its signal is shorter than a frame");
  MlirValue starts =
      emit_scale(node, emit_iota(node, 4, 1, ((shape.dims[1] - length) / step) + 1), (double)step);
  MlirValue positions = emit_add(node, starts, emit_iota(node, 4, 2, length));
  MlirValue frames = emit_take(
      node, emit_reshape(node, signal, SIZES(shape.dims[0], 1, shape.dims[1], shape.dims[2])),
      positions, 2);
  if (window.ptr)
    frames = emit_mul(node, frames, emit_reshape(node, window, SIZES(length, 1)));
  return emit_fourier(node, frames,
                      (Fourier){2, length, false, onnx_int(node, "onesided", 1) != 0});
}

//===--- Windows and filters ---===//

static MlirValue in_output_type(OnnxNode *node, MlirValue x) {
  NpucElementType type = (NpucElementType)onnx_int(node, "output_datatype", 1);
  return emit_cast(node, x, element_from_code(node->b.context, type));
}

// a - b cos(t) + c cos(2t)
static MlirValue cosine_window(OnnxNode *node, double a, double b, double c) {
  int64_t size = onnx_input_size(node, 0, "size", 0);
  double period = (double)(onnx_int(node, "periodic", 1) ? size : size - 1);
  MlirValue t = emit_scale(node, emit_as_f64(node, emit_iota(node, 1, 0, size)), 2 * M_PI / period);
  MlirValue first = emit_affine(node, emit_unary(node, "graph.cos", t), -b, a);
  MlirValue second = emit_scale(node, emit_unary(node, "graph.cos", emit_scale(node, t, 2)), c);
  return in_output_type(node, emit_add(node, first, second));
}

static MlirValue import_hann(OnnxNode *node) { return cosine_window(node, 0.5, 0.5, 0); }
static MlirValue import_blackman(OnnxNode *node) { return cosine_window(node, 0.42, 0.5, 0.08); }

static MlirValue import_hamming(OnnxNode *node) {
  if (node->opset < 29)
    return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, onnx_float(node, "alpha", 0.54F), onnx_float(node, "beta", 0.46F), 0);
}

static MlirValue scalar_input(OnnxNode *node, int position, const char *role) {
  MlirValue x = onnx_input(node, position);
  if (shape_elements(value_shape(x)) != 1)
    return onnx_fail(node, "its %s must be one number", role);
  return emit_reshape(node, emit_as_f64(node, x), (Shape){0});
}

// In proportion to mels.
static MlirValue pitch(OnnxNode *node, int position, const char *role) {
  return emit_unary(node, "graph.log1p",
                    emit_scale(node, scalar_input(node, position, role), 1.0 / 700));
}

static MlirValue import_mel_weight_matrix(OnnxNode *node) {
  int64_t count = onnx_input_size(node, 0, "num_mel_bins", 1);
  int64_t length = onnx_input_size(node, 1, "dft_length", 1);
  MlirValue low = pitch(node, 3, "lower_edge_hertz");
  MlirValue step =
      emit_with_number(node, "graph.div", emit_sub(node, pitch(node, 4, "upper_edge_hertz"), low),
                       (double)(count + 2));
  MlirValue edges = emit_mul(node, emit_as_f64(node, emit_iota(node, 2, 1, count + 2)), step);
  edges = emit_scale(node, emit_unary(node, "graph.expm1", emit_add(node, edges, low)),
                     700 * (double)(length + 1));
  edges =
      emit_unary(node, "graph.floor", emit_div(node, edges, scalar_input(node, 2, "sample_rate")));
  int64_t rows = (length / 2) + 1;
  emit_check(node, emit_as_int64(node, edges), 0, rows, "frequency bin");
  MlirValue centre = emit_part(node, edges, 1, 1, count);
  MlirValue from_centre = emit_sub(node, emit_as_f64(node, emit_iota(node, 2, 0, rows)), centre);
  MlirValue is_rising = emit_with_number(node, "graph.less", from_centre, 0);
  MlirValue left = emit_part(node, edges, 1, 0, count);
  MlirValue foot = emit_select(node, is_rising, left, emit_part(node, edges, 1, 2, count));
  MlirValue width = emit_unary(node, "graph.abs", emit_sub(node, foot, centre));
  MlirValue distance = emit_unary(node, "graph.abs", from_centre);
  MlirValue fall = emit_div(node, distance, emit_with_number(node, "graph.max", width, 1));
  return in_output_type(node, emit_unary(node, "graph.relu", emit_affine(node, fall, -1, 1)));
}

#define OUTPUT_TYPE {"output_datatype", .kind = ONNX_ELEMENT_TYPE}
#define PERIODIC {"periodic", .kind = ONNX_INT}
#define ONE_SIDED {"onesided", .kind = ONNX_INT}
#define INVERSE {"inverse", .kind = ONNX_INT}

const OnnxOperator onnx_signal_operators[] = {
    {"BlackmanWindow", 1, 1, .import = import_blackman, ACCEPTS(OUTPUT_TYPE, PERIODIC)},
    {"DFT", 1, 2, .import = import_dft, ACCEPTS(INVERSE, ONE_SIDED, {"axis", .kind = ONNX_INT})},
    {"DFT", 1, 3, .import = import_dft, .since = 20, ACCEPTS(INVERSE, ONE_SIDED)},
    {"HammingWindow", 1, 1, .import = import_hamming, ACCEPTS(OUTPUT_TYPE, PERIODIC)},
    {"HammingWindow", 1, 1, .import = import_hamming, .since = 29,
     ACCEPTS(OUTPUT_TYPE, PERIODIC, {"alpha", .kind = ONNX_FLOAT}, {"beta", .kind = ONNX_FLOAT})},
    {"HannWindow", 1, 1, .import = import_hann, ACCEPTS(OUTPUT_TYPE, PERIODIC)},
    {"MelWeightMatrix", 5, 5, .import = import_mel_weight_matrix, ACCEPTS(OUTPUT_TYPE)},
    {"STFT", 2, 4, .import = import_stft, .accumulates = true, ACCEPTS(ONE_SIDED)},
    {0},
};
