#include "rpc/digest.h"

#include <string.h>

enum { BLOCK_BYTES = 128, ROUNDS = 12 };

static const uint64_t initial[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                                    0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                                    0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};

static const uint8_t word_orders[10][16] = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
                                            {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
                                            {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
                                            {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
                                            {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
                                            {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
                                            {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
                                            {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
                                            {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
                                            {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0}};

static inline uint64_t rotate_right(uint64_t word, int bits) {
  return (word >> bits) | (word << (64 - bits));
}

static inline __attribute__((always_inline)) void mix(uint64_t *v, int a, int b, int c, int d,
                                                      uint64_t x, uint64_t y) {
  v[a] += v[b] + x;
  v[d] = rotate_right(v[d] ^ v[a], 32);
  v[c] += v[d];
  v[b] = rotate_right(v[b] ^ v[c], 24);
  v[a] += v[b] + y;
  v[d] = rotate_right(v[d] ^ v[a], 16);
  v[c] += v[d];
  v[b] = rotate_right(v[b] ^ v[c], 63);
}

// Every supported machine is little-endian, as the words are.
static void compress(uint64_t *state, const void *block, uint64_t bytes_so_far, bool is_last) {
  uint64_t m[16], v[16];
  memcpy(m, block, sizeof m);
  memcpy(v, state, sizeof initial);
  memcpy(v + 8, initial, sizeof initial);
  v[12] ^= bytes_so_far;
  v[14] ^= is_last ? UINT64_MAX : 0;
#pragma GCC unroll 12
  for (int round = 0; round < ROUNDS; round++) {
    const uint8_t *order = word_orders[round % 10];
    mix(v, 0, 4, 8, 12, m[order[0]], m[order[1]]);
    mix(v, 1, 5, 9, 13, m[order[2]], m[order[3]]);
    mix(v, 2, 6, 10, 14, m[order[4]], m[order[5]]);
    mix(v, 3, 7, 11, 15, m[order[6]], m[order[7]]);
    mix(v, 0, 5, 10, 15, m[order[8]], m[order[9]]);
    mix(v, 1, 6, 11, 12, m[order[10]], m[order[11]]);
    mix(v, 2, 7, 8, 13, m[order[12]], m[order[13]]);
    mix(v, 3, 4, 9, 14, m[order[14]], m[order[15]]);
  }
  for (int i = 0; i < 8; i++)
    state[i] ^= v[i] ^ v[i + 8];
}

Digest digest_of(const void *bytes, size_t size) {
  uint64_t state[8];
  memcpy(state, initial, sizeof state);
  state[0] ^= 0x01010000 | DIGEST_BYTES; // sequential, without a key
  size_t done = 0;
  for (; size - done > BLOCK_BYTES; done += BLOCK_BYTES)
    compress(state, (const char *)bytes + done, done + BLOCK_BYTES, false);
  uint8_t last[BLOCK_BYTES] = {0};
  if (size)
    memcpy(last, (const char *)bytes + done, size - done);
  compress(state, last, size, true);
  Digest digest;
  memcpy(digest.bytes, state, DIGEST_BYTES);
  return digest;
}

bool digests_equal(const Digest *a, const Digest *b) {
  volatile uint8_t difference = 0;
  for (int i = 0; i < DIGEST_BYTES; i++)
    difference |= a->bytes[i] ^ b->bytes[i];
  return !difference;
}

void digest_to_hex(const Digest *digest, char *hex) {
  static const char digits[] = "0123456789abcdef";
  for (int i = 0; i < DIGEST_BYTES; i++) {
    *hex++ = digits[digest->bytes[i] >> 4];
    *hex++ = digits[digest->bytes[i] & 15];
  }
  *hex = '\0';
}
