// Memory that is freed all at once, and growable arrays in it.
//
// An arena holds the compiler's bookkeeping and, like LLVM, aborts when the heap is exhausted.
// Anything whose size a file dictates (tensor data) comes from malloc, with a check.
#pragma once

#include "support/error.h"

#include <stdarg.h>
#include <stddef.h>

typedef struct ArenaChunk ArenaChunk;

// Ready for use when zeroed.
typedef struct {
  ArenaChunk *chunk;
} Arena;

// Zeroed memory for `count` items, aligned for any type. Never NULL.
void *arena_alloc(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
char *arena_string(Arena *arena, const char *text, size_t length);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull));
char *arena_vprintf(Arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void arena_free(Arena *arena);

#define ARENA_NEW(arena, Type, count) ((Type *)arena_alloc(arena, (size_t)(count), sizeof(Type)))

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

// A growable array, empty when zeroed.
#define VEC(Type)                                                                                  \
  struct {                                                                                         \
    Type *items;                                                                                   \
    int count, capacity;                                                                           \
  }

// Returns `items` or a larger copy, with room for one more.
void *vec_reserve(Arena *arena, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));

// Evaluates `vec` several times; the item must not read or change the array.
#define VEC_PUSH(arena, vec, ...)                                                                  \
  ((vec)->items =                                                                                  \
       (__typeof__((vec)->items))vec_reserve(arena, (void *)(vec)->items, (vec)->count,            \
                                             &(vec)->capacity, sizeof(__typeof__(*(vec)->items))), \
   (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)
