// The arena of portable C. Memory of one type may not be read as another there, so each type gets
// an array, which holds the parts of the planned arena that buffers of that type use.
#pragma once

#include "codegen/source/language.h"

// In bytes of the planned arena, and where that is in the array.
typedef struct {
  int64_t begin, end, place;
} Stretch;

// Of one entry point. Empty when zeroed.
typedef struct {
  VEC(Stretch) stretches[C_TYPE_COUNT];
  int64_t elements[C_TYPE_COUNT];
} TypedArena;

void typed_arena_add(Arena *arena, TypedArena *typed, CType type, int64_t offset, int64_t bytes);
// Once all buffers are added.
void typed_arena_pack(TypedArena *typed);
// The element at which a buffer starts.
int64_t typed_arena_position(const TypedArena *typed, CType type, int64_t offset);
