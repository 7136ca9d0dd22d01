// The fields of messages. Each function writes its field or reads it, as the wire says, so that one
// description of a message serves both directions.
#pragma once

#include "support/text.h"

#include <stdbool.h>
#include <stdint.h>

// After the first fault all fields read as zero, so callers need not check each.
typedef struct {
  Text *written; // NULL when reading
  Arena *arena;  // for what is read
  const uint8_t *next;
  size_t left;
  const char *fault;
} Wire;

void wire_require(Wire *wire, bool condition, const char *fault);

void wire_bytes(Wire *wire, void *bytes, size_t size);
// Each of these is a little-endian word of eight bytes.
void wire_word(Wire *wire, uint64_t *word);
void wire_size(Wire *wire, size_t *size, size_t most);
void wire_flag(Wire *wire, bool *flag);
void wire_double(Wire *wire, double *number);

// Its length, and its bytes without a NUL.
void wire_string(Wire *wire, const char **string);
// A flag, and the string unless it is NULL.
void wire_optional_string(Wire *wire, const char **string);

// The number of items, which the caller then handles in turn. Returns `items`, or room for those
// that are to be read. As each takes `least_bytes` or more, a count cannot claim much memory.
void *wire_list(Wire *wire, void *items, size_t *count, size_t item_bytes, size_t least_bytes);
#define WIRE_LIST(wire, items, count, least_bytes)                                                 \
  ((items) = wire_list(wire, items, &(count), sizeof *(items), least_bytes))
