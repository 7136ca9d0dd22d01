// Little-endian numbers in a run of bytes.
#pragma once

#include "support/text.h"

#include <stdbool.h>
#include <stdint.h>

static inline void bytes_put(Text *text, uint64_t value, int size) {
  uint8_t bytes[8];
  for (int i = 0; i < size; i++)
    bytes[i] = (uint8_t)(value >> (8 * i));
  text_append(text, bytes, (size_t)size);
}

typedef struct {
  const uint8_t *next;
  uint64_t left;
  bool ran_out; // everything then reads as 0
} ByteReader;

// NULL if there are not that many.
static inline const uint8_t *bytes_skip(ByteReader *reader, uint64_t size) {
  reader->ran_out |= size > reader->left;
  if (reader->ran_out)
    return NULL;
  const uint8_t *bytes = reader->next;
  reader->next += size;
  reader->left -= size;
  return bytes;
}

static inline uint64_t bytes_take(ByteReader *reader, int size) {
  const uint8_t *bytes = bytes_skip(reader, (uint64_t)size);
  uint64_t value = 0;
  for (int i = 0; bytes && i < size; i++)
    value |= (uint64_t)bytes[i] << (8 * i);
  return value;
}
