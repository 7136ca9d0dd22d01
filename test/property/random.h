// Seeded random numbers (SplitMix64) that are the same on every machine.
//
// C leaves the order of arguments open, so put at most one draw in an argument list.
#pragma once

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t state;
} Random;

// A case draws each of its parts from a stream of its own, so that one can change without the rest.
typedef enum { STREAM_PROGRAM, STREAM_SCRIPT, STREAM_DATA, STREAM_COUNT } Stream;

static inline uint64_t random_bits(Random *random) {
  uint64_t bits = random->state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31);
}

static inline Random random_new(int64_t seed, Stream stream) {
  Random mixer = {((uint64_t)seed * STREAM_COUNT) + stream};
  return (Random){random_bits(&mixer)};
}

// 0 when `count` is not positive.
static inline int random_below(Random *random, int64_t count) {
  return count > 0 ? (int)(random_bits(random) % (uint64_t)count) : 0;
}

// Both ends are included.
static inline int random_between(Random *random, int low, int high) {
  return low + random_below(random, high - low + 1);
}

static inline bool random_chance(Random *random, int percent) {
  return random_below(random, 100) < percent;
}

#define RANDOM_ITEM(random, array) ((array)[random_below(random, COUNT_OF(array))])

// Shuffles the items of a VEC.
#define RANDOM_SHUFFLE(random, vec)                                                                \
  for (int last = (vec).count - 1; last > 0; last--) {                                             \
    int other = random_below(random, last + 1);                                                    \
    __typeof__(*(vec).items) held = (vec).items[last];                                             \
    (vec).items[last] = (vec).items[other];                                                        \
    (vec).items[other] = held;                                                                     \
  }
