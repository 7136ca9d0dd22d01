#include "onnx/narrow.h"

#include <math.h>

static const NarrowType types[] = {
    {17, NARROW_NAN_AT_TOP, 8, 3, 7, 448},         // float8e4m3fn
    {18, NARROW_NAN_AT_ZERO, 8, 3, 8, 240},        // float8e4m3fnuz
    {19, NARROW_IEEE, 8, 2, 15, 57344},            // float8e5m2
    {20, NARROW_NAN_AT_ZERO, 8, 2, 16, 57344},     // float8e5m2fnuz
    {21, NARROW_UNSIGNED, 4, 0, 0, 15},            // uint4
    {22, NARROW_SIGNED, 4, 0, 0, 7},               // int4
    {23, NARROW_FINITE, 4, 1, 1, 6},               // float4e2m1
    {24, NARROW_POWER_OF_TWO, 8, 0, 127, 0x1p127}, // float8e8m0
    {25, NARROW_UNSIGNED, 2, 0, 0, 3},             // uint2
    {26, NARROW_SIGNED, 2, 0, 0, 1},               // int2
    {27, NARROW_FINITE, 6, 3, 1, 7.5},             // float6e2m3
    {28, NARROW_FINITE, 6, 2, 3, 28},              // float6e3m2
};

const NarrowType *narrow_type(int64_t code) {
  for (int i = 0; i < COUNT_OF(types); i++)
    if (types[i].code == code)
      return &types[i];
  return NULL;
}

MlirType narrow_holder(MlirContext context, const NarrowType *type) {
  NpucElementType integer = type->kind == NARROW_SIGNED ? NPUC_INT8 : NPUC_UINT8;
  return element_from_code(context, narrow_is_float(type) ? NPUC_FLOAT32 : integer);
}

static double value_of_bits(const NarrowType *type, int bits) {
  int sign = 1 << (type->bits - 1), one = 1 << type->mantissa_bits;
  if (!narrow_is_float(type))
    return type->kind == NARROW_SIGNED ? (bits ^ sign) - sign : bits;
  if (type->kind == NARROW_POWER_OF_TWO)
    return bits == UINT8_MAX ? NAN : ldexp(1, bits - type->bias);
  if (type->kind == NARROW_NAN_AT_ZERO && bits == sign)
    return NAN;
  int exponent = (bits & (sign - 1)) / one, fraction = bits % one;
  double magnitude = ldexp(exponent ? one + fraction : fraction,
                           (exponent ? exponent : 1) - type->bias - type->mantissa_bits);
  if (magnitude > type->largest)
    magnitude = type->kind == NARROW_IEEE && !fraction ? INFINITY : NAN;
  return bits & sign ? -magnitude : magnitude;
}

void narrow_decode(const NarrowType *type, const unsigned char *packed, size_t stride, size_t count,
                   void *held) {
  float values[UINT8_MAX + 1] = {0};
  for (int bits = 0; bits < 1 << type->bits; bits++)
    values[bits] = (float)value_of_bits(type, bits);
  for (size_t i = 0; i < count; i++) {
    size_t byte = i * stride / 8, shift = i * stride % 8;
    unsigned window = packed[byte];
    if (shift + (size_t)type->bits > 8)
      window |= (unsigned)packed[byte + 1] << 8;
    float value = values[(window >> shift) & ((1U << type->bits) - 1)];
    if (narrow_is_float(type))
      ((float *)held)[i] = value;
    else
      ((int8_t *)held)[i] = (int8_t)value;
  }
}
