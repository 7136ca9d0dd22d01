// Integer arithmetic that C lacks.
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline int64_t min_i64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_i64(int64_t a, int64_t b) { return a > b ? a : b; }

// Divisors are positive.
static inline int64_t floor_div(int64_t a, int64_t b) { return (a / b) - (a % b < 0); }
static inline int64_t ceil_div(int64_t a, int64_t b) { return (a / b) + (a % b > 0); }
static inline int64_t floor_mod(int64_t a, int64_t b) { return (a % b) + (a % b < 0 ? b : 0); }
static inline int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

static inline int64_t gcd_i64(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

// False on overflow.
static inline bool checked_add(int64_t a, int64_t b, int64_t *sum) {
  return !__builtin_add_overflow(a, b, sum);
}
static inline bool checked_mul(int64_t a, int64_t b, int64_t *product) {
  return !__builtin_mul_overflow(a, b, product);
}
