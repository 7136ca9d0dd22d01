#include "support/half.h"

#include <math.h>

enum { SIGN = 0x8000 };

// The two differ in how they share 15 bits between the exponent and the fraction.
typedef struct {
  int fraction_bits, bias, infinity;
} Format;

static Format format_of(bool is_brain) {
  return is_brain ? (Format){7, 127, 0x7F80} : (Format){10, 15, 0x7C00};
}

double half_decode(uint16_t bits, bool is_brain) {
  Format format = format_of(is_brain);
  int magnitude = bits & (SIGN - 1), one = 1 << format.fraction_bits;
  double sign = bits & SIGN ? -1 : 1;
  if (magnitude >= format.infinity)
    return copysign(magnitude == format.infinity ? INFINITY : NAN, sign);
  int exponent = magnitude < one ? 1 : magnitude >> format.fraction_bits;
  int digits = magnitude - ((exponent - 1) * one);
  return sign * ldexp(digits, exponent - format.bias - format.fraction_bits);
}

uint16_t half_encode(long double value, bool is_brain) {
  Format format = format_of(is_brain);
  int sign = signbit(value) ? SIGN : 0, one = 1 << format.fraction_bits;
  if (isnan(value))
    return (uint16_t)(sign | format.infinity | (one / 2));
  if (value == 0)
    return (uint16_t)sign;
  int power = ilogbl(value);
  if (power > format.bias)
    return (uint16_t)(sign | format.infinity);
  int exponent = power > -format.bias ? power + format.bias : 1;
  int digits = (int)lrintl(ldexpl(fabsl(value), format.bias + format.fraction_bits - exponent));
  // The leading one of a normal number, and a carry, add to the exponent.
  return (uint16_t)(sign | (((exponent - 1) * one) + digits));
}
