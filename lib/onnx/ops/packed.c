// Operators on codes of a few bits that are packed into bytes or words.
#include "onnx/compose.h"
#include "onnx/indices.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"
#include "support/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static MlirValue as_type(OnnxNode *node, MlirValue x, NpucElementType code) {
  return emit_cast(node, x, element_from_code(node->b.context, code));
}

static void require_type(OnnxNode *node, MlirValue x, NpucElementType code, const char *role) {
  if (x.ptr && element_code(value_element(x)) != code)
    onnx_fail(node, "its %s must be %s, not %s", role, onnx_data_type_name(code),
              onnx_type_text(node->arena, value_type(x)));
}

//===--- Rows of digits ---===//

// The vector 1, radix, radix^2, ... in the type of `like`.
static MlirValue place_values(OnnxNode *node, MlirValue like, int64_t radix, int64_t count) {
  IntList powers = int_repeated(node->arena, 1, (int)count);
  for (int i = 1; i < count; i++)
    powers.items[i] = powers.items[i - 1] * radix;
  return emit_as(node, emit_int_table(node, SIZES(count), powers.items), like);
}

// Each number of a matrix becomes `count` digits in its row, the lowest first.
static MlirValue split_digits(OnnxNode *node, MlirValue x, int64_t radix, int64_t count) {
  if (count == 1)
    return x;
  Shape shape = shape_or_scalar(x);
  MlirValue quotients =
      emit_div(node, emit_with_axis(node, x, 2), place_values(node, x, radix, count));
  return emit_reshape(node, emit_with_number(node, "graph.mod", quotients, (double)radix),
                      SIZES(shape.dims[0], shape.dims[1] * count));
}

// The reverse, with zeros after the last digit.
static MlirValue join_digits(OnnxNode *node, MlirValue x, int64_t radix, int64_t count) {
  Shape shape = shape_or_scalar(x);
  int64_t numbers = ceil_div(shape.dims[1], count);
  Shape pads = SIZES(0, 0, 0, (numbers * count) - shape.dims[1]);
  x = EMIT(node, "graph.pad", OPERANDS(x),
           ATTRIBUTES({"pads", required_ints(node, shape_list(&pads))}));
  x = emit_reshape(node, x, SIZES(shape.dims[0], numbers, count));
  x = emit_mul(node, x, place_values(node, x, radix, count));
  return emit_reduce(node, "graph.reduce_sum", x, int_repeated(node->arena, 2, 1), false);
}

//===--- Pack and Unpack ---===//

// A group of codes is one number of `group_bits`.
typedef struct {
  int64_t radix, group_size, group_bits;
  int axis;
  Shape shape; // of the input, with the axis last
} Packing;

static Packing packing_of(OnnxNode *node) {
  int64_t bits = onnx_int(node, "bits", 0), values = 1;
  Packing packing = {onnx_int(node, "radix", 0), onnx_int(node, "group_size", 0),
                     .shape = value_shape(onnx_input(node, 0))};
  packing.axis = onnx_axis(node, onnx_int(node, "axis", -1), packing.shape.rank);
  if (bits >= 1 && bits <= 8 && !packing.radix && !packing.group_size)
    packing.radix = 1 << bits, packing.group_size = 1;
  else if (bits || packing.radix < 2 || packing.radix > 256 || packing.group_size < 1)
    onnx_fail(node, "it needs bits from 1 to 8, or else a radix from 2 to 256 and a group_size");
  packing.group_size = max_i64(packing.group_size, 1);
  for (int64_t i = 0; !node->failed && i < packing.group_size; i++)
    if (!checked_mul(values, packing.radix, &values))
      onnx_fail(node, "radix^group_size must be below 2^63");
  do
    packing.group_bits++;
  while (!node->failed && (values - 1) >> packing.group_bits);
  return packing;
}

static MlirValue as_rows(OnnxNode *node, Packing *packing) {
  int last = packing->shape.rank - 1;
  MlirValue x = emit_moved_axis(node, onnx_input(node, 0), packing->axis, last);
  packing->shape = shape_or_scalar(x);
  return emit_as_int64(node, emit_reshape(node, x, flattened_shape(packing->shape, last)));
}

static MlirValue from_rows(OnnxNode *node, MlirValue rows, Packing packing, NpucElementType type) {
  int last = packing.shape.rank - 1;
  if (node->failed || last < 0)
    return NO_VALUE;
  packing.shape.dims[last] = value_shape(rows).dims[1];
  return emit_moved_axis(node, emit_reshape(node, as_type(node, rows, type), packing.shape), last,
                         packing.axis);
}

static MlirValue import_pack(OnnxNode *node) {
  Packing packing = packing_of(node);
  require_type(node, onnx_input(node, 0), NPUC_UINT8, "input");
  if (node->failed)
    return NO_VALUE;
  NpucElementType word = (NpucElementType)onnx_int(node, "output_type", NPUC_UINT8);
  MlirValue groups = join_digits(node, as_rows(node, &packing), packing.radix, packing.group_size);
  MlirValue bits = split_digits(node, groups, 2, packing.group_bits);
  return from_rows(node, join_digits(node, bits, 2, word == NPUC_UINT8 ? 8 : 32), packing, word);
}

static MlirValue import_unpack(OnnxNode *node) {
  Packing packing = packing_of(node);
  bool has_words = element_code(value_element(onnx_input(node, 0))) == NPUC_UINT32;
  require_type(node, onnx_input(node, 0), has_words ? NPUC_UINT32 : NPUC_UINT8, "input");
  int64_t count = onnx_input_size(node, 1, "count", 0), word_bits = has_words ? 32 : 8;
  if (node->failed)
    return NO_VALUE;
  int64_t bit_count =
      ceil_div(min_i64(count, MAX_ELEMENTS), packing.group_size) * packing.group_bits;
  if (packing.shape.dims[packing.axis] != ceil_div(bit_count, word_bits))
    return onnx_fail(node, "%" PRId64 " codes take %" PRId64 " words, and there are %" PRId64,
                     count, ceil_div(bit_count, word_bits), packing.shape.dims[packing.axis]);
  MlirValue bits =
      emit_part(node, split_digits(node, as_rows(node, &packing), 2, word_bits), 1, 0, bit_count);
  MlirValue codes = split_digits(node, join_digits(node, bits, 2, packing.group_bits),
                                 packing.radix, packing.group_size);
  return from_rows(node, emit_part(node, codes, 1, 0, count), packing, NPUC_UINT8);
}

//===--- DequantizePacked ---===//

enum { BLOCK_ELEMENTS = 32, NIBBLE_VALUES = 16 };

// A block is a scale, perhaps a minimum, perhaps the codes' fifth bits, and last the codes.
typedef struct {
  const char *name;
  int bytes, code_bits;
  bool has_minimum;
  const double *levels; // what each code stands for; without them, its distance from the middle
} BlockFormat;

static const double nonlinear_levels[NIBBLE_VALUES] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                       1,    13,   25,  38,  53,  69,  89,  113};
// Twice the values of float4e2m1.
static const double float4_levels[NIBBLE_VALUES] = {0, 1,  2,  3,  4,  6,  8,  12,
                                                    0, -1, -2, -3, -4, -6, -8, -12};

static const BlockFormat formats[] = {
    {"gguf:q4_0", 18, 4, false, NULL},
    {"gguf:q4_1", 20, 4, true, NULL},
    {"gguf:q5_0", 22, 5, false, NULL},
    {"gguf:q5_1", 24, 5, true, NULL},
    {"gguf:q8_0", 34, 8, false, NULL},
    {"gguf:q8_1", 36, 8, false, NULL},
    {"gguf:iq4_nl", 18, 4, false, nonlinear_levels},
    {"gguf:mxfp4", 17, 4, false, float4_levels},
};
#define FORMAT_NAMES                                                                               \
  "gguf:q4_0,gguf:q4_1,gguf:q5_0,gguf:q5_1,gguf:q8_0,gguf:q8_1,gguf:iq4_nl,gguf:mxfp4"

static MlirValue half_at(OnnxNode *node, MlirValue blocks, int offset) {
  MlirValue bits =
      join_digits(node, as_type(node, emit_part(node, blocks, 1, offset, 2), NPUC_UINT16), 256, 2);
  MlirValue half = EMIT(node, "graph.bitcast", OPERANDS(bits),
                        ATTRIBUTES({"to", mlirTypeAttrGet(mlirF16TypeGet(node->b.context))}));
  return as_type(node, half, NPUC_FLOAT32);
}

static MlirValue looked_up(OnnxNode *node, const double *values, int count, MlirValue codes) {
  MlirValue table = as_type(node, emit_float_table(node, SIZES(count), values), NPUC_FLOAT32);
  return emit_binary(node, "graph.gather", table, as_type(node, codes, NPUC_INT16));
}

static MlirValue block_scales(OnnxNode *node, MlirValue blocks, const BlockFormat *format) {
  if (format->levels != float4_levels)
    return half_at(node, blocks, 0);
  double powers[UINT8_MAX + 1];
  for (int i = 0; i < COUNT_OF(powers); i++)
    powers[i] = ldexp(1, i - 128);
  return looked_up(node, powers, COUNT_OF(powers), emit_part(node, blocks, 1, 0, 1));
}

static MlirValue block_levels(OnnxNode *node, MlirValue blocks, const BlockFormat *format) {
  int code_bytes = format->code_bits == 8 ? BLOCK_ELEMENTS : BLOCK_ELEMENTS / 2,
      first = format->bytes - code_bytes;
  MlirValue codes = emit_part(node, blocks, 1, first, code_bytes);
  if (format->code_bits == 8)
    return as_type(node, as_type(node, codes, NPUC_INT8), NPUC_FLOAT32);
  MlirValue low = emit_with_number(node, "graph.bitwise_and", codes, NIBBLE_VALUES - 1);
  codes = emit_joined(node, low, emit_with_number(node, "graph.shift_right", codes, 4), 1);
  if (format->levels)
    return looked_up(node, format->levels, NIBBLE_VALUES, codes);
  if (format->code_bits == 5) {
    MlirValue fifth = split_digits(node, emit_part(node, blocks, 1, first - 4, 4), 2, 8);
    codes = emit_add(node, codes, emit_scale(node, fifth, NIBBLE_VALUES));
  }
  codes = as_type(node, codes, NPUC_FLOAT32);
  return format->has_minimum
             ? codes
             : emit_with_number(node, "graph.sub", codes, 1 << (format->code_bits - 1));
}

static MlirValue import_dequantize_packed(OnnxNode *node) {
  const BlockFormat *format = formats;
  while (format < formats + COUNT_OF(formats) - 1 && !onnx_string_is(node, "format", format->name))
    format++;
  MlirValue x = onnx_input(node, 0);
  IntList dims = onnx_ints(node, "shape");
  MlirType type;
  const char *problem = onnx_tensor_type(node->arena, dims.items, (size_t)dims.count,
                                         mlirF32TypeGet(node->b.context), &type);
  if (problem)
    return onnx_fail(node, "%s", problem);
  if (!dims.count || dims.items[dims.count - 1] % BLOCK_ELEMENTS)
    return onnx_fail(node, "its shape must end in a multiple of %d", BLOCK_ELEMENTS);
  int64_t count = shape_elements(shape_of(type)) / BLOCK_ELEMENTS;
  require_type(node, x, NPUC_UINT8, "input");
  require_sizes(node, x, SIZES(count * format->bytes), "input");
  MlirValue blocks = emit_reshape(node, x, SIZES(count, format->bytes)),
            scales = block_scales(node, blocks, format);
  MlirValue y = emit_mul(node, scales, block_levels(node, blocks, format));
  if (format->has_minimum)
    y = emit_add(node, y, half_at(node, blocks, 2));
  return as_type(node, emit_reshape(node, y, shape_of(type)),
                 (NpucElementType)onnx_int(node, "output_dtype", NPUC_FLOAT32));
}

//===--- MatMulNBits ---===//

// A matrix with the first `count` codes of each row of bytes.
static MlirValue unpacked_rows(OnnxNode *node, MlirValue x, int64_t rows, int64_t count,
                               const char *role) {
  int64_t bits = onnx_int(node, "bits", 4), bytes = ceil_div(count * bits, 8);
  require_type(node, x, NPUC_UINT8, role);
  if (shape_elements(value_shape(x)) != rows * bytes)
    return onnx_fail(node, "its %s must have %" PRId64 " rows of %" PRId64 " bytes, but is %s",
                     role, rows, bytes, shape_text(node->arena, value_shape(x)));
  x = emit_reshape(node, x, SIZES(rows, bytes));
  return emit_part(node, split_digits(node, x, 1 << bits, 8 / bits), 1, 0, count);
}

static MlirValue import_matmul_n_bits(OnnxNode *node) {
  int64_t depth = onnx_int(node, "K", 0), columns = onnx_int(node, "N", 0),
          block = onnx_int(node, "block_size", 0);
  if (min_i64(min_i64(depth, columns), block) < 1 ||
      max_i64(max_i64(depth, columns), block) > 1 << 24)
    return onnx_fail(node, "K, N and block_size must be from 1 to 2^24");
  if (onnx_input(node, 4).ptr)
    return onnx_fail(node, "g_idx is not supported");
  int64_t blocks = ceil_div(depth, block);
  Shape each = SIZES(columns, blocks, 1);
  MlirValue a = onnx_input(node, 0), scales = emit_reshape(node, onnx_input(node, 2), each),
            zeros = onnx_input(node, 3);
  require_floats(node, a, "first input");
  if (!zeros.ptr)
    zeros = emit_number(node, a, 1 << (onnx_int(node, "bits", 4) - 1));
  else if (mlirTypeIsAFloat(value_element(zeros)))
    zeros = emit_reshape(node, zeros, each);
  else
    zeros = emit_reshape(node, unpacked_rows(node, zeros, columns, blocks, "zero points"), each);
  MlirValue codes = unpacked_rows(node, onnx_input(node, 1), columns, blocks * block, "weight");
  codes = emit_as(node, emit_reshape(node, codes, SIZES(columns, blocks, block)), a);
  MlirValue weight = emit_mul(node, emit_sub(node, codes, emit_as(node, zeros, a)), scales);
  weight = emit_part(node, emit_reshape(node, weight, SIZES(columns, blocks * block)), 1, 0, depth);
  return emit_biased(node, emit_binary(node, "graph.matmul", a, emit_swapped(node, weight)),
                     onnx_input(node, 5));
}

#define INTEGER(name) {name, .kind = ONNX_INT}
#define REQUIRED(name) {name, ONNX_INT, .required = true}
#define PACKING_RULES INTEGER("axis"), INTEGER("bits"), INTEGER("radix"), INTEGER("group_size")

const OnnxOperator onnx_packed_operators[] = {
    {"DequantizePacked", 1, 1, .import = import_dequantize_packed,
     ACCEPTS({"format", ONNX_STRING, .required = true, .choices = FORMAT_NAMES},
             {"shape", ONNX_INTS, .required = true},
             {"output_dtype", ONNX_INT, .choices = "1,10,11,16"})},
    {"MatMulNBits", 3, 6, .import = import_matmul_n_bits, .domain = "com.microsoft",
     ACCEPTS(REQUIRED("K"), REQUIRED("N"), REQUIRED("block_size"), INTEGER("accuracy_level"),
             {"bits", ONNX_INT, .choices = "2,4,8"})},
    {"Pack", 1, 1, .import = import_pack,
     ACCEPTS(PACKING_RULES, {"output_type", ONNX_INT, .choices = "2,12"})},
    {"Unpack", 2, 2, .import = import_unpack, ACCEPTS(PACKING_RULES)},
    {0},
};
