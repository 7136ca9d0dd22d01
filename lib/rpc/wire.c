#include "rpc/wire.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are copied as they lie in memory");

void wire_require(Wire *wire, bool condition, const char *fault) {
  if (!condition && !wire->fault)
    wire->fault = fault;
}

void wire_bytes(Wire *wire, void *bytes, size_t size) {
  if (wire->written) {
    text_append(wire->written, bytes, size);
    return;
  }
  wire_require(wire, size <= wire->left, "it ends early");
  if (wire->fault) {
    memset(bytes, 0, size);
    return;
  }
  memcpy(bytes, wire->next, size);
  wire->next += size;
  wire->left -= size;
}

void wire_word(Wire *wire, uint64_t *word) { wire_bytes(wire, word, sizeof *word); }
void wire_double(Wire *wire, double *number) { wire_bytes(wire, number, sizeof *number); }

void wire_size(Wire *wire, size_t *size, size_t most) {
  uint64_t word = *size;
  wire_word(wire, &word);
  if (wire->written)
    return;
  wire_require(wire, word <= most, "a number is out of range");
  *size = wire->fault ? 0 : word;
}

void wire_flag(Wire *wire, bool *flag) {
  size_t word = *flag;
  wire_size(wire, &word, 1);
  *flag = word;
}

static void wire_count(Wire *wire, size_t *count, size_t least_bytes) {
  wire_size(wire, count, SIZE_MAX);
  if (wire->written)
    return;
  wire_require(wire, *count <= wire->left / least_bytes, "a list is longer than the message");
  *count = wire->fault ? 0 : *count;
}

void wire_string(Wire *wire, const char **string) {
  size_t length = wire->written ? strlen(*string) : 0;
  wire_count(wire, &length, 1);
  if (wire->written) {
    text_append(wire->written, *string, length);
    return;
  }
  char *copy = arena_alloc(wire->arena, length + 1, 1);
  wire_bytes(wire, copy, length);
  wire_require(wire, strlen(copy) == length, "a string holds a NUL");
  *string = copy;
}

void wire_optional_string(Wire *wire, const char **string) {
  bool is_present = *string != NULL;
  wire_flag(wire, &is_present);
  if (is_present)
    wire_string(wire, string);
}

void *wire_list(Wire *wire, void *items, size_t *count, size_t item_bytes, size_t least_bytes) {
  wire_count(wire, count, least_bytes);
  return wire->written ? items : arena_alloc(wire->arena, *count, item_bytes);
}
