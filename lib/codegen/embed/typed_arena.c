#include "codegen/embed/typed_arena.h"

#include "support/integer.h"

#include <assert.h>
#include <stdlib.h>

void typed_arena_add(Arena *arena, TypedArena *typed, CType type, int64_t offset, int64_t bytes) {
  VEC_PUSH(arena, &typed->stretches[type], (Stretch){.begin = offset, .end = offset + bytes});
}

static int by_beginning(const void *a, const void *b) {
  const Stretch *x = a, *y = b;
  return (x->begin > y->begin) - (x->begin < y->begin);
}

void typed_arena_pack(TypedArena *typed) {
  for (CType type = 0; type < C_TYPE_COUNT; type++) {
    Stretch *stretches = typed->stretches[type].items;
    int count = typed->stretches[type].count;
    if (count)
      qsort(stretches, (size_t)count, sizeof *stretches, by_beginning);
    int64_t end = 0, left_out = 0;
    for (int i = 0; i < count; i++) {
      left_out += max_i64(stretches[i].begin - end, 0);
      stretches[i].place = stretches[i].begin - left_out;
      end = max_i64(end, stretches[i].end);
    }
    typed->elements[type] = (end - left_out) / c_bytes(type);
  }
}

int64_t typed_arena_position(const TypedArena *typed, CType type, int64_t offset) {
  const Stretch *stretch =
      bsearch(&(Stretch){.begin = offset}, typed->stretches[type].items,
              (size_t)typed->stretches[type].count, sizeof *stretch, by_beginning);
  assert(stretch);
  return stretch->place / c_bytes(type);
}
