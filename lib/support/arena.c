#include "support/arena.h"

#include <limits.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ArenaChunk {
  ArenaChunk *previous;
  size_t used, capacity;
  alignas(max_align_t) char bytes[];
};

enum { FIRST_CHUNK_BYTES = 2048, LARGEST_CHUNK_BYTES = 1 << 20 };

// Verifiers make a short-lived arena for each op, so chunks start small and double.
static ArenaChunk *add_chunk(Arena *arena, size_t bytes) {
  size_t capacity = arena->chunk ? 2 * arena->chunk->capacity : FIRST_CHUNK_BYTES;
  if (capacity > LARGEST_CHUNK_BYTES)
    capacity = LARGEST_CHUNK_BYTES;
  if (capacity < bytes)
    capacity = bytes;
  ArenaChunk *chunk = malloc(sizeof *chunk + capacity);
  if (!chunk)
    abort();
  *chunk = (ArenaChunk){.previous = arena->chunk, .capacity = capacity};
  arena->chunk = chunk;
  return chunk;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
    abort();
  bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  ArenaChunk *chunk = arena->chunk;
  if (!chunk || chunk->capacity - chunk->used < bytes)
    chunk = add_chunk(arena, bytes);
  char *memory = chunk->bytes + chunk->used;
  chunk->used += bytes;
  return memset(memory, 0, bytes);
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
  void *copy = arena_alloc(arena, count, size);
  return count ? memcpy(copy, items, count * size) : copy;
}

char *arena_string(Arena *arena, const char *text, size_t length) {
  char *copy = arena_alloc(arena, length + 1, 1);
  return length ? memcpy(copy, text, length) : copy;
}

char *arena_vprintf(Arena *arena, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  size_t size = length < 0 ? 1 : (size_t)length + 1;
  char *text = arena_alloc(arena, size, 1);
  vsnprintf(text, size, format, arguments);
  return text;
}

char *arena_printf(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = arena_vprintf(arena, format, arguments);
  va_end(arguments);
  return text;
}

void arena_free(Arena *arena) {
  while (arena->chunk) {
    ArenaChunk *previous = arena->chunk->previous;
    free(arena->chunk);
    arena->chunk = previous;
  }
}

void *vec_reserve(Arena *arena, void *items, int count, int *capacity, size_t size) {
  if (count < *capacity)
    return items;
  if (count > INT_MAX / 2)
    abort();
  *capacity = count < 4 ? 8 : 2 * count;
  void *larger = arena_alloc(arena, (size_t)*capacity, size);
  return count ? memcpy(larger, items, (size_t)count * size) : larger;
}
