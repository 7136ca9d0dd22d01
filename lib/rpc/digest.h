// BLAKE2b with a digest of 256 bits (RFC 7693). It is here because npu-rpc links only the C
// library.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DIGEST_BYTES = 32 };

typedef struct {
  uint8_t bytes[DIGEST_BYTES];
} Digest;

Digest digest_of(const void *bytes, size_t size);

// Takes the same time wherever they differ.
bool digests_equal(const Digest *a, const Digest *b);

// Writes 2 * DIGEST_BYTES lower-case digits and a NUL.
void digest_to_hex(const Digest *digest, char *hex);
