// Seeded numbers that are the same on every host: Steele, Lea and Flood's SplitMix64.
#pragma once

#include <stdint.h>

typedef struct {
  uint64_t state;
} Random;

static inline uint64_t random_next(Random *random) {
  uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
  return bits ^ (bits >> 31);
}

static inline int64_t random_below(Random *random, int64_t limit) {
  return (int64_t)(random_next(random) % (uint64_t)limit);
}
