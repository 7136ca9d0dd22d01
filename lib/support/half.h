// The bits of a float16 and of a bfloat16.
#pragma once

#include <stdbool.h>
#include <stdint.h>

double half_decode(uint16_t bits, bool is_brain);
// The nearest, with ties to even. A long double holds any 64-bit integer, so that nothing is
// rounded twice.
uint16_t half_encode(long double value, bool is_brain);
